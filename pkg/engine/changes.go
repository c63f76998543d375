package engine

import (
	"context"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
)

// Changes returns a source that fires whenever the [Status] of a controller changes, and at
// first for every controller there is. requests maps the controller's name to the objects
// that report on it, or to none if the name is another caller's.
//
// Pass the source to the WatchesRawSource of the controller that calls [Engine.Run].
func (e *Engine) Changes(requests func(name string) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		names := e.subscribe(ctx)
		go func() {
			for {
				name, shutdown := names.Get()
				if shutdown {
					return
				}
				for _, request := range requests(name) {
					queue.Add(request)
				}
				names.Done(name)
			}
		}()
		return nil
	})
}

// subscribe gives each subscriber a queue of its own, so a slow one
// blocks nobody and costs at most one entry a name.
func (e *Engine) subscribe(ctx context.Context) *workqueue.Typed[string] {
	names := workqueue.NewTyped[string]()
	e.mu.Lock()
	defer e.mu.Unlock()
	e.subscribers.Insert(names)
	for name := range e.supervisors {
		names.Add(name)
	}
	context.AfterFunc(ctx, func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.subscribers.Delete(names)
		names.ShutDown()
	})
	return names
}

func (e *Engine) publishLocked(name string) {
	for names := range e.subscribers {
		names.Add(name)
	}
}
