package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

func TestAfterReadyRunsOnceForEachContent(t *testing.T) {
	s := shared(t)
	controller, inventory := s.RunFleets(), s.Subscriber(Done)
	hook := s.StoredHook("inventory", "AfterReady", Fleets, inventory.Spec())
	fleet := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Fleet, spec: {size: 3, image: broken},
		metadata: {name: web, namespace: $NS, annotations: {interlock.dev/ready-cel: "true"}}}`)
	controller.AwaitActs(fleet, "broken*3")
	mark := func() string { return s.AnnotationsOf(fleet)["interlock.dev/after-ready-fleet"] }
	announce := func(change string) {
		before := mark()
		s.Patch(fleet, change)
		s.Eventually(mark).ShouldNot(Equal(before))
	}

	announce("{spec: {image: a}}")
	s.Expect(s.Bob.Interlock("pause fleets.$NS.example.com/web")).To(ExitZero())
	s.Expect(s.Bob.Interlock("resume fleets.$NS.example.com/web")).To(ExitZero())
	announce("{spec: {image: b}}")
	s.Remove(s.AwaitRun(fleet, Passed(), StoredSequence(2)))
	s.Expect(s.Bob.Interlock("wait fleets.$NS.example.com/web")).To(ExitZero())
	announce("{spec: {size: 4}}")

	var images []any
	for _, c := range inventory.Calls() {
		images = append(images, StoredField(c.Object, "status.image"))
	}
	s.Expect(images).To(HaveExactElements("a", "b", "b"))
	s.Remove(hook)
	s.Eventually(mark).Should(BeEmpty())
}

func TestAuditOfStoredEventsHoldsAndCallsNothing(t *testing.T) {
	s := shared(t)
	controller, silent := s.RunFleets(), s.Subscriber(Done)
	hook := s.StoredHook("trial", "BeforeCreate, AfterReady, Finalize", Fleets, ByReconcile, "mode: Audit", silent.Spec())
	fleet := s.Fleet("web")
	s.Expect(fleet.GetFinalizers()).To(BeEmpty())
	controller.AwaitActs(fleet, "a*3")
	s.AwaitStoredRun(fleet, v1alpha1.AfterReady, Passed(), Step(hook, "Audited"))
	s.Expect(s.Bob.Delete(fleet)).To(ExitZero())
	s.Expect(s.Fate(fleet)).To(Equal(Gone))
	s.AwaitStoredRun(fleet, v1alpha1.Finalize, Passed(), Step(hook, "Audited"))
	s.Expect(silent.Calls()).To(BeEmpty())
}
