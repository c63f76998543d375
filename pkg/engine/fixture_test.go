package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

var fixtures atomic.Int32

// fixture is one test's share of the cluster.
type fixture struct {
	*WithT
	t     *testing.T
	name  string // of its namespace, its user and its role
	group string
	note  engine.Kind
	wire  *wire

	// A test may change these before it calls start.
	config         *rest.Config
	managerOptions manager.Options
	engineOptions  engine.Options

	mgr      manager.Manager
	engine   *engine.Engine
	shutDown context.CancelFunc
	exited   chan struct{}
}

func newFixture(t *testing.T) *fixture {
	t.Helper()
	name := fmt.Sprintf("test-%d", fixtures.Add(1))
	f := &fixture{WithT: NewWithT(t), t: t, name: name, group: name + ".example.com", config: cluster.Config, wire: &wire{}}
	f.note = engine.Kind{Group: f.group, Kind: "Note"}
	f.managerOptions.Metrics = metricsserver.Options{BindAddress: "0"}
	f.Expect(admin.Create(t.Context(), &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}})).To(Succeed())
	return f
}

// start runs a manager with an engine until the test ends.
func (f *fixture) start() {
	f.t.Helper()
	config := rest.CopyConfig(f.config)
	if f.wire != nil {
		config.Wrap(f.wire.wrap)
	}
	var err error
	f.mgr, err = manager.New(config, f.managerOptions)
	f.Expect(err).NotTo(HaveOccurred())
	f.engine, err = engine.New(f.mgr, f.engineOptions)
	f.Expect(err).NotTo(HaveOccurred())

	ctx, cancel := context.WithCancel(f.t.Context())
	f.shutDown, f.exited = cancel, make(chan struct{})
	go func() {
		defer close(f.exited)
		if err := f.mgr.Start(ctx); err != nil {
			f.t.Errorf("the manager failed: %v", err)
		}
	}()
	f.t.Cleanup(func() { <-f.exited })
}

// startWithNotes is how most tests begin: the kind Note, one Note called "first", and an engine.
func (f *fixture) startWithNotes() {
	f.t.Helper()
	f.install(f.crd("Note"))
	f.create(f.object("Note", "first"))
	f.start()
}

func (f *fixture) run(name string, spec engine.Spec) {
	f.t.Helper()
	f.Expect(f.engine.Run(name, spec)).To(Succeed())
}

// await waits for a state, and a message with all the given parts.
func (f *fixture) await(name string, state engine.State, parts ...string) engine.Status {
	f.t.Helper()
	var status engine.Status
	f.Eventually(func(g Gomega) {
		status = f.engine.Status(name)
		g.Expect(status.State).To(Equal(state), "controller %s: %s", name, status.Message)
		for _, part := range parts {
			g.Expect(status.Message).To(ContainSubstring(part))
		}
	}).Should(Succeed())
	return status
}

// expectWorking creates a Note, and waits until each recorder has reconciled it.
func (f *fixture) expectWorking(recorders ...*recorder) {
	f.t.Helper()
	note := f.object("Note", "")
	note.SetGenerateName("fresh-")
	f.create(note)
	for _, r := range recorders {
		f.Eventually(r.seen).Should(ContainElement(note.GetName() + "@v1"))
	}
}

func (f *fixture) crd(kind string, versions ...string) *apiextensionsv1.CustomResourceDefinition {
	if len(versions) == 0 {
		versions = []string{"v1"}
	}
	plural := strings.ToLower(kind) + "s"
	crd := &apiextensionsv1.CustomResourceDefinition{
		ObjectMeta: metav1.ObjectMeta{Name: plural + "." + f.group},
		Spec: apiextensionsv1.CustomResourceDefinitionSpec{
			Group: f.group,
			Names: apiextensionsv1.CustomResourceDefinitionNames{Kind: kind, Plural: plural},
			Scope: apiextensionsv1.NamespaceScoped,
		},
	}
	for i, version := range versions {
		crd.Spec.Versions = append(crd.Spec.Versions, apiextensionsv1.CustomResourceDefinitionVersion{
			Name: version, Served: true, Storage: i == 0,
			Schema: &apiextensionsv1.CustomResourceValidation{
				OpenAPIV3Schema: &apiextensionsv1.JSONSchemaProps{Type: "object", XPreserveUnknownFields: new(true)},
			},
		})
	}
	return crd
}

// install creates crd and waits until it is established. It then backdates that,
// because the API server delays each create by two seconds while a kind is new.
func (f *fixture) install(crd *apiextensionsv1.CustomResourceDefinition) *apiextensionsv1.CustomResourceDefinition {
	f.t.Helper()
	ctx := f.t.Context()
	f.Expect(admin.Create(ctx, crd)).To(Succeed())
	f.Eventually(func(g Gomega) {
		g.Expect(admin.Get(ctx, client.ObjectKeyFromObject(crd), crd)).To(Succeed())
		i := slices.IndexFunc(crd.Status.Conditions, func(c apiextensionsv1.CustomResourceDefinitionCondition) bool {
			return c.Type == apiextensionsv1.Established && c.Status == apiextensionsv1.ConditionTrue
		})
		g.Expect(i).NotTo(Equal(-1), "%s is not established", crd.Name)
		crd.Status.Conditions[i].LastTransitionTime = metav1.NewTime(time.Now().Add(-time.Minute))
		g.Expect(admin.Status().Update(ctx, crd)).To(Succeed())
	}).Should(Succeed())
	return crd
}

func (f *fixture) edit(crd *apiextensionsv1.CustomResourceDefinition, change func()) {
	f.t.Helper()
	f.Expect(retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		if err := admin.Get(f.t.Context(), client.ObjectKeyFromObject(crd), crd); err != nil {
			return err
		}
		change()
		return admin.Update(f.t.Context(), crd)
	})).To(Succeed())
}

func (f *fixture) object(kind, name string) *unstructured.Unstructured {
	obj := &unstructured.Unstructured{}
	obj.SetGroupVersionKind(schema.GroupVersionKind{Group: f.group, Version: "v1", Kind: kind})
	obj.SetNamespace(f.name)
	obj.SetName(name)
	return obj
}

// create retries, since discovery learns of a new kind a little late.
func (f *fixture) create(obj client.Object) {
	f.t.Helper()
	f.Eventually(func() error { return admin.Create(f.t.Context(), obj) }).Should(Succeed())
	if custom, ok := obj.(*unstructured.Unstructured); ok {
		// An informer's first list may come from the API server's cache, and tests count on finding the object in it.
		f.Eventually(func() error {
			return admin.Get(f.t.Context(), client.ObjectKeyFromObject(obj), custom.DeepCopy(), &client.GetOptions{Raw: &metav1.GetOptions{ResourceVersion: "0"}})
		}).Should(Succeed())
	}
}

// remove deletes objects, and waits until they are gone.
func (f *fixture) remove(objs ...client.Object) {
	f.t.Helper()
	for _, obj := range objs {
		f.Expect(admin.Delete(f.t.Context(), obj)).To(Succeed())
	}
	for _, obj := range objs {
		f.awaitGone(obj)
	}
}

func (f *fixture) awaitGone(obj client.Object) {
	f.t.Helper()
	f.Eventually(func() error {
		return admin.Get(f.t.Context(), client.ObjectKeyFromObject(obj), obj)
	}).Should(MatchError(apierrors.IsNotFound, "IsNotFound"))
}

// reconciling is the spec of a controller that passes each object of kind to fn.
func reconciling(kind engine.Kind, fn func(context.Context, *engine.Env, reconcile.Request) error) engine.Spec {
	return engine.Spec{
		Kinds: []engine.Kind{kind},
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			return reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
				return reconcile.Result{}, fn(ctx, env, req)
			}), env.Watch(kind, &handler.EnqueueRequestForObject{})
		},
	}
}

// handling is the spec of a controller that calls fn in its event handler.
func handling(kind engine.Kind, fn func()) engine.Spec {
	return engine.Spec{
		Kinds: []engine.Kind{kind},
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			return idle, env.Watch(kind, handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
				fn()
				return nil
			}))
		},
	}
}

var idle = reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) {
	return reconcile.Result{}, nil
})

// recorder is a controller that notes what it could read, as NAME@VERSION.
type recorder struct {
	setups atomic.Int32
	env    atomic.Pointer[engine.Env]

	mu   sync.Mutex
	read []string
}

// spec reconciles kind, and only caches the others.
func (r *recorder) spec(kind engine.Kind, others ...engine.Kind) engine.Spec {
	spec := reconciling(kind, func(ctx context.Context, env *engine.Env, req reconcile.Request) error {
		obj := &unstructured.Unstructured{}
		obj.SetGroupVersionKind(env.GVK(kind))
		if err := env.Client.Get(ctx, req.NamespacedName, obj); err != nil {
			return client.IgnoreNotFound(err)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		r.read = append(r.read, obj.GetName()+"@"+obj.GroupVersionKind().Version)
		return nil
	})
	setup := spec.Setup
	spec.Kinds = append(spec.Kinds, others...)
	spec.Setup = func(ctx context.Context, env *engine.Env) (reconcile.Reconciler, error) {
		r.setups.Add(1)
		r.env.Store(env)
		return setup(ctx, env)
	}
	return spec
}

func (r *recorder) seen() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.read)
}

// trap holds whoever enters it, deaf to any context, until it is opened.
type trap struct {
	entered atomic.Int32
	opened  chan struct{}
	open    func()
}

// trap must be called after start, so that it opens before the test waits for the manager.
func (f *fixture) trap() *trap {
	t := &trap{opened: make(chan struct{})}
	t.open = sync.OnceFunc(func() { close(t.opened) })
	f.t.Cleanup(t.open)
	return t
}

func (t *trap) enter() {
	t.entered.Add(1)
	<-t.opened
}

func (t *trap) reconcile(context.Context, *engine.Env, reconcile.Request) error {
	t.enter()
	return nil
}

func (t *trap) sprung() bool { return t.entered.Load() > 0 }
