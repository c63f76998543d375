// Package run moves each HookRun to its end, on the leader: it asks subscribers, takes in decisions, writes the status,
// and wakes the controllers that were turned away.
package run

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/controller/priorityqueue"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/hooks/subscriber"
	"interlock.dev/interlock/internal/hooks/waiver"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

// Config is what the controller needs.
type Config struct {
	// Client reads from the cache.
	Client      client.Client
	Live        client.Reader
	Objects     *kube.Client
	Hooks       *lookup.Hooks
	Kinds       *lookup.Kinds
	Owners      gitops.Owners
	Runs        *store.Store
	Subscribers *subscriber.Set
	Events      events.EventRecorder
	Clock       clock.PassiveClock
	Matcher     match.Matcher
}

// Setup adds the controller and its metrics. recheck has it see at once whether the named run still matters.
func Setup(mgr manager.Manager, config Config) (recheck func(ctx context.Context, run string), _ error) {
	r := &reconciler{
		config: config, polls: &polls{subscribers: config.Subscribers, runs: config.Runs, clock: config.Clock}, metrics: newMetrics(config),
		objectChecks: rate.NewLimiter(objectChecksPerSecond, objectCheckBurst),
	}
	rechecks := make(chan event.TypedGenericEvent[string])
	recheck = func(ctx context.Context, run string) {
		select {
		case rechecks <- event.TypedGenericEvent[string]{Object: run}:
		case <-ctx.Done():
		}
	}
	byName := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, run string) []reconcile.Request { return []reconcile.Request{requestFor(run)} })
	return recheck, errors.Join(mgr.Add(r.metrics), builder.ControllerManagedBy(mgr).Named("hookruns").
		WatchesRawSource(config.Runs.Changes(r.runChanged)).
		Watches(&v1alpha1.LocalRun{}, handler.EnqueueRequestsFromMapFunc(ifDecided)).
		Watches(&v1alpha1.Waiver{}, handler.EnqueueRequestsFromMapFunc(r.waived)).
		Watches(install.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(r.allIfDisarmed), builder.WithPredicates(predicate.AnnotationChangedPredicate{})).
		WatchesRawSource(config.Hooks.Changes(r.hookChanged)).
		WatchesRawSource(source.Func(r.polls.start)).
		WatchesRawSource(source.Channel(rechecks, byName)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 16, UsePriorityQueue: new(true), RateLimiter: webhook.QuickRetries(), ReconciliationTimeout: 30 * time.Second}).
		Complete(r))
}

// runChanged enqueues a run, and the open ones that it supersedes.
func (r *reconciler) runChanged(run *v1alpha1.HookRun, q workqueue.TypedRateLimitingInterface[reconcile.Request]) {
	requests := append(openAmong(r.config.Runs.Of(context.Background(), &run.Spec)), requestFor(run.Name))
	q.(priorityqueue.PriorityQueue[reconcile.Request]).AddWithOpts(priorityqueue.AddOpts{Priority: new(r.config.Runs.Priority(run))}, requests...)
}

// ifDecided maps a LocalRun to its HookRun, if anyone has decided on it.
func ifDecided(_ context.Context, local client.Object) []reconcile.Request {
	if len(local.(*v1alpha1.LocalRun).Spec.Decisions) == 0 {
		return nil
	}
	return []reconcile.Request{requestFor(local.GetName())}
}

func (r *reconciler) hookChanged(ctx context.Context, id types.NamespacedName) []reconcile.Request {
	r.metrics.forgetIfDeleted(id)
	return openAmong(r.config.Runs.OpenWithHook(ctx, id))
}

// waived maps a Waiver to the open runs that it could pass.
func (r *reconciler) waived(ctx context.Context, w client.Object) []reconcile.Request {
	runs := r.config.Runs.OpenWithHook(ctx, waiver.HookID(w.(*v1alpha1.Waiver)))
	return openAmong(slices.DeleteFunc(runs, func(run v1alpha1.HookRun) bool { return run.Spec.Object.Namespace != w.GetNamespace() }))
}

func (r *reconciler) allIfDisarmed(ctx context.Context, _ client.Object) []reconcile.Request {
	if installation, _ := install.ReadInstallation(ctx, r.config.Client); installation.Disarmed == "" {
		return nil
	}
	return openAmong(r.config.Runs.All(ctx))
}

func openAmong(runs []v1alpha1.HookRun) (requests []reconcile.Request) {
	for i := range runs {
		if hookrun.IsOpen(&runs[i]) {
			requests = append(requests, requestFor(runs[i].Name))
		}
	}
	return requests
}

func requestFor(run string) reconcile.Request {
	return reconcile.Request{NamespacedName: client.ObjectKey{Name: run}}
}
