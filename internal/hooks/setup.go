package hooks

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/verdict/below"
	"interlock.dev/interlock/pkg/engine"
)

// Config is what the operator tells this job.
type Config struct {
	*admission.Server
	// Username is the operator's own.
	Username string
	// Namespace holds the signing Secrets.
	Namespace        string
	ExemptNamespaces []string
	PipelineUsers    []string
	Engine           *engine.Engine
}

// cluster is how the parts of this job reach the API server.
type cluster struct {
	Config
	// client reads Hooks, HookRuns and CRD metadata from the cache.
	client   client.Client
	live     client.Reader
	objects  *objects.Client
	runs     *ledger
	profiles *profile.Cached
	events   events.EventRecorder
	// runner is silent on a replica that does not lead.
	runner bell

	creating  singleflight.Group
	callSlots callSlots
	// pods is for logs, which client cannot read.
	pods corev1client.PodsGetter
}

// writer patches guarded objects in the name of their holds.
func (c *cluster) writer() hold.Writer { return hold.Writer{Client: c.client, Live: c.live} }

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// bell lets one part have another's controller look at something. Until that has started, it needs no telling.
type bell struct{ queue atomic.Pointer[queue] }

func (b *bell) attach(_ context.Context, q queue) error {
	b.queue.Store(&q)
	return nil
}

func (b *bell) ring(request reconcile.Request) {
	if q := b.queue.Load(); q != nil {
		(*q).Add(request)
	}
}

// Setup adds the gate to every replica, and the controllers to the leader.
func Setup(ctx context.Context, mgr manager.Manager, config Config) error {
	c := &cluster{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("interlock")}
	c.profiles = &profile.Cached{Cache: c.client}
	var err error
	if c.objects, err = objects.NewClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	if c.pods, err = corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	if c.runs, err = newLedger(ctx, mgr.GetCache()); err != nil {
		return err
	}
	return errors.Join(setupGate(ctx, mgr, c), setupArmer(ctx, mgr, c), setupRunner(mgr, c), setupMetrics(ctx, mgr, c), mgr.Add(manager.RunnableFunc(c.collect)))
}

func setupGate(ctx context.Context, mgr manager.Manager, c *cluster) error {
	crds, err := mgr.GetCache().GetInformer(ctx, admission.CRDMetadata())
	if err != nil {
		return err
	}
	if _, err := crds.AddEventHandler(onAnyChange(func(any) { c.objects.Forget() })); err != nil {
		return err
	}
	if _, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.Profile{}); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Hook{}, byKind, func(o client.Object) []string {
		return []string{kindOf(o.(*v1alpha1.Hook)).String()}
	}); err != nil {
		return err
	}
	g := newGate(c)
	c.Handle(gatePath, g)
	mgr.GetWebhookServer().Register(extensionPath, http.HandlerFunc(g.serveExtension)) // it checks a token of its own
	return errors.Join(mgr.Add(g), mgr.AddReadyzCheck("hooks", g.ready))
}

func setupArmer(ctx context.Context, mgr manager.Manager, c *cluster) error {
	ks := &keepers{cluster: c, below: below.NewFinder(c.objects), idleSince: map[schema.GroupKind]time.Time{}}
	runs, err := mgr.GetCache().GetInformer(ctx, &v1alpha1.HookRun{})
	if err != nil {
		return err
	}
	if _, err := runs.AddEventHandler(onAnyChange(ks.wake)); err != nil {
		return err
	}
	return admission.Planner(mgr, "hooks", c.Certificates, c.objects.Forget,
		&v1alpha1.Hook{}, &v1alpha1.Profile{}, &admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{},
		&admissionv1.ValidatingAdmissionPolicy{}, &admissionv1.ValidatingAdmissionPolicyBinding{}).
		WatchesRawSource(admission.EngineChanges(c.Engine, keeperPrefix)).
		WatchesRawSource(source.Func(ks.armer.attach)).
		Complete(armer{c, ks})
}

func setupRunner(mgr manager.Manager, c *cluster) error {
	r := &runner{cluster: c, calls: &calls{cluster: c}, objectChecks: rate.NewLimiter(objectChecksPerSecond, objectCheckBurst)}
	return builder.ControllerManagedBy(mgr).Named("hookruns").
		Watches(&v1alpha1.HookRun{}, handler.EnqueueRequestsFromMapFunc(r.withPredecessors)).
		Watches(&v1alpha1.Hook{}, handler.EnqueueRequestsFromMapFunc(r.runsOfHook), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(admission.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(r.runsIfDisarmed), builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		WatchesRawSource(source.Func(r.calls.attach)).
		WatchesRawSource(source.Func(c.runner.attach)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, RateLimiter: backoff(5 * time.Second), ReconciliationTimeout: 30 * time.Second}).
		Complete(r)
}

// backoff is capped low, since someone is waiting.
func backoff(limit time.Duration) workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, limit)
}
