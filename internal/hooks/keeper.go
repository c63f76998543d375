package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
	"interlock.dev/interlock/internal/verdict/below"
	"interlock.dev/interlock/pkg/engine"
)

var namespaces = engine.Kind{Kind: namespaceKind.Kind, MetadataOnly: true}

// keeper serves the events that are stored before their run begins, for one kind: those of hold: Reconcile, Finalize
// and AfterReady. It starts runs for what it finds on objects, and lets the objects go when the runs pass.
type keeper struct {
	matcher
	kind     engine.Kind
	judge    *verdict.Judge
	below    *below.Finder
	disarmed bool

	version schema.GroupVersionKind
	cache   client.Reader
	bell    bell
	// unvisited has the objects that were there at the start, until each has been looked at once.
	unvisited sync.Map
	caughtUp  func()
}

func (k *keeper) kinds() []engine.Kind {
	if slices.ContainsFunc(k.guards, func(g *guard) bool { return !g.target.NamespaceLabels.Empty() }) {
		return []engine.Kind{k.kind, namespaces}
	}
	return []engine.Kind{k.kind}
}

func (k *keeper) watch(env *engine.Env) error {
	k.version, k.cache = env.GVK(k.kind), env.Client
	k.namespaceLabels = func(ctx context.Context, name string) (labels.Set, error) {
		namespace := &metav1.PartialObjectMetadata{}
		namespace.SetGroupVersionKind(env.GVK(namespaces))
		err := k.cache.Get(ctx, client.ObjectKey{Name: name}, namespace)
		if apierrors.IsNotFound(err) { // it may be newer than the cache, and must not count as one without labels
			err = env.APIReader.Get(ctx, client.ObjectKey{Name: name}, namespace)
		}
		return namespace.Labels, client.IgnoreNotFound(err)
	}
	err := env.Watch(k.kind, handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, q queue) {
			_ = k.bell.attach(ctx, q)
			if e.IsInInitialList {
				k.unvisited.Store(requestOf(e.Object), nil)
			}
			q.Add(requestOf(e.Object))
		},
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, q queue) {
			q.Add(requestOf(e.ObjectNew))
			if was, is := e.ObjectOld, e.ObjectNew; was.GetAnnotations()[pendingKey] != is.GetAnnotations()[pendingKey] || !slices.Equal(was.GetFinalizers(), is.GetFinalizers()) {
				k.recheckRuns(ctx, was)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { k.recheckRuns(ctx, e.Object) },
	})
	if err != nil || len(k.kinds()) == 1 {
		return err
	}
	return env.Watch(namespaces, handler.EnqueueRequestsFromMapFunc(k.objectsIn), predicate.LabelChangedPredicate{})
}

// recheckRuns has the runner see at once whether the object's runs still matter.
func (k *keeper) recheckRuns(ctx context.Context, object client.Object) {
	runs, _ := k.runs.list(ctx, client.MatchingFields{byOpenObject: string(object.GetUID())}) // a synced cache does not fail
	for i := range runs {
		k.runner.ring(requestFor(runs[i].Name))
	}
}

func (k *keeper) objectsIn(ctx context.Context, namespace client.Object) (requests []reconcile.Request) {
	var list client.ObjectList = &unstructured.UnstructuredList{}
	if k.kind.MetadataOnly {
		list = &metav1.PartialObjectMetadataList{}
	}
	list.GetObjectKind().SetGroupVersionKind(k.version.GroupVersion().WithKind(k.version.Kind + "List"))
	_ = k.cache.List(ctx, list, client.InNamespace(namespace.GetName()), client.UnsafeDisableDeepCopy) // a synced cache does not fail
	_ = meta.EachListItem(list, func(object runtime.Object) error {
		requests = append(requests, requestOf(object.(client.Object)))
		return nil
	})
	return requests
}

func requestOf(object client.Object) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKeyFromObject(object)}
}

// behind reports whether some object may still lack its finalizer.
func (k *keeper) behind() bool {
	for range k.unvisited.Range {
		return true
	}
	return false
}

// Reconcile never leaves an error to the engine, whose backoff would keep a held object waiting for many minutes.
func (k *keeper) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	again, err := k.visit(ctx, request.NamespacedName)
	if _, first := k.unvisited.LoadAndDelete(request); first && !k.behind() {
		k.caughtUp()
	}
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err), errors.Is(err, objects.ErrGone): // that change brings us back
	case err != nil && ctx.Err() == nil:
		log.FromContext(ctx).Error(err, "Cannot serve the hooks of an object")
		again = recheckNotReady
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

// visit is one look at one object. Its steps change the object in memory.
type visit struct {
	*keeper
	object   *unstructured.Unstructured
	resource objects.Resource
	now      time.Time
	// again is when to look again although nothing has changed, or zero.
	again time.Duration
}

func (v *visit) revisit(after time.Duration) { v.again = min(cmp.Or(v.again, after), after) }

func (k *keeper) visit(ctx context.Context, key client.ObjectKey) (again time.Duration, err error) {
	v := &visit{keeper: k, now: time.Now()}
	if v.resource, err = k.objects.Resolve(ctx, k.version.GroupKind()); err != nil {
		return 0, err
	}
	stored, err := k.read(ctx, key, v.resource)
	if err != nil {
		return 0, err
	}
	v.object = stored.DeepCopy()
	// One step's trouble must not keep another from letting go.
	err = errors.Join(v.release(ctx), v.finalize(ctx), v.announceReady(ctx))
	if !reflect.DeepEqual(stored, v.object) {
		if err := k.writer().Patch(ctx, stored, v.object); err != nil {
			return 0, fmt.Errorf("updating %s: %w", hold.IDOf(stored), err)
		}
	}
	return v.again, err
}

// read goes to the API server for a paused object, since a release needs all of it, and its field managers.
func (k *keeper) read(ctx context.Context, key client.ObjectKey, resource objects.Resource) (*unstructured.Unstructured, error) {
	var cached client.Object = &unstructured.Unstructured{}
	if k.kind.MetadataOnly {
		cached = &metav1.PartialObjectMetadata{}
	}
	cached.GetObjectKind().SetGroupVersionKind(k.version)
	if err := k.cache.Get(ctx, key, cached); err != nil {
		return nil, err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(cached)
	if err != nil {
		return nil, err
	}
	object := &unstructured.Unstructured{Object: content}
	if object.SetGroupVersionKind(k.version); pausedByHook(object) {
		return k.objects.Get(ctx, objects.Reference(object, resource.Resource))
	}
	return object, nil
}

// run returns the run that answers s, and starts it if there is none. It is nil if none can start just now.
func (v *visit) run(ctx context.Context, s subject) (*v1alpha1.HookRun, error) {
	s.Object = objects.Reference(v.object, v.resource.Resource)
	run, err := v.join(ctx, s)
	if _, busy := errors.AsType[busyError](err); busy {
		v.revisit(pace)
		return nil, nil
	}
	return run, err
}

// through reports whether the object may go on from s.
func (v *visit) through(ctx context.Context, s subject) (bool, error) {
	if len(s.Hooks) == 0 {
		// Its Hooks are gone. A run under way is first left to say so.
		s.Object = objects.Reference(v.object, v.resource.Resource)
		runs := v.runs.of(ctx, &s.HookRunSpec)
		return len(runs) == 0 || !Running(&runs[len(runs)-1]), nil
	}
	run, err := v.run(ctx, s)
	return run != nil && passed(run), err
}

// named returns the Hooks among those named on the object that serve event. A tenant can name any, so each must
// select the object by all that a tenant cannot choose.
func (v *visit) named(ctx context.Context, event v1alpha1.Event, names []string) (hooks []v1alpha1.RunHook, err error) {
	for _, g := range v.guards {
		if !slices.Contains(names, g.Name) || !g.on(event) || g.audit || precedes(event) && !g.pauses || !g.target.Names(v.object) || v.exempt(v.object) {
			continue
		}
		var namespace labels.Set
		if !g.target.NamespaceLabels.Empty() {
			if namespace, err = v.namespaceLabels(ctx, v.object.GetNamespace()); err != nil {
				return nil, err
			}
		}
		if g.target.NamespaceLabels.Matches(namespace) {
			hooks = append(hooks, g.RunHook)
		}
	}
	return hooks, nil
}
