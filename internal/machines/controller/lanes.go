package controller

import (
	"context"
	"sync"
	"time"

	"k8s.io/client-go/util/workqueue"
	ctrl "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const longestBackoff = 30 * time.Second

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// lanes gives each driver a queue and workers of its own, so that one which hangs delays no other.
type lanes struct {
	name      string
	workers   int
	reconcile func(ctx context.Context, lane string, request reconcile.Request) (reconcile.Result, error)

	mu   sync.Mutex
	open map[string]lane
}

type lane struct {
	queue queue
	close context.CancelFunc
}

// add opens the driver's lane if need be, which then lasts until ctx ends or it is closed.
func (l *lanes) add(ctx context.Context, driver string, request reconcile.Request) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, found := l.open[driver]; !found {
		q := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, longestBackoff))
		ctx, cancel := context.WithCancel(ctx)
		l.open[driver] = lane{q, cancel}
		go l.run(ctx, driver, q)
	}
	l.open[driver].queue.Add(request)
}

func (l *lanes) run(ctx context.Context, driver string, q queue) {
	c, err := ctrl.NewUnmanaged(l.name+"/"+driver, ctrl.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return l.reconcile(ctx, driver, request)
		}),
		MaxConcurrentReconciles: l.workers, SkipNameValidation: new(true), Logger: log.FromContext(ctx),
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) queue { return q },
	})
	if err == nil {
		err = c.Start(ctx)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot serve a MachineDriver", "name", driver)
	}
}

// close cancels the calls under way, and drops what waits.
func (l *lanes) close(driver string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if lane, found := l.open[driver]; found {
		lane.close()
		delete(l.open, driver)
	}
}
