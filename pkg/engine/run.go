package engine

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// A run lasts from a controller's start to its end. controller-runtime cannot
// start a controller twice, so every restart builds all of it anew.
type run struct {
	engine    *Engine
	name      string
	spec      *Spec
	informers []*sharedInformer
	started   func()
	end       context.CancelCauseFunc

	callbacks sync.RWMutex // read-locked by each call of guard
}

// run blocks until ctx ends or the controller fails, and then until none of the caller's code runs.
func (r *run) run(ctx context.Context) error {
	for _, f := range r.informers {
		forget := context.AfterFunc(f.ctx, func() { r.end(context.Cause(f.ctx)) })
		defer forget()
	}
	if err := r.waitForSync(ctx); err != nil {
		return err
	}
	env, err := newEnv(r.engine.mgr, r.informers)
	if err != nil {
		return err
	}
	reconciler := r.setup(ctx, env)
	if ctx.Err() != nil {
		return nil
	}
	c, err := controller.NewUnmanaged(controllerName(r.name), r.options(ctx, reconciler))
	if err != nil {
		return err
	}
	if err := c.Watch(&eventSource{run: r, watches: env.seal()}); err != nil {
		return err
	}
	defer deleteSeries(controllerName(r.name))
	r.end(c.Start(ctx))

	// Start has waited for the workers, but not for the event handlers.
	r.callbacks.Lock()
	defer r.callbacks.Unlock()
	return nil
}

func (r *run) waitForSync(ctx context.Context) error {
	deadline := time.After(r.engine.syncTimeout)
	for _, f := range r.informers {
		select {
		case <-f.synced:
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-deadline:
			return f.syncTimeoutError()
		}
	}
	return nil
}

// setup calls the spec's Setup, and ends the run if that yields no reconciler.
func (r *run) setup(ctx context.Context, env *Env) (reconciler reconcile.Reconciler) {
	r.guard(ctx, "Setup", func() {
		var err error
		if reconciler, err = r.spec.Setup(ctx, env); err != nil {
			r.end(fmt.Errorf("setting up the controller: %w", err))
		} else if reconciler == nil {
			r.end(errors.New("setting up the controller: Setup returned neither a reconciler nor an error"))
		}
	})
	return reconciler
}

// guard calls the caller's code, unless the run has ended. A panic ends the run, not the process.
func (r *run) guard(ctx context.Context, what string, call func()) {
	r.callbacks.RLock()
	defer r.callbacks.RUnlock()
	defer func() {
		if value := recover(); value != nil {
			err := fmt.Errorf("panic in %s: %v", what, value)
			log.FromContext(ctx).Error(err, "Ending the controller", "stacktrace", string(debug.Stack()))
			r.end(err)
		}
	}()
	if ctx.Err() == nil {
		call()
	}
}

func (r *run) options(runCtx context.Context, reconciler reconcile.Reconciler) controller.Options {
	opts := controller.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, req reconcile.Request) (reconcile.Result, error) {
			if runCtx.Err() != nil {
				return reconcile.Result{}, nil // A queue that is shut down still hands out its backlog.
			}
			return reconciler.Reconcile(ctx, req)
		}),
		MaxConcurrentReconciles: r.spec.Workers,
		RateLimiter:             newBackoff(),
		RecoverPanic:            new(true),
		// controller-runtime never frees a name. The engine's map keeps them unique.
		SkipNameValidation: new(true),
		// The priority queue's goroutines outlive Start, and can bring a deleted series back.
		UsePriorityQueue: new(false),
	}
	opts.DefaultFromConfig(r.engine.mgr.GetControllerOptions())
	return opts
}

// newBackoff stops at a minute, where controller-runtime's climbs to 1000 seconds.
func newBackoff() workqueue.TypedRateLimiter[reconcile.Request] {
	return workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](5*time.Millisecond, time.Minute)
}

// controllerName keeps the engine's logs and series apart from those of the manager's own controllers.
func controllerName(name string) string {
	return "engine/" + name
}
