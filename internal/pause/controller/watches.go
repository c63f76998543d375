package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

const watchPrefix = "pause/"

type object = *unstructured.Unstructured

// watches has the objects of the watched kinds. Each kind is a controller of its own in the engine, so that one can fail alone.
type watches struct {
	engine *engine.Engine
	clock  clock.PassiveClock
	// changed is told of each event. One of the two is nil for a create or a delete.
	changed func(old, now object)

	mu     sync.Mutex
	since  map[schema.GroupKind]time.Time
	caches map[schema.GroupKind]*kindCache
}

// watch keeps exactly these kinds watched, whole or as metadata.
func (w *watches) watch(kinds map[schema.GroupKind]bool) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for kind := range w.since {
		if _, stays := kinds[kind]; !stays {
			w.engine.Stop(watchPrefix + kind.String())
			delete(w.since, kind)
			delete(w.caches, kind)
		}
	}
	for kind, whole := range kinds {
		if old := w.caches[kind]; w.since[kind].IsZero() || old != nil && old.whole != whole {
			w.since[kind] = w.clock.Now()
			delete(w.caches, kind)
		}
		if err := w.engine.Run(watchPrefix+kind.String(), w.spec(kind, whole)); err != nil {
			return err
		}
	}
	return nil
}

func (w *watches) spec(kind schema.GroupKind, whole bool) engine.Spec {
	watched := engine.Kind{Group: kind.Group, Kind: kind.Kind, MetadataOnly: !whole}
	return engine.Spec{Kinds: []engine.Kind{watched}, Setup: func(ctx context.Context, env *engine.Env) (reconcile.Reconciler, error) {
		cache := newKindCache(env.GVK(watched), whole)
		cache.ended = ctx.Err
		w.mu.Lock()
		defer w.mu.Unlock()
		if ctx.Err() == nil {
			w.caches[kind] = cache
		}
		put := func(o client.Object) {
			now := cache.convert(o)
			w.changed(cache.put(now, true), now)
		}
		idle := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })
		return idle, env.Watch(watched, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { put(e.Object) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) { put(e.ObjectNew) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { w.changed(cache.remove(e.Object), nil) },
		})
	}}
}

// open returns the kind's cache if it is full and kept current. Otherwise the status says why not.
func (w *watches) open(kind schema.GroupKind, whole bool) (_ *kindCache, _ engine.Status, since time.Time) {
	w.mu.Lock()
	defer w.mu.Unlock()
	cache, status := w.caches[kind], w.engine.Status(watchPrefix+kind.String())
	switch {
	case w.since[kind].IsZero():
		return nil, engine.Status{State: engine.Starting, Message: "its watch is about to start"}, w.clock.Now()
	case status.State != engine.Running:
		return nil, status, w.since[kind]
	case cache == nil || cache.ended() != nil || cache.whole != whole:
		return nil, engine.Status{State: engine.Starting, Message: "its watch is being replaced"}, w.clock.Now()
	}
	return cache, status, w.since[kind]
}
