package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/sandbox"
)

// BenchmarkMemory measures the operator's resident memory with all its jobs on: idle, and then while it watches 10,000
// objects and has 1,000 runs open.
func BenchmarkMemory(b *testing.B) {
	const watched, open = 10_000, 1_000
	r := startFromImage(b)
	r.guard(v1alpha1.HookSpec{Approval: &v1alpha1.ApprovalSubscriber{}})
	atMost(b, 60, r.resident("idle"), "MB-idle", "megabytes that the idle operator has resident")

	objects := make([]*corev1.ConfigMap, watched)
	r.each(watched, func(i int) error {
		objects[i] = &corev1.ConfigMap{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: fmt.Sprint("watched-", i), Labels: guarded},
			Data:       map[string]string{"settings": strings.Repeat("x", 1024)},
		}
		return r.client.Create(r.ctx, objects[i])
	})
	r.reportOnConfigMaps()
	r.await("a report on each object", func() bool {
		last := objects[watched-1].DeepCopy() // to spare most of the lists
		if r.must(r.client.Get(r.ctx, client.ObjectKeyFromObject(last), last)); last.Annotations[readiness.StateAnnotation] != "ok" {
			return false
		}
		var list corev1.ConfigMapList
		r.must(r.client.List(r.ctx, &list, client.MatchingLabels(guarded)))
		for _, o := range list.Items {
			if o.Annotations[readiness.StateAnnotation] != "ok" {
				return false
			}
		}
		return true
	})

	r.must(r.crowd().deleteAll(objects[:open], 1))
	r.await("all runs to be open", func() bool {
		var runs v1alpha1.HookRunList
		r.must(r.client.List(r.ctx, &runs, client.MatchingFields{"status.phase": string(v1alpha1.PhaseRunning)}))
		return len(runs.Items) == open
	})
	atMost(b, 250, r.resident("loaded"), "MB-loaded", "megabytes with 10,000 watched objects and 1,000 open runs")
}

// startFromImage runs the very program that the image has, since much of the operator's memory is its own code.
func startFromImage(b *testing.B) *rig {
	if output, err := exec.CommandContext(b.Context(), "make", "-C", "..", "image").CombinedOutput(); err != nil {
		b.Fatalf("make image: %v\n%s", err, output)
	}
	return start(b, sandbox.Options{Operator: "../bin/image/interlock"})
}

// resident orders no garbage collection first: it is what a monitor would see.
func (r *rig) resident(when string) float64 {
	metrics := r.operatorMetrics()
	r.b.Logf("%s, the live heap is %.0f MB, and the Go runtime holds %.0f MB", when, metrics[liveHeap]/1e6,
		(metrics["go_memstats_sys_bytes"]-metrics["go_memstats_heap_released_bytes"])/1e6)
	return metrics["process_resident_memory_bytes"] / 1e6
}

// reportOnConfigMaps has the operator cache and judge each one.
func (r *rig) reportOnConfigMaps() {
	name := metav1.ObjectMeta{Name: "bench", Labels: map[string]string{"interlock.dev/aggregate-to-operator": "true"}}
	r.must(r.client.Create(r.ctx, &rbacv1.ClusterRole{ObjectMeta: name, Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{""}, Resources: []string{"configmaps"}, Verbs: []string{"list", "watch", "patch"}},
	}}))
	r.must(r.AwaitAggregatedRoles(r.ctx))
	r.must(r.client.Create(r.ctx, &v1alpha1.Profile{ObjectMeta: name, Spec: v1alpha1.ProfileSpec{
		Kinds: []v1alpha1.KindPattern{{Kind: "ConfigMap"}}, Report: v1alpha1.ReportAll,
	}}))
}
