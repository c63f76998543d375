package integration

import (
	"net/http"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

func TestFinalizeKeepsAnObjectUntilItsRunEnds(t *testing.T) {
	s := shared(t)
	controller := s.RunFleets()
	early, doomed := s.Fleet("early"), s.Fleet("doomed")
	hook := s.StoredHook("cleanup", "Finalize", `target: {group: $NS.example.com, kind: Fleet, when: "object.spec.image == 'a'"}`, Approval)
	finalizers := func(o Object) []string { return s.Live(o).GetFinalizers() }
	ours := ConsistOf("hook.interlock.dev/" + hook.GetName())
	s.Expect(finalizers(early)).To(ours)
	late := s.Fleet("late")
	s.Expect(late.GetFinalizers()).To(ours, "in the write that creates it")

	s.Patch(early, "{spec: {image: b}}")
	s.AwaitNoTrace(early)
	s.Patch(early, "{spec: {image: a}}")
	s.Eventually(finalizers).WithArguments(early).Should(ours)

	s.Expect(s.Bob.Delete(late)).To(ExitZero())
	controller.AwaitActs(late, "a*3", "teardown") // its own controller is not stopped
	s.SettleStored("deny", late, v1alpha1.Finalize)
	s.AwaitRun(late, Refused())
	s.Expect(s.Fate(late)).To(Equal(Terminating))
	s.Expect(s.Alice.Interlock("retry fleets.$NS.example.com/late")).To(ExitZero())
	s.SettleStored("approve", late, v1alpha1.Finalize)
	s.AwaitGone(late)

	s.Remove(doomed)
	s.SettleStored("deny", doomed, v1alpha1.Finalize)
	s.AwaitRun(doomed, Refused())
	s.Remove(hook)
	s.AwaitGone(doomed)
	s.AwaitNoTrace(early)
}

func TestFinalizeRunsWhileTheCRDIsDeleted(t *testing.T) {
	s := shared(t)
	crd, cleanup := s.FleetKind(), s.Subscriber(Working)
	s.Allow(AllVerbs, "fleets")
	s.StoredHook("cleanup", "Finalize", Fleets, cleanup.Spec(), FailPolicy)
	fleet := s.Fleet("web")

	s.Remove(crd)
	s.Expect(cleanup.AwaitCalls(1)[0].OldObject.GetUID()).To(Equal(fleet.GetUID()))
	s.Expect([]string{s.Fate(crd), s.Fate(fleet)}).To(HaveEach(Terminating))
	cleanup.Answer(Done)
	s.AwaitGone(fleet)
	s.AwaitRun(fleet, Passed())
}

func TestDeletingOneOfTwoFinalizeHooksKeepsTheRun(t *testing.T) {
	t.Parallel()
	for name, answer := range map[string]http.HandlerFunc{"Waiting": Working, "Refused": Reply(http.StatusPreconditionFailed, "no")} {
		t.Run(name, func(t *testing.T) {
			s := shared(t)
			s.AllowPatching("", "configmaps")
			first := s.StoredHook("first", "Finalize", ConfigMaps, s.Subscriber(Done).Spec())
			second := s.StoredHook("second", "Finalize", ConfigMaps, s.Subscriber(answer).Spec(), "order: 1")
			s.StoredHook("third", "Finalize", ConfigMaps, Approval, "order: 2")
			cm := s.Guarded("data")
			s.Remove(cm)
			s.AwaitRun(cm, Step(first, "Done"), Step(second, name))

			s.Remove(second)
			s.AwaitRun(cm, Step(second, "HookDeleted"))
			s.Approve(cm)
			s.AwaitGone(cm)
			s.Expect(s.Runs(cm)).To(HaveLen(1))
		})
	}
}
