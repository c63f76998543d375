package integration

import (
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// Guarantee 2: one run for one request, however often it is made.

func TestRetriesOfARequestJoinOneRun(t *testing.T) {
	s := shared(t)
	backup, archive := s.Subscriber(Working), s.Subscriber(Working)
	s.Hook("backup", ConfigMaps, backup.Spec())
	s.Hook("archive", ConfigMaps, archive.Spec())
	data := s.Guarded("data")

	answers := make([]Answer, 10)
	var requests sync.WaitGroup
	for i := range answers {
		requests.Go(func() { answers[i] = s.Robot.DeleteOnce(data, "") })
	}
	requests.Wait()
	s.Expect(answers).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))

	deletion := s.Bob.Background("delete configmap data")
	backup.AwaitCalls(3)
	backup.Answer(Done)
	archive.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))

	runs := s.Runs(data)
	s.Expect(runs).To(HaveLen(1))
	s.Expect(runs[0].Spec.Requester).To(Equal(RobotName))
	s.Expect(append(backup.Calls(), archive.Calls()...)).To(HaveEach(HaveField("Run", runs[0].Name)))
}

func TestDryRunStartsNothing(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Done)
	hook := s.Hook("backup", ConfigMaps, backup.Spec())
	data, witness := s.Guarded("data"), s.Guarded("witness")

	s.Expect(s.Bob.Delete(data, "--dry-run=server")).To(And(ExitZero(), Mention("Warning"), Mention(hook.GetName())))

	// Whatever the dry run had started would have been called before this.
	s.Expect(s.Bob.Delete(witness)).To(ExitZero())
	s.Expect(backup.Calls()).To(HaveEach(HaveField("Object.GetName()", "witness")))
	s.Expect(s.Runs(data)).To(BeEmpty())
	s.Expect(s.Events(data)).To(BeEmpty())
	s.Expect(s.Fate(data)).To(Equal(Intact))
}

// Guarantee 3: a pass covers one change.

func TestPassDoesNotCoverARecreatedObject(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	first := s.Hold(data)
	s.Approve(data)
	s.Expect(s.Bob.Delete(data)).To(ExitZero())

	s.Expect(s.Hold(s.Guarded("data")).Name).NotTo(Equal(first.Name))
}

func TestADeletesPassDoesNotCoverNewContent(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", "target: {group: apps, kind: ReplicaSet, namespace: $NS}", Approval)
	web := s.Workload("ReplicaSet", "web", 0)
	first := s.Hold(web)
	s.Approve(web)

	s.Patch(web, "{spec: {minReadySeconds: 1}}")
	second := s.Hold(web)
	s.Expect(second.Name).NotTo(Equal(first.Name))

	s.Patch(web, "{spec: {minReadySeconds: 2}}")
	s.Expect(s.Hold(web).Name).NotTo(Equal(second.Name))
	s.Eventually(s.Runs).WithArguments(web).Should(HaveExactElements(Passed(), Cancelled(v1alpha1.CancelledSuperseded), Running()))
	s.Expect(s.Alice.Interlock("approve " + second.Name)).To(FailWith("cancelled"))

	s.Approve(web)
	s.Patch(web, "{metadata: {labels: {not: content}}, spec: {replicas: 1}}")
	s.Expect(s.Bob.Delete(web)).To(ExitZero())
}

func TestPassDoesNotCoverAHookAddedLater(t *testing.T) {
	s := shared(t)
	s.Hook("first", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)
	s.Approve(data)

	later := s.Hook("later", ConfigMaps, Approval)
	s.Expect(s.Hold(data)).To(Step(later, "Waiting"))
}

func TestPassDoesNotCoverARecreatedHook(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)
	s.Remove(hook)
	s.AwaitRun(data, Passed())

	s.Hook("sign-off", ConfigMaps, Approval)
	s.Expect(s.Hold(data)).To(Step(hook, "Waiting"))
}

// Guarantee 4: every hold that is not refused ends. Disarm is among the tests of uninstalling.

func TestTimeoutUnderIgnoreLetsGoWithAWarningAndAnEvent(t *testing.T) {
	s, clock := alone(t)
	hook := s.Hook("backup", ConfigMaps, s.Subscriber(Broken).Spec(), "failurePolicy: Ignore")
	data := s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	s.AwaitRun(data, Running(), Step(hook, "Waiting"))
	clock.step(10 * time.Minute)
	s.Eventually(deletion).Should(Receive(And(ExitZero(), Mention("Warning"), Mention("without hook "+hook.GetName()))))
	s.AwaitRun(data, Passed(), Step(hook, "TimeoutIgnored"))
	s.AwaitEvent(data, "Warning", "HookTimedOut", hook.GetName())
}

func TestTimeoutRefusesADeleteByDefaultAndNamesWhoDidNotAnswer(t *testing.T) {
	s, clock := alone(t)
	quick := s.Hook("quick", ConfigMaps, s.Subscriber(Done).Spec())
	silent := s.Hook("silent", ConfigMaps, s.Subscriber(Hang).Spec(), "order: 1")
	data := s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	s.AwaitRun(data, Running(), Step(silent, "Waiting"))
	clock.step(10 * time.Minute)
	s.Eventually(deletion).Should(Receive(BeRefused(silent.GetName() + ": did not finish within 10m")))
	s.AwaitRun(data, Refused(), Step(quick, "Done"), Step(silent, "TimedOut"), HaveField("Status.HeldBy", silent.GetName()))
	s.Expect(s.Fate(data)).To(Equal(Intact))
}

// This one takes the real time, to show that the operator wakes at a deadline by itself.
func TestUnansweredApprovalRefusesByDefault(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval, "timeout: 1s")
	data := s.Guarded("data")

	s.Expect(s.Bob.Delete(data)).NotTo(ExitZero())
	s.AwaitRun(data, Refused(), Step(hook, "TimedOut"))
	s.Expect(s.Bob.Delete(data)).To(BeRefused("did not finish"))
}

func TestSkipEndsAHold(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Hang)
	hook := s.Hook("backup", ConfigMaps, backup.Spec())
	data := s.Guarded("data")

	deletion := s.Bob.Background("delete configmap data")
	backup.AwaitCalls(1)
	s.Expect(s.Carol.Interlock("skip configmap/data")).To(And(FailWith("needs the verb skip"), Mention("interlock-skipper")))
	s.Expect(s.Alice.Interlock("skip configmap/data --reason", "restored elsewhere")).To(ExitZero())
	s.Eventually(deletion).Should(Receive(ExitZero()))
	run := s.AwaitRun(data, Passed(), Step(hook, "Skipped"))
	s.Expect(run.Spec.Decisions).To(ConsistOf(v1alpha1.Decision{Hook: hook.GetName(), Action: "Skip", User: "alice", Reason: "restored elsewhere"}))
}

func TestDeletingAHookEndsOnlyItsOwnHold(t *testing.T) {
	s := shared(t)
	first, second := s.Hook("first", ConfigMaps, Approval), s.Hook("second", ConfigMaps, Approval)
	owner := s.Unguarded("owner")
	data := s.Guarded("data", owner)
	s.Remove(owner)
	s.AwaitRun(data, Running())

	s.Expect(s.Admin.Delete(first)).To(ExitZero())
	s.AwaitRun(data, Running(), Step(first, "HookDeleted"))
	s.Expect(s.Bob.Delete(data)).To(BeHeld())

	s.Expect(s.Admin.Delete(second)).To(ExitZero())
	s.AwaitGone(data)
}

func TestDeletingAHookLiftsItsRefusal(t *testing.T) {
	s := shared(t)
	hook := s.Hook("veto", ConfigMaps, s.Subscriber(Reply(http.StatusPreconditionFailed, "no")).Spec())
	s.Hook("backup", ConfigMaps, s.Subscriber(Done).Spec())
	data := s.Guarded("data")
	s.Expect(s.Bob.Delete(data)).To(BeRefused("no"))
	lapses := s.Runs(data)[0].Status.ValidUntil.Time

	s.Remove(hook)
	s.Eventually(func() Result { return s.Bob.Delete(data) }).Should(ExitZero())
	runs := s.Runs(data)
	s.Expect(runs).To(HaveLen(2))
	s.Expect(runs[1].CreationTimestamp.Time).To(BeTemporally("<", lapses), "the refusal stood until it lapsed")
}

func TestRunEndsWhenItsObjectIsGone(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)

	s.Expect(s.Admin.Kubectl("label configmap data guarded-")).To(ExitZero())
	s.Expect(s.Admin.Delete(data)).To(ExitZero())
	s.Eventually(s.Runs).WithArguments(data).Should(ContainElement(Cancelled(v1alpha1.CancelledObjectGone)))
}

func TestAdmittedDeleteIsNotHeldAgainWhileFinalizersRun(t *testing.T) {
	s := shared(t)
	data := s.Guarded("data")
	s.Patch(data, "{metadata: {finalizers: [example.com/test]}}")
	s.Remove(data)
	s.Hook("sign-off", ConfigMaps, Approval)

	s.Expect(s.Bob.Delete(data)).To(ExitZero())
	s.Expect(s.Bob.Kubectl(`patch configmap data --type merge -p {"metadata":{"finalizers":null}}`)).To(ExitZero())
	s.Expect(s.Fate(data)).To(Equal(Gone))
	s.Expect(s.Runs(data)).To(BeEmpty())
}

func TestDenialStandsForValidFor(t *testing.T) {
	s, clock := alone(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Hold(data)

	s.Expect(s.Alice.Interlock("deny configmap/data --reason", "still in use")).To(ExitZero())
	run := s.AwaitRun(data, Refused(), Step(hook, "Denied"))
	s.Expect(run.Status.ValidUntil.Sub(run.Status.CompletedAt.Time)).To(BeNumerically("~", 30*time.Minute, time.Second))
	clock.step(29 * time.Minute)
	s.Expect(s.Admin.Delete(data)).To(BeRefused("denied by alice: still in use"))
	s.AwaitEvent(data, "Warning", "Refused", "still in use")

	s.Hook("sign-off", ConfigMaps, Approval, "validFor: 1s")
	s.Expect(s.Bob.Delete(data)).To(BeRefused("still in use"), "a run keeps the settings that it began with")

	clock.reset() // the command decides by the real time
	other := s.Guarded("other")
	s.Hold(other)
	s.Expect(s.Alice.Interlock("deny configmap/other")).To(ExitZero())
	run = s.AwaitRun(other, Refused())
	clock.set(run.Status.ValidUntil.Time)
	s.Expect(s.Hold(other).Name).NotTo(Equal(run.Name))
}

func TestObjectGetsEvents(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	run := s.Hold(data)
	s.AwaitEvent(data, "Normal", "Held", hook.GetName())
	s.Approve(data)
	s.AwaitEvent(data, "Normal", "Passed", "approved by alice")
	s.Expect(s.Bob.Kubectl("describe configmap data")).To(And(Mention("Held"), Mention("Passed"), Mention(run.Name)))
}
