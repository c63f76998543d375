package e2e

import (
	"net/http"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

// Guarantee 2: one run for one request, however often it is made.

func TestRetriesOfARequestJoinOneRun(t *testing.T) {
	s := shared(t)
	backup, archive := s.subscriber(working), s.subscriber(working)
	s.hook("backup", configMaps, backup.spec())
	s.hook("archive", configMaps, archive.spec())
	data := s.guarded("data")

	answers := make([]answer, 10)
	var requests sync.WaitGroup
	for i := range answers {
		requests.Go(func() { answers[i] = s.robot.deleteOnce(data, "") })
	}
	requests.Wait()
	s.Expect(answers).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))

	deletion := s.bob.background("delete configmap data")
	backup.awaitCalls(3)
	backup.answer(done)
	archive.answer(done)
	s.Eventually(deletion).Should(Receive(succeed()))

	runs := s.runs(data)
	s.Expect(runs).To(HaveLen(1))
	s.Expect(runs[0].Spec.Requester).To(Equal(robotName))
	s.Expect(append(backup.calls(), archive.calls()...)).To(HaveEach(HaveField("Run", runs[0].Name)))
}

func TestDryRunStartsNothing(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(done)
	hook := s.hook("backup", configMaps, backup.spec())
	data, witness := s.guarded("data"), s.guarded("witness")

	s.Expect(s.bob.delete(data, "--dry-run=server")).To(And(succeed(), mention("Warning"), mention(hook.GetName())))

	// Whatever the dry run had started would have been called before this.
	s.Expect(s.bob.delete(witness)).To(succeed())
	s.Expect(backup.calls()).To(HaveEach(HaveField("Object.GetName()", "witness")))
	s.Expect(s.runs(data)).To(BeEmpty())
	s.Expect(s.events(data)).To(BeEmpty())
	s.Expect(s.fate(data)).To(Equal(intact))
}

// Guarantee 3: a pass covers one change.

func TestPassDoesNotCoverARecreatedObject(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	first := s.hold(data)
	s.approve(data)
	s.Expect(s.bob.delete(data)).To(succeed())

	s.Expect(s.hold(s.guarded("data")).Name).NotTo(Equal(first.Name))
}

func TestADeletesPassDoesNotCoverNewContent(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", "target: {group: apps, kind: ReplicaSet, namespace: $NS}", approval)
	web := s.workload("ReplicaSet", "web", 0)
	first := s.hold(web)
	s.approve(web)

	s.patch(web, "{spec: {minReadySeconds: 1}}")
	second := s.hold(web)
	s.Expect(second.Name).NotTo(Equal(first.Name))

	s.patch(web, "{spec: {minReadySeconds: 2}}")
	s.Expect(s.hold(web).Name).NotTo(Equal(second.Name))
	s.Eventually(s.runs).WithArguments(web).Should(HaveExactElements(passed(), cancelled(v1alpha1.CancelledSuperseded), running()))
	s.Expect(s.alice.interlock("approve " + second.Name)).To(failWith("cancelled"))

	s.approve(web)
	s.patch(web, "{metadata: {labels: {not: content}}, spec: {replicas: 1}}")
	s.Expect(s.bob.delete(web)).To(succeed())
}

func TestPassDoesNotCoverAHookAddedLater(t *testing.T) {
	s := shared(t)
	s.hook("first", configMaps, approval)
	data := s.guarded("data")
	s.hold(data)
	s.approve(data)

	later := s.hook("later", configMaps, approval)
	s.Expect(s.hold(data)).To(step(later, "Waiting"))
}

func TestPassDoesNotCoverARecreatedHook(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.hold(data)
	s.remove(hook)
	s.awaitRun(data, passed())

	s.hook("sign-off", configMaps, approval)
	s.Expect(s.hold(data)).To(step(hook, "Waiting"))
}

// Guarantee 4: every hold that is not refused ends. Disarm is among the tests of uninstalling.

func TestTimeoutUnderIgnoreLetsGoWithAWarningAndAnEvent(t *testing.T) {
	s := shared(t)
	hook := s.hook("backup", configMaps, s.subscriber(broken).spec(), "timeout: 2s", "failurePolicy: Ignore")
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).To(And(succeed(), mention("Warning"), mention("without hook "+hook.GetName())))
	s.awaitRun(data, passed(), step(hook, "TimeoutIgnored"))
	s.awaitEvent(data, "Warning", "HookTimedOut", hook.GetName())
}

func TestTimeoutRefusesADeleteByDefaultAndNamesWhoWasSilent(t *testing.T) {
	s := shared(t)
	quick := s.hook("quick", configMaps, s.subscriber(done).spec())
	silent := s.hook("silent", configMaps, s.subscriber(hang).spec(), "timeout: 2s", "order: 1")
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).To(beRefused(silent.GetName() + ": did not finish within 2s"))
	s.awaitRun(data, refused(), step(quick, "Done"), step(silent, "TimedOut"), HaveField("Status.HeldBy", silent.GetName()))
	s.Expect(s.fate(data)).To(Equal(intact))
}

func TestUnansweredApprovalRefusesByDefault(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval, "timeout: 1s")
	data := s.guarded("data")

	s.Expect(s.bob.delete(data)).NotTo(succeed())
	s.awaitRun(data, refused(), step(hook, "TimedOut"))
	s.Expect(s.bob.delete(data)).To(beRefused("did not finish"))
}

func TestSkipEndsAHold(t *testing.T) {
	s := shared(t)
	backup := s.subscriber(hang)
	hook := s.hook("backup", configMaps, backup.spec())
	data := s.guarded("data")

	deletion := s.bob.background("delete configmap data")
	backup.awaitCalls(1)
	s.Expect(s.carol.interlock("skip configmap/data")).To(And(failWith("needs the verb skip"), mention("interlock-skipper")))
	s.Expect(s.alice.interlock("skip configmap/data --reason", "restored elsewhere")).To(succeed())
	s.Eventually(deletion).Should(Receive(succeed()))
	run := s.awaitRun(data, passed(), step(hook, "Skipped"))
	s.Expect(run.Spec.Decisions).To(ConsistOf(v1alpha1.Decision{Hook: hook.GetName(), Action: "Skip", User: "alice", Reason: "restored elsewhere"}))
}

func TestDeletingAHookEndsOnlyItsOwnHold(t *testing.T) {
	s := shared(t)
	first, second := s.hook("first", configMaps, approval), s.hook("second", configMaps, approval)
	owner := s.unguarded("owner")
	data := s.guarded("data", owner)
	s.remove(owner)
	s.awaitRun(data, running())

	s.Expect(s.admin.delete(first)).To(succeed())
	s.awaitRun(data, running(), step(first, "HookDeleted"))
	s.Expect(s.bob.delete(data)).To(beHeld())

	s.Expect(s.admin.delete(second)).To(succeed())
	s.awaitGone(data)
}

func TestDeletingAHookLiftsItsRefusal(t *testing.T) {
	s := shared(t)
	hook := s.hook("veto", configMaps, s.subscriber(reply(http.StatusPreconditionFailed, "no")).spec())
	s.hook("backup", configMaps, s.subscriber(done).spec())
	data := s.guarded("data")
	s.Expect(s.bob.delete(data)).To(beRefused("no"))
	lapses := s.runs(data)[0].Status.ValidUntil.Time

	s.remove(hook)
	s.Eventually(func() result { return s.bob.delete(data) }).Should(succeed())
	runs := s.runs(data)
	s.Expect(runs).To(HaveLen(2))
	s.Expect(runs[1].CreationTimestamp.Time).To(BeTemporally("<", lapses), "the refusal stood until it lapsed")
}

func TestRunEndsWhenItsObjectIsGone(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.hold(data)

	s.Expect(s.admin.kubectl("label configmap data guarded-")).To(succeed())
	s.Expect(s.admin.delete(data)).To(succeed())
	s.Eventually(s.runs).WithArguments(data).Should(ContainElement(cancelled(v1alpha1.CancelledObjectGone)))
}

func TestAdmittedDeleteIsNotHeldAgainWhileFinalizersRun(t *testing.T) {
	s := shared(t)
	data := s.guarded("data")
	s.patch(data, "{metadata: {finalizers: [example.com/test]}}")
	s.remove(data)
	s.hook("sign-off", configMaps, approval)

	s.Expect(s.bob.delete(data)).To(succeed())
	s.Expect(s.bob.kubectl(`patch configmap data --type merge -p {"metadata":{"finalizers":null}}`)).To(succeed())
	s.Expect(s.fate(data)).To(Equal(gone))
	s.Expect(s.runs(data)).To(BeEmpty())
}

func TestDenialStandsForValidFor(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.hold(data)

	s.Expect(s.alice.interlock("deny configmap/data --reason", "still in use")).To(succeed())
	run := s.awaitRun(data, refused(), step(hook, "Denied"))
	s.Expect(run.Status.ValidUntil.Sub(run.Status.CompletedAt.Time)).To(BeNumerically("~", 30*time.Minute, time.Second))
	s.Expect(s.admin.delete(data)).To(beRefused("denied by alice: still in use"))
	s.awaitEvent(data, "Warning", "Refused", "still in use")

	s.hook("sign-off", configMaps, approval, "validFor: 1s")
	s.Expect(s.bob.delete(data)).To(beRefused("still in use"), "a run keeps the settings that it began with")

	other := s.guarded("other")
	s.hold(other)
	s.Expect(s.alice.interlock("deny configmap/other")).To(succeed())
	run = s.awaitRun(other, refused())
	s.awaitTime(run.Status.ValidUntil.Time)
	s.Expect(s.hold(other).Name).NotTo(Equal(run.Name))
}

func TestObjectGetsEvents(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")

	run := s.hold(data)
	s.awaitEvent(data, "Normal", "Held", hook.GetName())
	s.approve(data)
	s.awaitEvent(data, "Normal", "Passed", "approved by alice")
	s.Expect(s.bob.kubectl("describe configmap data")).To(And(mention("Held"), mention("Passed"), mention(run.Name)))
}
