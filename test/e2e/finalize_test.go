package e2e

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestFinalizeKeepsAnObjectUntilItsRunEnds(t *testing.T) {
	s := shared(t)
	controller := s.runFleets()
	early, doomed := s.fleet("early"), s.fleet("doomed")
	hook := s.storedHook("cleanup", "Finalize", `target: {group: $NS.example.com, kind: Fleet, when: "object.spec.image == 'a'"}`, approval)
	finalizers := func(o object) []string { return s.live(o).GetFinalizers() }
	ours := ConsistOf("hook.interlock.dev/" + hook.GetName())
	s.Expect(finalizers(early)).To(ours)
	late := s.fleet("late")
	s.Expect(late.GetFinalizers()).To(ours, "in the write that creates it")

	s.patch(early, "{spec: {image: b}}")
	s.awaitNoTrace(early)
	s.patch(early, "{spec: {image: a}}")
	s.Eventually(finalizers).WithArguments(early).Should(ours)

	s.Expect(s.bob.delete(late)).To(succeed())
	controller.awaitActs(late, "a*3", "teardown") // its own controller is not stopped
	s.settleStored("deny", late, v1alpha1.Finalize)
	s.awaitRun(late, refused())
	s.Expect(s.fate(late)).To(Equal(terminating))
	s.Expect(s.alice.interlock("retry fleets.$NS.example.com/late")).To(succeed())
	s.settleStored("approve", late, v1alpha1.Finalize)
	s.awaitGone(late)

	s.remove(doomed)
	s.settleStored("deny", doomed, v1alpha1.Finalize)
	s.awaitRun(doomed, refused())
	s.remove(hook)
	s.awaitGone(doomed)
	s.awaitNoTrace(early)
}

func TestFinalizeFollowsBeforeDeleteAtEitherDoor(t *testing.T) {
	s := shared(t)
	controller := s.runFleets()
	s.storedHook("backup", "BeforeDelete, Finalize", fleets, byReconcile, approval)
	alone, contained := s.fleet("alone"), s.fleet("contained")

	s.Expect(s.bob.delete(alone)).To(succeed())
	s.awaitSeenPaused(alone)
	s.settleStored("deny", alone, v1alpha1.BeforeDelete)
	s.awaitRun(alone, refused())
	s.Expect(s.storedRuns(alone, v1alpha1.Finalize)).To(BeEmpty())
	controller.awaitActs(alone, "a*3")
	s.Expect(s.alice.interlock("skip fleets.$NS.example.com/alone")).To(succeed())
	controller.awaitActs(alone, "a*3", "teardown")
	s.settleStored("approve", alone, v1alpha1.Finalize)
	s.awaitGone(alone)

	// No pause would keep the rest of a namespace, so its delete is held as a request, and that pass is not asked for again.
	s.Expect(s.bob.delete(s.namespace())).To(beHeld())
	s.Expect(s.held(contained)).To(BeFalse())
	s.settleStored("approve", contained, v1alpha1.BeforeDelete)
	s.Eventually(s.bob.delete).WithArguments(s.namespace()).Should(succeed())
	run := s.awaitStoredRun(contained, v1alpha1.Finalize, running())
	// alice's binding goes with the namespace.
	s.grant("", "{apiGroups: [interlock.dev], resources: [hooks], verbs: [approve], resourceNames: [$NS-backup]}", "alice")
	s.agree("approve", run)
	s.awaitGone(contained)
	s.Expect(s.storedRuns(contained, v1alpha1.BeforeDelete)).To(HaveLen(1))
}

func TestFinalizeRunsWhileTheCRDIsDeleted(t *testing.T) {
	s := shared(t)
	crd, cleanup := s.fleetKind(), s.subscriber(working)
	s.allow(allVerbs, "fleets")
	s.storedHook("cleanup", "Finalize", fleets, cleanup.spec(), failPolicy)
	fleet := s.fleet("web")

	s.remove(crd)
	s.Expect(cleanup.awaitCalls(1)[0].OldObject.GetUID()).To(Equal(fleet.GetUID()))
	s.Expect([]string{s.fate(crd), s.fate(fleet)}).To(HaveEach(terminating))
	cleanup.answer(done)
	s.awaitGone(fleet)
	s.awaitRun(fleet, passed())
}

// A terminating namespace takes no Jobs. Trying for ever would keep the finalizer, and so the namespace.
func TestFinalizeJobInATerminatingNamespaceFailsAtOnce(t *testing.T) {
	s := shared(t)
	s.allowKeeping("", "configmaps")
	s.allowJobs()
	elsewhere := s.subscriber(done)
	s.applyStoredHook("elsewhere", "Finalize", configMaps, elsewhere.spec())
	hook := s.storedHook("cleanup", "Finalize", configMaps, jobBeside("", ""))
	data := s.guarded("data")

	s.remove(s.namespace())
	s.awaitRun(data, passed(), step(hook, "FailureIgnored"), saying("terminat"))
	s.awaitGone(data)
	s.Expect(elsewhere.calls()).To(HaveLen(1))
}

func TestDeletingOneOfTwoFinalizeHooksKeepsTheRun(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{"Waiting": working, "Refused": reply(http.StatusPreconditionFailed, "no")} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.allowKeeping("", "configmaps")
			first := s.storedHook("first", "Finalize", configMaps, s.subscriber(done).spec())
			second := s.storedHook("second", "Finalize", configMaps, s.subscriber(answer).spec(), "order: 1")
			s.storedHook("third", "Finalize", configMaps, approval, "order: 2")
			cm := s.guarded("data")
			s.remove(cm)
			s.awaitRun(cm, step(first, "Done"), step(second, name))

			s.remove(second)
			s.awaitRun(cm, step(second, "HookDeleted"))
			s.approve(cm)
			s.awaitGone(cm)
			s.Expect(s.runs(cm)).To(HaveLen(1))
		})
	}
}
