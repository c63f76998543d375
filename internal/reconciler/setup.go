// Package reconciler implements the kind Reconciler.
//
// The manager decides which Reconciler serves a kind, writes its Profile, and has the engine run its controller. The
// controller is a service of pkg/lifecycle: it calls sync for each parent, and makes the children match the response.
// A decorator's controller does the same without pkg/lifecycle, since the parent's conditions are not its own.
package reconciler

import (
	"context"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/cluster"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	ctrlmanager "sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/pkg/engine"
)

// byKind indexes Reconcilers by the parent kinds in their spec and in their status, which differ after an edit.
const byKind = "kind"

const judgeWithin = 15 * time.Second

// Config is what this feature needs from the operator.
type Config struct {
	Engine   *engine.Engine
	Objects  *kube.Client
	Profiles *profile.Cached
	Clock    clock.PassiveClock
	// Namespace holds the Secrets that name no other.
	Namespace string
}

type manager struct {
	config  Config
	cluster cluster.Cluster
	// client reads Reconcilers, Profiles and CRD metadata from the cache.
	client  client.Client
	live    client.Reader
	secrets callout.Secrets
	cleanup cleanup
	below   *below.Finder
	events  events.EventRecorder
	// launched has the names of our controllers in the engine, each with its parents' kind.
	launched sync.Map
	// relations has, by a Reconciler's UID, the *relations of its controller.
	relations sync.Map
	// lastJudge keeps its compiled rules until a Profile changes.
	lastJudge atomic.Pointer[readiness.Judge]
}

// Setup adds the manager to the leader.
func Setup(ctx context.Context, mgr ctrlmanager.Manager, config Config) error {
	m := &manager{
		config: config, cluster: mgr, client: mgr.GetClient(), live: mgr.GetAPIReader(), below: below.NewFinder(config.Objects),
		events:  mgr.GetEventRecorder("interlock"),
		secrets: callout.Secrets{Live: mgr.GetAPIReader(), Namespace: config.Namespace},
		cleanup: cleanup{claim.Writer{Client: mgr.GetClient(), Live: mgr.GetAPIReader()}, mgr.GetClient(), config.Objects},
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &v1alpha1.Reconciler{}, byKind, kindsOf); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("reconcilers").
		Watches(&v1alpha1.Reconciler{}, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, r client.Object) []reconcile.Request { return requestsFor(kindsOf(r)...) })).
		Watches(&v1alpha1.Profile{}, handler.EnqueueRequestsFromMapFunc(m.ownerOfProfile), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(install.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(m.affectedByCRD),
			builder.WithPredicates(predicate.Or(predicate.GenerationChangedPredicate{}, predicate.AnnotationChangedPredicate{}))).
		WatchesRawSource(config.Engine.Changes(func(name string) []reconcile.Request {
			if rest, ours := strings.CutPrefix(name, controllerPrefix); ours {
				kind, _, _ := strings.Cut(rest, "/")
				return requestsFor(kind)
			}
			return nil
		})).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: 4, ReconciliationTimeout: 10 * time.Minute,
			RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, recheckNotReady),
		}).
		Complete(m)
}

func kindsOf(object client.Object) []string {
	r := object.(*v1alpha1.Reconciler)
	kinds := []string{groupKind(r.Spec.Parent.KindReference).String()}
	if had := r.Status.Parent; had != nil && kindOf(had) != groupKind(r.Spec.Parent.KindReference) {
		kinds = append(kinds, kindOf(had).String())
	}
	return kinds
}

func requestsFor(kinds ...string) (requests []reconcile.Request) {
	for _, kind := range kinds {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: kind}})
	}
	return requests
}

func (m *manager) ownerOfProfile(ctx context.Context, p client.Object) []reconcile.Request {
	var r v1alpha1.Reconciler
	if owner := metav1.GetControllerOfNoCopy(p); owner == nil || m.client.Get(ctx, client.ObjectKey{Name: owner.Name}, &r) != nil {
		return nil
	}
	return requestsFor(kindsOf(&r)...)
}

// affectedByCRD returns the kind that crd defines, or all kinds if crd is the one that records a disarm.
func (m *manager) affectedByCRD(ctx context.Context, crd client.Object) (requests []reconcile.Request) {
	var list v1alpha1.ReconcilerList
	_ = m.client.List(ctx, &list, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for i := range list.Items {
		if had := list.Items[i].Status.Parent; install.IsAnchor(crd) || had != nil && had.Name+"."+had.Group == crd.GetName() {
			requests = append(requests, requestsFor(kindsOf(&list.Items[i])...)...)
		}
	}
	return requests
}

// judge gives a child's verdict, as `interlock status` would.
func (m *manager) judge(ctx context.Context, child object) readiness.Verdict {
	set, _ := m.config.Profiles.Set(ctx)
	judge := m.lastJudge.Load()
	if judge == nil || judge.Profiles != set {
		judge = &readiness.Judge{Profiles: set, Kinds: m.config.Objects.Kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
		m.lastJudge.Store(judge)
	}
	ctx, cancel := context.WithTimeout(ctx, judgeWithin)
	defer cancel()
	return judge.Verdict(ctx, child, func(ctx context.Context, scope readiness.Scope) ([]object, error) {
		if scope == readiness.Pods {
			return nil, nil // Pods only improve the message, and would cost two lists in each pass of a rollout
		}
		return m.below.Of(child)(ctx, scope)
	})
}
