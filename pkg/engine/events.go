package engine

import (
	"context"
	"errors"
	"fmt"

	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// watchRequest is one call of Env.Watch.
type watchRequest struct {
	shared     *sharedInformer
	handler    handler.EventHandler
	predicates []predicate.Predicate
}

// eventSource connects a run's handlers to its informers, for as long as the run lasts.
type eventSource struct {
	run      *run
	watches  []watchRequest
	replayed []toolscache.DoneChecker
}

var _ source.SyncingSource = (*eventSource)(nil)

func (s *eventSource) Start(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
	for _, w := range s.watches {
		informer := &borrowedInformer{Informer: w.shared.informer, ctx: ctx, source: s}
		src := source.Informer{Informer: informer, Handler: w.handler, Predicates: w.predicates}
		if err := src.Start(ctx, queue); err != nil {
			return fmt.Errorf("watching %s: %w", w.shared.gvk.GroupKind(), err)
		}
	}
	return nil
}

// WaitForSync is the controller's last step before it starts its workers.
func (s *eventSource) WaitForSync(ctx context.Context) error {
	if toolscache.WaitFor(ctx, "", s.replayed...) {
		s.run.started()
	} else if errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return errors.New("an event handler did not get through the existing objects in time: handlers must not block")
	}
	return nil
}

func (s *eventSource) String() string { return "the spec's kinds" }

// borrowedInformer makes source.Informer safe on a shared informer. Left alone, that source
// never removes its handler, and a panic in the handler ends the process.
type borrowedInformer struct {
	cache.Informer
	ctx    context.Context
	source *eventSource
}

func (b *borrowedInformer) AddEventHandlerWithOptions(h toolscache.ResourceEventHandler, opts toolscache.HandlerOptions) (toolscache.ResourceEventHandlerRegistration, error) {
	guard := func(call func()) { b.source.run.guard(b.ctx, "an event handler", call) }
	registration, err := b.Informer.AddEventHandlerWithOptions(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(obj any, initial bool) { guard(func() { h.OnAdd(obj, initial) }) },
		UpdateFunc: func(old, obj any) { guard(func() { h.OnUpdate(old, obj) }) },
		DeleteFunc: func(obj any) { guard(func() { h.OnDelete(obj) }) },
	}, opts)
	if err != nil {
		return nil, err
	}
	b.source.replayed = append(b.source.replayed, registration.HasSyncedChecker())
	// The run does not wait for this: on an informer that is
	// stopping, it blocks while any controller's handler does.
	context.AfterFunc(b.ctx, func() {
		if err := b.RemoveEventHandler(registration); err != nil {
			log.FromContext(b.ctx).Error(err, "Could not remove an event handler")
		}
	})
	return registration, nil
}
