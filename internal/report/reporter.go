package report

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/pkg/engine"
)

const (
	// Over time a namespace gets one worker, and for the rules that its objects bring, a quarter of one.
	ownRulePrice  = 4
	judgingCredit = 4 * time.Second
	judgingLimit  = 15 * time.Second

	// An object gets a dozen writes at once, and then one each writePrice. That limits a fight
	// with another writer of these annotations.
	writePrice  = 5 * time.Second
	writeCredit = 12 * writePrice

	// Descendants and schemas are not watched, so a verdict that may depend on them is repeated, ever more slowly.
	firstRepeat, slowestRepeat = time.Second, 15 * time.Second
)

// reporter publishes the verdicts on one kind.
type reporter struct {
	kind   coveredKind
	exempt []string
	judge  *readiness.Judge
	writer writer
	below  *below.Finder
	clock  clock.PassiveClock
	// All reporters share the budgets: judging by tenant, writing by object.
	judging, writing *budget

	cache   client.Reader
	repeats workqueue.TypedRateLimiter[reconcile.Request]
}

// tenant is who pays for a verdict. Objects with rules of their own pay apart, so they cannot delay their neighbours.
type tenant struct {
	namespace string
	ownRule   bool
}

func (t tenant) price(spent time.Duration) time.Duration {
	if t.ownRule {
		return ownRulePrice * spent
	}
	return spent
}

// spec has the engine run a copy of r.
func (r reporter) spec() engine.Spec {
	kind := engine.Kind{Group: r.kind.Group, Kind: r.kind.Kind, Verbs: []string{"patch"}}
	if writesThroughStatus(r.kind.Resource) {
		kind.Verbs, kind.SubresourceVerbs = nil, map[string][]string{"status": {"patch"}}
	}
	return engine.Spec{
		Kinds: []engine.Kind{kind}, Revision: r.kind.revision, Workers: 2,
		Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
			run := r
			run.kind.Version, run.cache = env.GVK(kind).Version, env.Client
			run.repeats = workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRepeat, slowestRepeat)
			return run, env.Watch(kind, &handler.EnqueueRequestForObject{})
		},
	}
}

func (r reporter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	object := kube.NewObject(r.kind.GroupVersion().WithKind(r.kind.Kind), "", "")
	// An inherited report is the Deployment's, whose controller would put it back.
	if err := r.cache.Get(ctx, request.NamespacedName, object); err != nil || readiness.Inherits(object) {
		r.repeats.Forget(request)
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	var want report
	var repeat bool
	if r.kind.covers(object, r.exempt) {
		payer, began := tenant{object.GetNamespace(), readiness.Annotated(object)}, r.clock.Now()
		if wait := r.judging.debt(payer, began) - judgingCredit; wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		want, repeat = r.decide(ctx, object)
		r.judging.charge(payer, payer.price(r.clock.Since(began)), began)
	}

	if have := reportIn(object.GetAnnotations()); have != want {
		r.repeats.Forget(request)
		if wait := writeDelay(have, want, r.writing.debt(object.GetUID(), r.clock.Now())); wait > 0 {
			return reconcile.Result{RequeueAfter: wait}, nil
		}
		// After a write or a conflict, the next version is on its way.
		err := r.writer.publish(ctx, r.kind.Resource, object, want)
		if err == nil {
			r.writing.charge(object.GetUID(), writePrice, r.clock.Now())
		} else if apierrors.IsConflict(err) {
			err = nil
		}
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if repeat {
		return reconcile.Result{RequeueAfter: r.repeats.When(request)}, nil
	}
	return reconcile.Result{}, nil
}

// decide judges object, and says whether the verdict may change although the object does not.
func (r reporter) decide(ctx context.Context, object *unstructured.Unstructured) (want report, repeat bool) {
	ctx, cancel := context.WithTimeout(ctx, judgingLimit)
	defer cancel()
	subject := object.DeepCopy()
	readiness.HideReport(subject)
	v := r.judge.Verdict(ctx, subject, func(ctx context.Context, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
		repeat = true
		return r.below.Of(object)(ctx, scope)
	})
	want = reportOf(v, object.GetGeneration())
	return want, repeat || want.state == stateOngoing
}

// writeDelay lets only a change of state or generation use the credit. Otherwise the many progress messages of a rollout
// would use it up, and delay the final verdict.
func writeDelay(have, want report, debt time.Duration) time.Duration {
	if have.state == want.state && have.generation == want.generation {
		return debt
	}
	return max(0, debt-writeCredit)
}
