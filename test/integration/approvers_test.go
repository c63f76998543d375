package integration

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

const twoApprovers = "approval: {approvers: 2}"

func TestTwoApproversAreTwoPeopleBesidesTheRequester(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", ConfigMaps, twoApprovers, "requireReason: true")
	data, denied := s.Guarded("data"), s.Guarded("denied")
	run := s.Hold(data)
	s.Expect(s.Alice.Interlock("approve cm/data")).To(FailWith("sets requireReason"))
	s.Expect(s.Alice.Interlock("deny cm/data --reason", " ")).To(FailWith("sets requireReason"))
	s.Expect(s.Alice.Interlock("approve cm/data --reason first")).To(And(ExitZero(), Mention("has that of alice")))
	s.Expect(s.Alice.Interlock("skip cm/data --reason again")).To(FailWith("needs another person"))
	s.Expect(s.Carol.Interlock("skip cm/data --reason second")).To(FailWith("needs the verb skip"))
	s.Expect(s.Bob.Delete(data)).To(BeHeld())
	s.Expect(s.Carol.Interlock("approve cm/data --reason ça")).To(ExitZero())
	s.AwaitRun(data, Passed(), Step(hook, "Approved"))
	s.Eventually(func() string { return s.Bob.Interlock("runs " + run.Name).Output }).Should(MatchRegexp(`Approve .* carol +\d{4}-\S+Z +ça`))
	s.Expect(s.Alice.Delete(data)).To(BeHeld(), "an approver who repeats the request leaves it one approval")

	s.Hold(denied)
	s.Expect(s.Alice.Interlock("approve cm/denied --reason yes")).To(ExitZero())
	s.Expect(s.Carol.Interlock("deny cm/denied --reason no")).To(ExitZero())
	s.Eventually(s.Bob.Delete).WithArguments(denied).Should(BeRefused("denied by carol: no"))
}

func TestAHiddenRequesterTakesOneApproverMore(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, twoApprovers)
	owner := s.Unguarded("owner")
	data := s.Guarded("data", owner)
	s.Remove(owner)
	s.AwaitRun(data, Running(), Saying("needs approval from 3 people, since Kubernetes does not say who asked"))
}

func TestApproveGivesAllTheApprovalsThatTheUserMay(t *testing.T) {
	s := shared(t)
	first, second, other := s.Hook("first", ConfigMaps, Approval), s.Hook("second", ConfigMaps, Approval, "order: 1"), s.Hook("other", ConfigMaps, Approval)
	s.Grant(s.NS, `{apiGroups: [interlock.dev], resources: [localruns], verbs: [get, list, patch]}`, "dave")
	s.Grant(s.NS, `{apiGroups: [interlock.dev], resources: [hooks], resourceNames: [$NS-first, $NS-second], verbs: [approve]}`, "dave")
	data := s.Guarded("data")
	s.AwaitLocalRun(s.Hold(data), Running())
	s.Expect(s.As("dave").Interlock("approve cm/data")).To(And(ExitZero(), Mention("needs the verb approve on hooks.interlock.dev/"+other.GetName())))
	s.AwaitRun(data, Running(), Step(first, "Approved"), Step(second, "Approved"), Step(other, "Waiting"))
	s.Expect(s.As("dave").Interlock("approve cm/data")).To(FailWith("needs the verb approve"))
}

func TestApproveRefusesAnObjectWhoseRunWasReplaced(t *testing.T) {
	s := shared(t)
	data := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	held := s.Bob.Kubectl(`patch cm/data -p {"data":{"key":"harmless"}}`)
	s.Expect(held).To(BeHeld())
	s.Expect(strings.Count(held.Output, "needs approval")).To(Equal(1), held.Output)
	s.Expect(s.Alice.Interlock("runs cm/data")).To(Mention("-  key: value\n  +  key: harmless\n"))
	s.Expect(s.Bob.Kubectl(`patch cm/data -p {"data":{"key":"harmful"}}`)).To(BeHeld())
	run := s.AwaitRun(data, Running(), StoredSequence(2))
	s.AwaitLocalRun(run, Running())
	s.Expect(s.Alice.Interlock("approve cm/data")).To(And(FailWith("it has replaced run "+s.Runs(data)[0].Name), Mention("interlock runs "+run.Name)))
	s.Expect(s.Alice.Interlock("approve " + run.Name)).To(ExitZero())
}

func TestTheDiffOfASecretShowsOnlyItsKeys(t *testing.T) {
	s := shared(t)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: db, namespace: $NS}, data: {same: b2xk, changed: b2xk, removed: b2xk}}`)
	s.RequestHook("", "Secret", "events: [BeforeUpdate], "+Approval)
	s.Expect(s.Bob.Kubectl(`patch secret/db -p {"data":{"changed":"bmV3","added":"bmV3","removed":null}}`)).To(BeHeld())
	s.Expect(s.Alice.Interlock("runs secret/db")).To(And(
		Mention("+  added: (hidden)"), Mention("+  changed: (hidden, changed)"), Mention("-  removed: (hidden)"), Mention("   same: (hidden)")))
	s.Expect(s.Admin.Interlock("runs secret/db -o yaml")).NotTo(Or(Mention("b2xk"), Mention("bmV3")))
}

func TestAPersonWhoWaitsCanFindOutWhy(t *testing.T) {
	s := shared(t)
	backup := s.Subscriber(Reply(202, "copied 3 of 7 files"))
	s.Hook("backup", ConfigMaps, backup.Spec())
	s.Guarded("data")
	deletion := s.Bob.Background("delete cm/data")
	s.Eventually(s.Bob.Interlock).WithArguments("runs --mine").Should(Mention("copied 3 of 7 files"))
	s.Expect(s.Alice.Interlock("runs --mine")).To(Mention("Nothing is held for alice"))
	backup.Answer(Done)
	s.Eventually(deletion).Should(Receive(ExitZero()))
}
