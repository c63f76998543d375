package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

const watchPrefix = "pause/"

type object = *unstructured.Unstructured

// store has the objects of the watched kinds. Each kind is a controller of its own in the engine, so that they fail apart.
type store struct {
	engine *engine.Engine
	// changed is told of each event. One of the two is nil for a create or a delete.
	changed func(old, now object)

	mu      sync.Mutex
	since   map[schema.GroupKind]time.Time
	shelves map[schema.GroupKind]*shelf
}

// watch keeps exactly these kinds watched, whole or as metadata.
func (s *store) watch(kinds map[schema.GroupKind]bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.since == nil {
		s.since, s.shelves = map[schema.GroupKind]time.Time{}, map[schema.GroupKind]*shelf{}
	}
	for kind := range s.since {
		if _, stays := kinds[kind]; !stays {
			s.engine.Stop(watchPrefix + kind.String())
			delete(s.since, kind)
			delete(s.shelves, kind)
		}
	}
	for kind, whole := range kinds {
		if old := s.shelves[kind]; s.since[kind].IsZero() || old != nil && old.whole != whole {
			s.since[kind] = time.Now()
			delete(s.shelves, kind)
		}
		if err := s.engine.Run(watchPrefix+kind.String(), s.spec(kind, whole)); err != nil {
			return err
		}
	}
	return nil
}

func (s *store) spec(kind schema.GroupKind, whole bool) engine.Spec {
	watched := engine.Kind{Group: kind.Group, Kind: kind.Kind, MetadataOnly: !whole}
	return engine.Spec{Kinds: []engine.Kind{watched}, Setup: func(ctx context.Context, env *engine.Env) (reconcile.Reconciler, error) {
		sh := newShelf(env.GVK(watched), whole)
		sh.ended = ctx.Err
		s.mu.Lock()
		defer s.mu.Unlock()
		if ctx.Err() == nil {
			s.shelves[kind] = sh
		}
		put := func(o client.Object) {
			now := sh.convert(o)
			s.changed(sh.put(now, true), now)
		}
		idle := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })
		return idle, env.Watch(watched, handler.Funcs{
			CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) { put(e.Object) },
			UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) { put(e.ObjectNew) },
			DeleteFunc: func(_ context.Context, e event.DeleteEvent, _ queue) { s.changed(sh.remove(e.Object), nil) },
		})
	}}
}

// open returns the kind's shelf if it is full and kept current. Otherwise the status says why not.
func (s *store) open(kind schema.GroupKind, whole bool) (_ *shelf, _ engine.Status, since time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sh, status := s.shelves[kind], s.engine.Status(watchPrefix+kind.String())
	switch {
	case s.since[kind].IsZero():
		return nil, engine.Status{State: engine.Starting, Message: "its watch is about to start"}, time.Now()
	case status.State != engine.Running:
		return nil, status, s.since[kind]
	case sh == nil || sh.ended() != nil || sh.whole != whole:
		return nil, engine.Status{State: engine.Starting, Message: "its watch is being replaced"}, time.Now()
	}
	return sh, status, s.since[kind]
}
