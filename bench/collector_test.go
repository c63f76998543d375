package bench

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkCollector times the garbage collector on unrelated objects, a minute after 200 of its deletes were held.
// The baseline is a second cluster with the same Hook and objects, since one cluster cannot interleave the two states.
func BenchmarkCollector(b *testing.B) {
	const (
		held, after = 200, time.Minute
		pairs       = 60
		// Samples taken back to back would measure the collector's own rate limit.
		pace = 200 * time.Millisecond
	)
	idle, busy := start(b, sandbox.Options{}), start(b, sandbox.Options{})
	idle.guardedFamily(held)
	busy.delete(busy.guardedFamily(held))
	busy.await("the collector's deletes to be held", func() bool { return busy.running() == held })
	time.Sleep(after)

	ticker := time.NewTicker(pace)
	defer ticker.Stop()
	retries := -busy.webhookCalls()
	none, some := interleave(pairs, idle.timeCollection(ticker.C), busy.timeCollection(ticker.C))
	retries += busy.webhookCalls()

	var left corev1.ConfigMapList
	busy.must(busy.client.List(busy.ctx, &left, client.MatchingLabels(guarded)))
	if len(left.Items) != held {
		b.Fatalf("%d of %d guarded ConfigMaps are left, so they were not held throughout", len(left.Items), held)
	}
	b.ReportMetric(none.ms(0.5), "none-held-ms")
	b.ReportMetric(some.ms(0.5), "held-ms")
	b.Logf("90th percentile of %d: none held %.1f ms, %d held %.1f ms; the collector retried %g held deletes meanwhile",
		pairs, none.ms(0.9), held, some.ms(0.9), retries)
	atMost(b, 2, some.ms(0.5)/none.ms(0.5), "x-none-held", "median collection with deletes held over median with none")
}

// guardedFamily returns the owner of n ConfigMaps whose deletes need an approval.
func (r *rig) guardedFamily(n int) *corev1.ConfigMap {
	r.guard(v1alpha1.HookSpec{Approval: &v1alpha1.ApprovalSubscriber{}})
	owner := r.configMap(nil)
	for range n {
		r.configMap(guarded, owner)
	}
	return owner
}

func (r *rig) running() (n int) {
	var runs v1alpha1.HookRunList
	r.must(r.client.List(r.ctx, &runs))
	for _, run := range runs.Items {
		if run.Status.Phase == v1alpha1.PhaseRunning {
			n++
		}
	}
	return n
}

// timeCollection returns a sampler of the time from the delete of an owner until its unguarded dependent is gone.
func (r *rig) timeCollection(turn <-chan time.Time) func() time.Duration {
	awaitChange := r.watch(&corev1.ConfigMapList{})
	return func() time.Duration {
		owner := r.configMap(nil)
		dependent := r.configMap(nil, owner)
		is := func(change watch.EventType) func(watch.Event) bool {
			return func(e watch.Event) bool {
				return e.Type == change && e.Object.(client.Object).GetUID() == dependent.UID
			}
		}
		awaitChange("the watch to catch up", is(watch.Added))
		<-turn
		began := time.Now()
		r.delete(owner)
		awaitChange("the collection of ConfigMap "+dependent.Name, is(watch.Deleted))
		return time.Since(began)
	}
}
