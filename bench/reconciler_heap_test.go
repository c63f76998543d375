package bench

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

const liveHeap = "go_gc_heap_live_bytes"

// BenchmarkReconcilerHeap measures what 200 idle Reconcilers add to the operator, once each has handled a parent.
func BenchmarkReconcilerHeap(b *testing.B) {
	const kinds = 200
	r := start(b, sandbox.Options{})
	r.installNotes(kinds+1, 1)
	before := r.collected()

	began := time.Now()
	r.each(kinds, func(kind int) error { return r.client.Create(r.ctx, noteReconciler(kind, 1)) })
	for kind := range kinds {
		parent := note(kind, 0)
		r.await("a Ready Note of "+noteGroup(kind), func() bool {
			r.must(r.client.Get(r.ctx, client.ObjectKeyFromObject(parent), parent))
			return handled(parent)
		})
	}
	took := time.Since(began)
	r.await("all Reconcilers to run", func() bool { return r.runningReconcilers() == kinds })
	after := r.collected()
	if n := r.runningReconcilers(); n != kinds {
		b.Fatalf("only %d of %d Reconcilers still run", n, kinds)
	}

	each := func(series string) float64 { return (after[series] - before[series]) / kinds }
	b.Logf("%d Reconcilers handled their parents within %v, and one more took %v", kinds, took, r.firstParent(kinds))
	b.Logf("the live heap rose from %.1f MB to %.1f MB; each also adds %.0f goroutines, %.2f MB of stacks and %.2f MB of resident memory",
		before[liveHeap]/1e6, after[liveHeap]/1e6, each("go_goroutines"), each("go_memstats_stack_inuse_bytes")/1e6, each("process_resident_memory_bytes")/1e6)
	atMost(b, 1, each(liveHeap)/1e6, "MB/reconciler", "megabytes of live heap for each idle Reconciler")
}

func (r *rig) runningReconcilers() (n int) {
	var list v1alpha1.ReconcilerList
	r.must(r.client.List(r.ctx, &list))
	for _, reconciler := range list.Items {
		if meta.IsStatusConditionTrue(reconciler.Status.Conditions, "Ready") {
			n++
		}
	}
	return n
}

// collected returns the operator's metrics after a garbage collection. Nothing can order one, and an idle process
// has one only every two minutes, so it scrapes until that garbage has caused three: one may be under way, and
// pools outlive another. The scrape of the moment counts as live, so the heap is an upper bound.
func (r *rig) collected() map[string]float64 {
	const cycles = "go_gc_cycles_total_gc_cycles_total"
	metrics := r.operatorMetrics()
	for enough, deadline := metrics[cycles]+3, time.Now().Add(patience); metrics[cycles] < enough; metrics = r.operatorMetrics() {
		if metrics[liveHeap] == 0 || time.Now().After(deadline) {
			r.b.Fatal("the operator's metrics show no garbage collection")
		}
	}
	return metrics
}
