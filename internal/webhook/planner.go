package webhook

import (
	"context"
	"strings"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/pkg/engine"
)

const (
	planningLimit = 2 * time.Minute
	// discoveryLag is how long discovery may take to show a change to a CRD.
	discoveryLag = 2 * time.Second
)

// QuickRetries is the backoff of a controller that someone is waiting for.
func QuickRetries() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, 5*time.Second)
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// everything is a planner's one request.
var everything = []reconcile.Request{{}}

// Planner begins a controller that derives a feature's webhooks from all its objects at once. It reconciles when the spec
// of an object of the edited kinds changes, when the certificates rotate, and, after forgetKinds, when a CRD changes.
func Planner(mgr manager.Manager, name string, certificates *Certificates, forgetKinds func(), edited ...client.Object) *builder.Builder {
	b := builder.ControllerManagedBy(mgr).Named(name)
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return everything })
	for _, kind := range edited {
		b = b.Watches(kind, all, builder.WithPredicates(predicate.GenerationChangedPredicate{}))
	}
	crdChanged := func(q queue) {
		enqueue := func() {
			forgetKinds()
			q.Add(reconcile.Request{})
		}
		enqueue()
		time.AfterFunc(discoveryLag, enqueue) // not AddAfter, which the queue would merge with the first request
	}
	return b.
		Watches(install.CRDMetadata(), handler.Funcs{
			CreateFunc: func(_ context.Context, _ event.CreateEvent, q queue) { crdChanged(q) },
			UpdateFunc: func(_ context.Context, _ event.UpdateEvent, q queue) { crdChanged(q) },
			DeleteFunc: func(_ context.Context, _ event.DeleteEvent, q queue) { crdChanged(q) },
		}).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			certificates.OnRotation(func() { q.Add(reconcile.Request{}) })
			return nil
		})).
		WithOptions(controller.Options{
			RateLimiter:           QuickRetries(),
			ReconciliationTimeout: planningLimit,
		})
}

// EngineChanges enqueues a Planner when the status changes of a controller whose name starts with prefix.
func EngineChanges(e *engine.Engine, prefix string) source.Source {
	return e.Changes(func(name string) []reconcile.Request {
		if strings.HasPrefix(name, prefix) {
			return everything
		}
		return nil
	})
}
