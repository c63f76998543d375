package engine_test

import (
	"fmt"
	"maps"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"go.uber.org/goleak"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"interlock.dev/interlock/pkg/engine"
)

// These tests measure the whole process, so none is parallel.

// heapSlack allows for what the runtime keeps for reuse, and for maps that do not shrink.
// It is the size of about 16 controllers.
const heapSlack = 1 << 20

type footprint struct {
	goroutines, watches int
	heap                uint64
	series              []string
	known               goleak.Option
}

func (p footprint) String() string {
	return fmt.Sprintf("%d goroutines, %d watches, %d series, %d KiB of heap", p.goroutines, p.watches, len(p.series), p.heap>>10)
}

func (f *fixture) footprint() footprint {
	f.t.Helper()
	return footprint{watches: f.openWatches(), series: f.series(), known: goleak.IgnoreCurrent(), goroutines: runtime.NumGoroutine(), heap: liveHeap()}
}

func (f *fixture) expectBackAt(before footprint) {
	f.t.Helper()
	f.Eventually(func() error { return goleak.Find(before.known) }).Should(Succeed())
	f.Eventually(f.openWatches).Should(Equal(before.watches))
	f.Expect(f.series()).To(Equal(before.series))
	f.Eventually(liveHeap).WithPolling(100 * time.Millisecond).Should(BeNumerically("<", before.heap+heapSlack))
	f.t.Logf("before: %s; after: %s", before, f.footprint())
}

func liveHeap() uint64 {
	runtime.GC()
	runtime.GC() // empties sync.Pools
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

// series leaves out the REST client's, which are bounded by the status codes there are.
func (f *fixture) series() (all []string) {
	f.t.Helper()
	families, err := metrics.Registry.Gather()
	f.Expect(err).NotTo(HaveOccurred())
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			name := family.GetName()
			for _, label := range metric.GetLabel() {
				name += " " + label.GetName() + "=" + label.GetValue()
			}
			if !strings.HasPrefix(name, "rest_client_") {
				all = append(all, name)
			}
		}
	}
	return all
}

// startMeasured starts an engine, and returns its footprint with one controller that shares the watch on Notes.
func (f *fixture) startMeasured() footprint {
	f.t.Helper()
	f.wire = nil // It remembers every request.
	f.startWithNotes()
	var resident recorder
	f.run("resident", resident.spec(f.note))
	f.expectWorking(&resident)
	return f.footprint()
}

func (f *fixture) stop(names ...string) {
	f.t.Helper()
	for _, name := range names {
		f.engine.Stop(name)
	}
	for _, name := range names {
		f.await(name, engine.Stopped)
	}
}

func TestFiveHundredStartsAndStopsLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	f.install(f.crd("Tag"))
	f.create(f.object("Tag", "first"))
	before := f.startMeasured()

	// Each cycle has a new name, joins the resident's watch, and opens one of its own.
	for cycle := range 500 {
		name := fmt.Sprintf("cycle-%d", cycle)
		var r recorder
		f.run(name, r.spec(f.note, engine.Kind{Group: f.group, Kind: "Tag"}))
		f.Eventually(r.seen).WithPolling(time.Millisecond).ShouldNot(BeEmpty())
		f.engine.Stop(name)
		f.Eventually(f.engine.Status).WithArguments(name).WithPolling(time.Millisecond).Should(HaveField("State", engine.Stopped))
	}
	f.expectBackAt(before)
}

func TestControllersThatFailedLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	before := f.startMeasured()
	broken := brokenSpecs(f.note)
	for name, spec := range broken {
		f.run(name, spec)
		f.await(name, engine.Failed)
	}
	f.stop(slices.Collect(maps.Keys(broken))...)
	f.expectBackAt(before)
}

// https://github.com/kubernetes/kubernetes/pull/142039
func TestWatchedCRDsThatComeAndGoLeaveNothingBehind(t *testing.T) {
	f := newFixture(t)
	f.startMeasured()
	kinds := make([]string, 40)
	for i := range kinds {
		kinds[i] = fmt.Sprintf("Kind%d", i)
		f.run(kinds[i], handling(engine.Kind{Group: f.group, Kind: kinds[i]}, func() {}))
	}
	awaitAll := func(state engine.State) {
		for _, kind := range kinds {
			f.await(kind, state)
		}
	}
	awaitAll(engine.KindMissing)
	before := f.footprint()

	for range 3 {
		var crds []client.Object
		for _, kind := range kinds {
			crd := f.crd(kind)
			f.create(crd)
			crds = append(crds, crd)
		}
		awaitAll(engine.Running)
		f.Eventually(f.openWatches).Should(Equal(before.watches + len(kinds)))
		f.remove(crds...)
		awaitAll(engine.KindMissing)
		f.expectBackAt(before)
	}
}

func TestTwoHundredIdleControllersTakeUnderAMegabyteEach(t *testing.T) {
	const controllers = 200
	f := newFixture(t)
	f.install(f.crd("Tag"))
	before := f.startMeasured()
	for i := range controllers {
		f.run(fmt.Sprintf("idle-%d", i), new(recorder).spec(f.note, engine.Kind{Group: f.group, Kind: "Tag"}))
	}
	for i := range controllers {
		f.await(fmt.Sprintf("idle-%d", i), engine.Running)
	}
	after := f.footprint()
	t.Logf("before: %s; after: %s", before, after)
	f.Expect(after.watches).To(Equal(before.watches + 1))
	f.Expect(after.heap).To(BeNumerically("<", before.heap+controllers<<20))
}

func TestARunningControllerHasTheUsualMetrics(t *testing.T) {
	f := newFixture(t)
	f.startMeasured()
	f.Expect(f.series()).To(ContainElements(
		"controller_runtime_reconcile_total controller=engine/resident result=success",
		"workqueue_adds_total controller=engine/resident name=engine/resident",
	))
}
