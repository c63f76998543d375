package bench

import (
	"flag"
	"fmt"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/move"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/workload"
)

var moveObjects = flag.Int("move-objects", 200, "how many objects the benchmarks of move take along")

// farApart is the round trip to a cluster in another region.
const farApart = 40 * time.Millisecond

func BenchmarkMoveVersusClusterctl(b *testing.B) {
	b.Run("loopback", func(b *testing.B) {
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(timesAsFastAsClusterctl(b, 0), "x-faster")
	})
	b.Run("40ms", func(b *testing.B) {
		atLeast(b, 5, timesAsFastAsClusterctl(b, farApart), "x-faster", "clusterctl move over interlock move")
	})
}

// timesAsFastAsClusterctl has both tools move the same objects in the same direction, at that round trip from both clusters.
func timesAsFastAsClusterctl(b *testing.B, roundTrip time.Duration) float64 {
	from, to := start(b, sandbox.Options{ClusterAPI: true, Pods: true}), start(b, sandbox.Options{ClusterAPI: true})
	driver, err := from.StartDriver(from.ctx)
	from.must(err)
	// Each worker is two objects, and the rest of the cluster eight.
	prod := workload.Cluster{Namespace: "fleet", Name: "prod", Workers: max((*moveObjects-8)/2, 1)}
	from.must(prod.Start(from.ctx, from.Cluster))
	from.must(prod.PrepareMove(from.ctx, from.Cluster, to.Cluster))
	from.timed(from.Interlock(from.ctx, "wait", "machinedeployments.cluster.x-k8s.io", "--all", "-n", "fleet"))

	settle := func(r *rig) {
		r.must(prod.AwaitRunning(r.ctx, r.Cluster))
		r.timed(r.Interlock(r.ctx, "wait", "machines.cluster.x-k8s.io,interlockmachines", "--all", "-n", "fleet"))
	}
	args := []string{"move", "-n", "fleet", "--kubeconfig", from.kubeconfigAt(roundTrip), "--to-kubeconfig", to.kubeconfigAt(roundTrip)}
	ours := from.timed(from.Interlock(from.ctx, append(args, "clusters.cluster.x-k8s.io/prod", "--yes")...))
	settle(to)
	to.timed(to.Interlock(to.ctx, "move", "-n", "fleet", "--to-kubeconfig", from.Kubeconfig, "clusters.cluster.x-k8s.io/prod", "--yes"))
	settle(from)
	theirs := from.timed(from.Clusterctl(from.ctx, args...))
	from.must(prod.AwaitRunning(from.ctx, to.Cluster))
	if created, deleted := len(driver.Created()), len(driver.Deleted()); created != prod.Workers+1 || deleted > 0 {
		b.Fatalf("for %d Machines, %d instances were created and %d deleted", prod.Workers+1, created, deleted)
	}
	b.ReportMetric(ours.Seconds(), "move-s")
	b.ReportMetric(theirs.Seconds(), "clusterctl-s")
	return theirs.Seconds() / ours.Seconds()
}

func (t tree) in(r *rig) []unstructured.Unstructured {
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(widget("", 0, "").GroupVersionKind())
	t.must(r.client.List(t.ctx, list, client.InNamespace(t.namespace)))
	return list.Items
}

// move times the command from its start to its exit, and checks its work.
func (t tree) move(to *rig) time.Duration {
	command := t.command("move")
	command.Args = append(command.Args, "--yes", "--to-kubeconfig", to.Kubeconfig)
	took := t.timed(command)
	if left, arrived := len(t.in(t.rig)), len(t.in(to)); left > 0 || arrived != t.size {
		t.b.Fatalf("of %d Widgets, %d are left and %d have arrived", t.size, left, arrived)
	}
	return took
}

// writeAll times the five writes that each object needs, for someone who has read them all, checks nothing and keeps no record.
func (t tree) writeAll(to *rig) time.Duration {
	widgets := t.in(t.rig)
	patch := func(r *rig, i int, patch []byte) error {
		return r.client.Patch(t.ctx, widgets[i].DeepCopy(), client.RawPatch(types.MergePatchType, patch))
	}
	copyOne := func(i int) error {
		copied := widgets[i].DeepCopy()
		copied.SetResourceVersion("")
		copied.SetManagedFields(nil)
		copied.Object["spec"].(map[string]any)["paused"] = true
		if err := to.client.Create(t.ctx, copied); err != nil {
			return err
		}
		restore := client.MergeFrom(copied.DeepCopy())
		copied.SetManagedFields(widgets[i].GetManagedFields())
		return to.client.Patch(t.ctx, copied, restore)
	}
	each := func(write func(int) error) {
		var writes errgroup.Group
		writes.SetLimit(move.RequestsAtOnce)
		for i := range t.size {
			writes.Go(func() error { return write(i) })
		}
		t.must(writes.Wait())
	}
	began := time.Now()
	each(func(i int) error { return patch(t.rig, i, []byte(`{"spec":{"paused":true}}`)) })
	each(copyOne)
	each(func(i int) error { return t.client.Delete(t.ctx, &widgets[i]) })
	each(func(i int) error { return patch(to, i, []byte(`{"spec":{"paused":null}}`)) })
	return time.Since(began)
}

func BenchmarkMoveSpeed(b *testing.B) {
	from, to := startBare(b, sandbox.Options{}), startBare(b, sandbox.Options{})
	trees := 0
	plant := func(size int) tree {
		trees++
		t := from.plant(fmt.Sprint("tree-", trees), size)
		to.timed(to.Kubectl(to.ctx, "create", "namespace", t.namespace))
		return t
	}
	size := *moveObjects
	plant(size).move(to) // to warm up
	bare, moved := interleave(5, func() time.Duration { return plant(size).writeAll(to) }, func() time.Duration { return plant(size).move(to) })
	b.ReportMetric(bare.ms(0.5), "bare-ms")
	b.ReportMetric(moved.ms(0.5), "move-ms")
	atMost(b, 2, moved.ms(0.5)/bare.ms(0.5), "x-bare", fmt.Sprintf("moving a tree of %d over its bare writes", size))

	large := samples{plant(10 * size).move(to)}
	b.ReportMetric(large.ms(0.5), "10x-ms")
	atMost(b, 12, large.ms(0.5)/moved.ms(0.5), "x-small", fmt.Sprintf("moving %d over moving %d", 10*size, size))
}
