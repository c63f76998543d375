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

// driverQueues gives each driver its own queue and workers, so that a driver that hangs delays no other.
type driverQueues struct {
	name      string
	workers   int
	reconcile func(ctx context.Context, driver string, request reconcile.Request) (reconcile.Result, error)

	mu   sync.Mutex
	open map[string]driverQueue
}

type driverQueue struct {
	queue queue
	close context.CancelFunc
}

// add enqueues request. It starts the driver's queue if necessary, which then runs until ctx ends or it is closed.
func (d *driverQueues) add(ctx context.Context, driver string, request reconcile.Request) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if _, found := d.open[driver]; !found {
		q := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, longestBackoff))
		ctx, cancel := context.WithCancel(ctx)
		d.open[driver] = driverQueue{q, cancel}
		go d.run(ctx, driver, q)
	}
	d.open[driver].queue.Add(request)
}

func (d *driverQueues) run(ctx context.Context, driver string, q queue) {
	c, err := ctrl.NewUnmanaged(d.name+"/"+driver, ctrl.Options{
		Reconciler: reconcile.Func(func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
			return d.reconcile(ctx, driver, request)
		}),
		MaxConcurrentReconciles: d.workers, SkipNameValidation: new(true), Logger: log.FromContext(ctx),
		NewQueue: func(string, workqueue.TypedRateLimiter[reconcile.Request]) queue { return q },
	})
	if err == nil {
		err = c.Start(ctx)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot serve a MachineDriver", "name", driver)
	}
}

// close cancels the running calls, and drops the queued requests.
func (d *driverQueues) close(driver string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if q, found := d.open[driver]; found {
		q.close()
		delete(d.open, driver)
	}
}
