package hooks

import (
	"context"
	"errors"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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
	"interlock.dev/interlock/internal/objects"
)

// Config is what the operator tells this job.
type Config struct {
	// Username is the operator's own.
	Username string
	// Namespace holds the signing Secrets.
	Namespace        string
	ExemptNamespaces []string
	PipelineUsers    []string
	WebhookURL       string
	Certificates     *admission.Certificates
}

// cluster is how the parts of this job reach the API server.
type cluster struct {
	Config
	// client reads Hooks, HookRuns and CRD metadata from the cache.
	client  client.Client
	live    client.Reader
	objects *objects.Client
	runs    *ledger
	events  events.EventRecorder
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the gate to every replica, and the controllers to the leader.
func Setup(ctx context.Context, mgr manager.Manager, config Config) error {
	c := &cluster{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), events: mgr.GetEventRecorder("interlock")}
	var err error
	if c.objects, err = objects.NewClient(mgr.GetConfig(), mgr.GetHTTPClient()); err != nil {
		return err
	}
	if c.runs, err = newLedger(ctx, mgr.GetCache()); err != nil {
		return err
	}
	return errors.Join(setupGate(ctx, mgr, c), setupArmer(mgr, c), setupRunner(mgr, c), setupMetrics(ctx, mgr, c), mgr.Add(manager.RunnableFunc(c.collect)))
}

func setupGate(ctx context.Context, mgr manager.Manager, c *cluster) error {
	crds, err := mgr.GetCache().GetInformer(ctx, admission.CRDMetadata())
	if err != nil {
		return err
	}
	if _, err := crds.AddEventHandler(onAnyChange(c.objects.Forget)); err != nil {
		return err
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Hook{}, byKind, func(o client.Object) []string {
		return []string{kindOf(o.(*v1alpha1.Hook)).String()}
	}); err != nil {
		return err
	}
	g := newGate(c)
	mgr.GetWebhookServer().Register(gatePath, g)
	return errors.Join(mgr.Add(g), mgr.AddReadyzCheck("hooks", g.ready))
}

func setupArmer(mgr manager.Manager, c *cluster) error {
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return []reconcile.Request{{}} })
	edited := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).Named("hooks").
		Watches(&v1alpha1.Hook{}, all, edited).
		Watches(&admissionv1.ValidatingWebhookConfiguration{}, all, edited).
		Watches(&admissionv1.ValidatingAdmissionPolicy{}, all, edited).
		Watches(&admissionv1.ValidatingAdmissionPolicyBinding{}, all, edited).
		Watches(admission.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
			c.objects.Forget()
			return []reconcile.Request{{}}
		})).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			c.Certificates.OnRotation(func() { q.Add(reconcile.Request{}) })
			return nil
		})).
		WithOptions(controller.Options{RateLimiter: backoff(recheckNotReady), ReconciliationTimeout: time.Minute}).
		Complete(armer{c})
}

func setupRunner(mgr manager.Manager, c *cluster) error {
	r := &runner{cluster: c, calls: &calls{cluster: c}}
	return builder.ControllerManagedBy(mgr).Named("hookruns").
		Watches(&v1alpha1.HookRun{}, handler.EnqueueRequestsFromMapFunc(r.withPredecessors)).
		Watches(&v1alpha1.Hook{}, handler.EnqueueRequestsFromMapFunc(r.runsOfHook), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(admission.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(r.runsIfDisarmed), builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		WatchesRawSource(source.Func(r.calls.attach)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, RateLimiter: backoff(5 * time.Second), ReconciliationTimeout: 30 * time.Second}).
		Complete(r)
}

// backoff is capped low, since someone is waiting.
func backoff(limit time.Duration) workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, limit)
}
