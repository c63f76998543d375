package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// What a pass stands for is still true when it is used.

func TestABackupThatHasLapsedRunsAgainAndTheApprovalStands(t *testing.T) {
	s, clock := alone(t)
	backup := s.Subscriber(Done)
	first := s.Hook("backup", ConfigMaps, backup.Spec())
	second := s.Hook("sign-off", ConfigMaps, Approval, "order: 1")
	data := s.Guarded("data")
	clock.step(-time.Hour) // so that the step ends at the real time, by which the command judges the backup
	s.Hold(data)
	s.AwaitRun(data, Step(first, "Done"))
	clock.step(time.Hour)

	s.Expect(s.Alice.Interlock("approve configmap/data")).To(And(ExitZero(), Mention("have run again: "+first.GetName())))
	approved := s.AwaitRun(data, Passed())
	backup.Answer(Working)
	s.Expect(s.Robot.Delete(data)).To(BeHeld())
	s.AwaitRun(data, Running(), Step(first, "Waiting"), Step(second, "Approved"))

	backup.Answer(Done)
	s.AwaitDeleted(s.Bob, data)
	s.Expect(backup.Calls()).To(ContainElement(HaveField("Run", Not(Equal(approved.Name)))))
}

func TestAPassThatLapsesWhileTheCallIsOpenIsNotUsed(t *testing.T) {
	s, clock := alone(t)
	backup, slow := s.Subscriber(Done), s.Subscriber(Working)
	s.Hook("backup", ConfigMaps, backup.Spec(), "validFor: 2s")
	s.Hook("slow", ConfigMaps, slow.Spec(), "order: 1")
	s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	slow.AwaitCalls(1)
	clock.step(3 * time.Second) // less than the 8 s for which the call is kept open
	slow.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))
	s.Expect(len(backup.Calls())).To(BeNumerically(">=", 2))
}

func TestUntilMustHoldAtTheWrite(t *testing.T) {
	s := shared(t)
	s.Hook("idle", ConfigMaps, `until: "object.data.sessions == '0' && now.getHours('Europe/Berlin') < 24"`)
	cm := s.Guarded("data")
	s.Patch(cm, `{data: {sessions: "0"}}`)
	s.Ask(cm)
	s.AwaitRun(cm, Passed(), HaveField("Spec.Hooks", ConsistOf(HaveField("FailurePolicy", v1alpha1.FailurePolicyFail))))

	s.Patch(cm, `{data: {sessions: "3"}}`)
	s.Expect(s.Robot.Delete(cm)).To(BeHeld())
	s.Patch(cm, `{data: {sessions: "0"}}`)
	s.AwaitDeleted(s.Robot, cm)

	typo := s.ApplyHook("typo", ConfigMaps, `until: "now.getHours('Europe/Berln') < 5"`)
	s.Expect(s.AwaitNotReady(typo, "InvalidExpression")).To(ContainSubstring("Europe/Berln"))
}
