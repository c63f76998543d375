package engine_test

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"
	coordinationv1 "k8s.io/api/coordination/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/pkg/engine"
)

func TestStoppingOneControllerLeavesTheOtherOnTheSameWatch(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	var early, late recorder
	f.run("early", early.spec(f.note))
	f.await("early", engine.Running)
	f.run("late", late.spec(f.note))
	f.Eventually(late.seen).Should(ConsistOf("first@v1"), "a late controller is told of the objects there are")
	f.Expect(f.openWatches()).To(Equal(1))

	f.engine.Stop("early")
	f.await("early", engine.Stopped)
	before := early.seen()
	f.expectWorking(&late)
	f.Expect(early.seen()).To(Equal(before))
	f.Expect(late.setups.Load()).To(BeEquivalentTo(1))

	f.engine.Stop("late")
	f.Eventually(f.openWatches).Should(BeZero())
}

func TestANameCanBeUsedAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	for range 2 {
		var r recorder
		f.run("notes", r.spec(f.note))
		f.expectWorking(&r)
		f.engine.Stop("notes")
		f.await("notes", engine.Stopped)
	}
}

func TestRunningTheSameSpecAgainChangesNothing(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	var r recorder
	secrets := engine.Kind{Kind: "Secret"}
	spec := r.spec(f.note, secrets)
	f.run("notes", spec)
	running := f.await("notes", engine.Running)

	spec.Kinds[0], spec.Kinds[1] = secrets, f.note
	f.run("notes", spec)
	f.Expect(f.engine.Status("notes")).To(Equal(running))
	f.expectWorking(&r)
	f.Expect(r.setups.Load()).To(BeEquivalentTo(1))
}

func TestAChangedSpecReplacesTheControllerWithoutListingAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	var r recorder
	spec := r.spec(f.note)
	f.run("notes", spec)
	f.await("notes", engine.Running)
	requests := f.wire.count("/notes")

	for i, change := range []func(){
		func() { spec.Revision = "2" },
		func() { spec.Workers = 2 },
		func() { spec.Kinds[0].Verbs = []string{"patch"} },
		func() { spec.Kinds = append(spec.Kinds, engine.Kind{Kind: "Secret"}) },
	} {
		change()
		f.run("notes", spec)
		f.await("notes", engine.Running)
		f.Expect(r.setups.Load()).To(BeEquivalentTo(i + 2))
	}
	f.expectWorking(&r)
	f.Expect(f.wire.count("/notes")).To(Equal(requests))
}

func TestAReplacementWaitsForItsPredecessorToReturn(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	stuck := f.trap()
	f.run("notes", reconciling(f.note, stuck.reconcile))
	f.Eventually(stuck.sprung).Should(BeTrue())

	var skipped, successor recorder
	for i, r := range []*recorder{&skipped, &successor} {
		spec := r.spec(f.note)
		spec.Revision = strconv.Itoa(i)
		f.run("notes", spec)
	}
	f.Consistently(successor.setups.Load).Should(BeZero())
	f.await("notes", engine.Starting, "previous controller")

	stuck.open()
	f.Eventually(successor.seen).Should(ContainElement("first@v1"))
	f.Expect(skipped.setups.Load()).To(BeZero())
}

func TestStopCancelsTheControllerAndDropsItsBacklog(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	f.create(f.object("Note", "second"))
	var calls atomic.Int32
	f.run("notes", reconciling(f.note, func(ctx context.Context, _ *engine.Env, _ reconcile.Request) error {
		calls.Add(1)
		<-ctx.Done()
		return nil
	}))
	f.Eventually(calls.Load).Should(BeEquivalentTo(1))

	f.engine.Stop("notes")
	f.await("notes", engine.Stopped)
	f.Expect(calls.Load()).To(BeEquivalentTo(1))
}

func TestWorkersReconcileSideBySide(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	f.create(f.object("Note", "second"))
	f.create(f.object("Note", "third"))
	busy := f.trap()
	spec := reconciling(f.note, busy.reconcile)
	spec.Workers = 2
	f.run("notes", spec)
	f.Eventually(busy.entered.Load).Should(BeEquivalentTo(2))
	f.Consistently(busy.entered.Load).Should(BeEquivalentTo(2))
}

func TestControllersTakeTheManagersLoggerAndTimeout(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	logs := gbytes.NewBuffer()
	f.managerOptions.Logger = funcr.New(func(_, line string) { _, _ = fmt.Fprintln(logs, line) }, funcr.Options{})
	f.managerOptions.Controller.ReconciliationTimeout = 10 * time.Millisecond
	f.startWithNotes()
	f.run("notes", reconciling(f.note, func(ctx context.Context, _ *engine.Env, _ reconcile.Request) error {
		<-ctx.Done()
		return errors.New("out of time")
	}))
	f.Eventually(logs).Should(gbytes.Say(`"error"="out of time".*"controller"="engine/notes".*"name"="first"`))
}

func TestControllersRunOnlyOnTheLeader(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	lease := &coordinationv1.Lease{
		ObjectMeta: metav1.ObjectMeta{Namespace: f.name, Name: "leader"},
		Spec:       coordinationv1.LeaseSpec{HolderIdentity: new("another"), LeaseDurationSeconds: new(int32(3600))},
	}
	f.create(lease)
	f.managerOptions.LeaderElection = true
	f.managerOptions.LeaderElectionNamespace, f.managerOptions.LeaderElectionID = lease.Namespace, lease.Name
	f.managerOptions.RetryPeriod = new(100 * time.Millisecond)
	f.startWithNotes()

	var wanted, withdrawn recorder
	f.run("wanted", wanted.spec(f.note))
	f.run("withdrawn", withdrawn.spec(f.note))
	f.engine.Stop("withdrawn")
	f.awaitMore(2, "/leases/leader")
	f.await("wanted", engine.Starting, "to lead")
	f.await("withdrawn", engine.Stopped)
	f.Expect(wanted.setups.Load()).To(BeZero())

	f.Expect(admin.Delete(t.Context(), lease)).To(Succeed())
	f.expectWorking(&wanted)
	f.Expect(withdrawn.setups.Load()).To(BeZero())
}

func TestTheManagerWaitsForControllersWhenItShutsDown(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.startWithNotes()
	busy := f.trap()
	spec := reconciling(f.note, busy.reconcile)
	f.run("notes", spec)
	f.Eventually(busy.sprung).Should(BeTrue())

	f.shutDown()
	f.await("notes", engine.Stopping, "shutting down")
	f.Consistently(f.exited).ShouldNot(BeClosed())

	busy.open()
	f.Eventually(f.exited).Should(BeClosed())
	f.Expect(f.engine.Status("notes").State).To(Equal(engine.Stopped))
	f.Expect(f.engine.Run("notes", spec)).To(MatchError(ContainSubstring("has shut down")))
	f.Eventually(f.openWatches).Should(BeZero())
}

func TestChangesTellEachSubscriberOfEveryStatus(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start()
	f.run("notes", new(recorder).spec(f.note))
	f.await("notes", engine.KindMissing)

	queue := workqueue.NewTypedRateLimitingQueue(workqueue.DefaultTypedControllerRateLimiter[reconcile.Request]())
	t.Cleanup(queue.ShutDown)
	slow := f.trap()
	f.Expect(f.engine.Changes(func(string) []reconcile.Request {
		slow.enter()
		return nil
	}).Start(t.Context(), queue)).To(Succeed())
	f.Expect(f.engine.Changes(func(name string) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: client.ObjectKey{Name: name}}}
	}).Start(t.Context(), queue)).To(Succeed())

	var told engine.State
	lastTold := func() engine.State {
		if queue.Len() > 0 {
			req, _ := queue.Get()
			told = f.engine.Status(req.Name).State
			queue.Done(req)
		}
		return told
	}
	f.Eventually(lastTold).Should(Equal(engine.KindMissing), "a late subscriber is told of the controllers there are")
	f.install(f.crd("Note"))
	f.Eventually(lastTold).Should(Equal(engine.Running))
	f.engine.Stop("notes")
	f.Eventually(lastTold).Should(Equal(engine.Stopped))
}

func TestRunRefusesABadSpec(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	f.start()
	good := new(recorder).spec(f.note)
	for want, spec := range map[string]engine.Spec{
		"needs a Setup function":        {Kinds: good.Kinds},
		"needs at least one kind":       {Setup: good.Setup},
		"entry 0 of Kinds needs a Kind": {Setup: good.Setup, Kinds: []engine.Kind{{Group: "apps"}}},
		"kind Secret is named twice":    {Setup: good.Setup, Kinds: []engine.Kind{{Kind: "Secret"}, {Kind: "Secret", Version: "v1"}}},
		"has -1 workers":                {Setup: good.Setup, Kinds: good.Kinds, Workers: -1},
	} {
		f.Expect(f.engine.Run("notes", spec)).To(MatchError(ContainSubstring(want)))
	}
	f.Expect(f.engine.Status("notes").State).To(Equal(engine.Stopped))
	for _, name := range []string{"", "\xff"} {
		f.Expect(f.engine.Run(name, good)).To(MatchError(ContainSubstring("the name must be")))
	}
}
