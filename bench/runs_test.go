package bench

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkRunsAtOnce compares 1,000 runs that are open at the same moment with 100.
func BenchmarkRunsAtOnce(b *testing.B) {
	r := start(b, sandbox.Options{})
	c := r.crowd()
	subscriber := httptest.NewServer(c)
	b.Cleanup(func() { r.operator.Kill(); subscriber.Close() }) // or Close could wait for an open call
	r.guard(v1alpha1.HookSpec{HTTP: &v1alpha1.HTTPSubscriber{URL: subscriber.URL}})

	of := func(n int) func() time.Duration { return func() time.Duration { return c.time(n) } }
	c.time(100)
	smalls, larges := interleave(3, of(100), of(1000))
	b.Logf("100 runs %v, 1,000 runs %v; none was lost or doubled", smalls, larges)
	atMost(b, 12, larges.ms(0.5)/smalls.ms(0.5), "x-time", "1,000 runs at once against 100")
}

// crowd is a subscriber that is still working until it has been called for all objects of a sample.
type crowd struct {
	*rig
	controller client.Client

	mu sync.Mutex
	// calledIn has the run of each object's first call.
	calledIn map[types.UID]string
	size     int
	complete chan struct{}
}

func (r *rig) crowd() *crowd {
	// A controller is answered at once, so the time is the operator's and not that of a client's backoff.
	identity, err := r.User("system:bench", "system:masters")
	r.must(err)
	controller, err := client.New(identity.Config, client.Options{})
	r.must(err)
	return &crowd{rig: r, controller: controller}
}

func (c *crowd) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	var call struct {
		Run    string
		Object corev1.ConfigMap
	}
	if err := json.NewDecoder(request.Body).Decode(&call); err != nil {
		c.b.Errorf("reading a call: %v", err)
		return
	}
	c.mu.Lock()
	if first, again := c.calledIn[call.Object.UID]; again && first != call.Run {
		c.b.Errorf("ConfigMap %s has two runs: %s and %s", call.Object.Name, first, call.Run)
	} else if c.calledIn[call.Object.UID] = call.Run; !again && len(c.calledIn) == c.size {
		close(c.complete)
	}
	complete := c.complete
	c.mu.Unlock()
	select {
	case <-complete:
	default:
		w.Header().Set("Retry-After", "1")
		w.WriteHeader(http.StatusAccepted)
	}
}

// time returns how long it takes from the first of n deletes until all their runs have passed.
func (c *crowd) time(n int) time.Duration {
	c.mu.Lock()
	c.calledIn, c.size, c.complete = map[types.UID]string{}, n, make(chan struct{})
	c.mu.Unlock()
	objects, open := make([]*corev1.ConfigMap, n), map[types.UID]bool{}
	for i := range objects {
		objects[i] = c.configMap(guarded)
		open[objects[i].UID] = true
	}
	awaitRun := c.watch(&v1alpha1.HookRunList{})

	began, asked := time.Now(), make(chan error, 1)
	go func() { asked <- c.deleteAll(objects, 2) }()
	awaitRun(fmt.Sprint(n, " runs to pass"), func(e watch.Event) bool {
		if run := e.Object.(*v1alpha1.HookRun); run.Status.Phase == v1alpha1.PhasePassed {
			delete(open, run.Spec.Object.UID)
		}
		return len(open) == 0
	})
	took := time.Since(began)
	c.must(<-asked)

	c.checkAndClear(objects)
	return took
}

// deleteAll asks for each delete several times over, so that requests race to start its run.
func (c *crowd) deleteAll(objects []*corev1.ConfigMap, times int) error {
	var group errgroup.Group
	group.SetLimit(16)
	for i := range times * len(objects) {
		group.Go(func() error {
			if err := c.controller.Delete(c.ctx, objects[i/times].DeepCopy()); !apierrors.IsTooManyRequests(err) {
				return client.IgnoreNotFound(err)
			}
			return nil
		})
	}
	return group.Wait()
}

// checkAndClear makes sure that each object had one run, that its subscriber was called, and that its pass lets it go.
func (c *crowd) checkAndClear(objects []*corev1.ConfigMap) {
	c.await("the deletes to go through", func() bool {
		var left corev1.ConfigMapList
		c.must(c.deleteAll(objects, 1))
		c.must(c.client.List(c.ctx, &left, client.MatchingLabels(guarded)))
		return len(left.Items) == 0
	})
	var runs v1alpha1.HookRunList
	c.must(c.client.List(c.ctx, &runs))
	if len(runs.Items) != len(objects) {
		c.b.Fatalf("%d objects have %d runs", len(objects), len(runs.Items))
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, run := range runs.Items {
		if c.calledIn[run.Spec.Object.UID] != run.Name {
			c.b.Fatalf("run %s passed, though its subscriber was not called", run.Name)
		}
	}
	c.must(c.client.DeleteAllOf(c.ctx, &v1alpha1.HookRun{}))
}
