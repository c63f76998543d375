package bench

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
)

const parents = 1000

// BenchmarkReconcilerConverge compares a Reconciler with a controller in Go, on the same 1,000 parents.
func BenchmarkReconcilerConverge(b *testing.B) {
	r := start(b, sandbox.Options{})
	r.installNotes(1, parents)
	c := &contest{rig: r, awaitNote: r.watch(notes(0))}
	c.awaitAll(false)
	c.time(1, c.startInGo) // warms up the API server

	atMost(b, 1.5, c.compare(3, 1), "x-time", "1,000 parents with a child each, against a controller in Go")
	ratio := c.compare(1, 3)
	b.ReportMetric(ratio, "x-time-3-children")
	b.Logf("with three children each: %.3g (no target)", ratio)
}

// contest lets one controller at a time work on the same Notes.
type contest struct {
	*rig
	awaitNote func(string, func(watch.Event) bool)
}

// entrant starts a controller. Its requests are counted by method and status code, and stop waits for its end.
type entrant func(children int) (requests func() map[string]float64, stop func())

func (c *contest) compare(pairs, children int) float64 {
	of := func(start entrant, requests map[string]float64) func() time.Duration {
		return func() time.Duration {
			took, made := c.time(children, start)
			for request, n := range made {
				requests[request] += n / float64(pairs*parents)
			}
			return took
		}
	}
	theirs, ours := map[string]float64{}, map[string]float64{}
	inGo, reconciler := interleave(pairs, of(c.startInGo, theirs), of(c.startReconciler, ours))
	c.b.Logf("children: %d; in Go %v, with %s", children, inGo, describe(theirs))
	c.b.Logf("children: %d; Reconciler %v, with %s", children, reconciler, describe(ours))
	return reconciler.ms(0.5) / inGo.ms(0.5)
}

func describe(requests map[string]float64) string {
	total, parts := 0.0, ""
	for _, request := range slices.Sorted(maps.Keys(requests)) {
		if total += requests[request]; requests[request] >= 0.005 {
			parts += fmt.Sprintf(", %s: %.2f", request, requests[request])
		}
	}
	return fmt.Sprintf("%.2f requests for each parent%s", total, parts)
}

// time returns how long it takes from a controller's start until all Notes are Ready, and leaves them as they were.
func (c *contest) time(children int, start entrant) (took time.Duration, made map[string]float64) {
	began := time.Now()
	requests, stop := start(children)
	c.awaitAll(true)
	took = time.Since(began)
	c.await("the requests to end", func() bool {
		last := made
		made = requests()
		return maps.Equal(last, made)
	})
	stop()

	var list corev1.ConfigMapList
	c.must(c.client.List(c.ctx, &list, client.InNamespace(namespace)))
	owned := slices.DeleteFunc(list.Items, func(m corev1.ConfigMap) bool { return metav1.GetControllerOf(&m) == nil || m.Data["text"] != noteText })
	if len(owned) != parents*children {
		c.b.Fatalf("%d Ready parents have %d children, not %d each", parents, len(owned), children)
	}
	c.each(len(owned), func(i int) error { return c.client.Delete(c.ctx, &owned[i]) })
	c.each(parents, func(i int) error {
		return c.client.Status().Patch(c.ctx, note(0, i), client.RawPatch(types.MergePatchType, []byte(`{"status":null}`)))
	})
	c.awaitAll(false)
	return took, made
}

func (c *contest) awaitAll(ready bool) {
	seen := map[string]bool{}
	c.awaitNote(fmt.Sprint("all Notes to have Ready: ", ready), func(e watch.Event) bool {
		if note := e.Object.(*unstructured.Unstructured); handled(note) == ready {
			seen[note.GetName()] = true
		}
		return len(seen) == parents
	})
}

func (c *contest) startReconciler(children int) (requests func() map[string]float64, stop func()) {
	before, reconciler := c.operatorRequests(), noteReconciler(0, children)
	c.must(c.client.Create(c.ctx, reconciler))
	requests = func() map[string]float64 {
		made := c.operatorRequests()
		for request, n := range before {
			made[request] -= n
		}
		return made
	}
	return requests, func() {
		c.delete(reconciler)
		c.await("the Reconciler to go", func() bool {
			return apierrors.IsNotFound(c.client.Get(c.ctx, client.ObjectKeyFromObject(reconciler), reconciler))
		})
	}
}

var requestCounter = regexp.MustCompile(`^rest_client_requests_total\{code="(.*?)",.*method="(.*?)"`)

// operatorRequests is the operator's own count. An audit log would slow both sides, and so flatter the ratio.
func (r *rig) operatorRequests() map[string]float64 {
	requests := map[string]float64{}
	for series, n := range r.operatorMetrics() {
		if labels := requestCounter.FindStringSubmatch(series); labels != nil {
			requests[labels[2]+" "+labels[1]] += n
		}
	}
	if len(requests) == 0 {
		r.b.Fatal("the operator's metrics count no requests")
	}
	return requests
}
