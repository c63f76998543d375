package integration

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) letWaive(user string) {
	s.T.Helper()
	s.Bind("interlock-waiver", user)
	s.Eventually(s.Allowed).WithArguments(user, authorizationv1.ResourceAttributes{Namespace: s.NS, Group: "interlock.dev", Resource: "waivers", Verb: "create"}).Should(BeTrue())
}

func TestAWaiverPassesOneHookInOneNamespaceUntilItEnds(t *testing.T) {
	s, clock := alone(t)
	other, inbox := newScenario(t), s.Inbox("interlock-system", "chat")
	const anywhere = "target: {kind: ConfigMap, selector: {matchLabels: {guard: $NS}}}"
	guarded := func(in *scenario, name string) Object {
		return in.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: ` + name + `, namespace: $NS, labels: {guard: ` + s.NS + `}}}`)
	}
	s.Hook("freeze", anywhere, closedNow(), "notify: [{slack: {secretRef: {name: $NS-chat}}}]")
	waiting, late := guarded(s, "waiting"), guarded(s, "late")
	for _, o := range []Object{waiting, late} {
		s.Expect(s.Robot.Delete(o)).To(BeHeld())
	}
	s.letWaive("alice")
	s.Expect(s.Alice.Interlock("waive $NS-freeze --for 10m --reason incident-7")).To(ExitZero())
	s.AwaitRun(waiting, Passed(), Saying("waived by alice"))
	s.AwaitRun(late, Passed())
	s.Expect(s.Robot.Delete(waiting)).To(ExitZero())
	s.Expect(s.Robot.Delete(guarded(s, "new"))).To(And(ExitZero(), Mention("incident-7")), "a controller passes at its first try")
	s.Expect(other.Bob.Delete(guarded(other, "elsewhere"))).To(BeRefused("the window is closed"))
	s.Expect(s.Bob.Kubectl("label cm/late guard-")).To(BeRefused("needs the verb bypass"))
	s.Eventually(inbox.Text).Should(And(ContainSubstring("Bypassed: granting Waiver"), ContainSubstring("Bypassed: deleting ConfigMap "+s.NS+"/new")))
	s.Eventually(func() string { return s.Alice.Interlock("history").Output }).Should(And(
		MatchRegexp(`granting Waiver \S+ +alice +Waive \s*\S+-freeze +alice +Bypassed +yes, by alice .* incident-7`),
		MatchRegexp(`deleting ConfigMap \S+/new .* Waive .* alice +Passed +yes, by `+RobotName)))

	clock.step(10 * time.Minute)
	s.Expect(s.Robot.Delete(late)).To(BeHeld(), "the pass has not lapsed, but its Waiver has")
	s.Expect(s.Alice.Interlock("waive $NS-freeze --for 1h --to bob --reason again")).To(ExitZero())
	s.AwaitDeleted(s.Bob, late)
	last := guarded(s, "last")
	s.Expect(s.Alice.Delete(last)).To(BeRefused("the window is closed"))
	s.Expect(s.Alice.Kubectl("delete waivers --all")).To(ExitZero())
	s.Expect(s.Bob.Delete(last)).To(BeRefused("the window is closed"))
}

func TestAWaiverOfAnApprovalPassesNothingForItsAuthor(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, twoApprovers)
	own, denied, owner := s.Guarded("own"), s.Guarded("denied"), s.Unguarded("owner")
	child := s.Guarded("child", owner)
	s.Hold(denied)
	s.Expect(s.Carol.Interlock("deny cm/denied")).To(ExitZero())
	s.letWaive("alice")
	s.Expect(s.Alice.Interlock("waive $NS-sign-off --for 1h --to alice --reason why")).To(FailWith("cannot waive an approval for yourself"))
	s.Expect(s.Alice.Interlock("waive $NS-sign-off --for 1h --reason why")).To(And(ExitZero(), Mention("passes none of your own requests")))
	s.AwaitDeleted(s.Bob, denied)

	s.Expect(s.Alice.Delete(own)).To(BeHeld())
	s.Expect(s.Alice.Delete(owner)).To(ExitZero())
	s.AwaitRun(child, Running(), Saying("3 people"))
	s.Expect(s.Bob.Delete(own)).To(ExitZero(), "the run that alice began does not hold bob")
}

func TestAWaiverTakesTheVerbBypassAndAPerson(t *testing.T) {
	s := team(t)
	s.Hook("freeze", ConfigMaps, closedNow())
	s.LocalHook("own", "target: {kind: ConfigMap, name: local}", closedNow())
	s.letWaive(RobotName)
	s.Expect(s.Bob.Interlock("waive $NS-freeze --for 1h --reason why")).To(FailWith("bob needs the verb bypass on hooks.interlock.dev/" + s.NS + "-freeze"))
	s.Expect(s.Robot.Interlock("waive $NS-freeze --for 1h --reason why")).To(FailWith("a controller cannot"))
	s.Expect(s.Admin.Interlock("waive $NS-frieze --for 1h --reason why")).To(FailWith("there is no Hook"))
	s.Expect(s.Admin.Interlock("waive $NS-freeze --for 1h --reason why --dry-run")).To(ExitZero())
	const manifest = `{apiVersion: interlock.dev/v1alpha1, kind: Waiver, metadata: {name: w}, status: {grantedBy: carol}, spec: {hook: own, local: true, reason: why, duration: `
	s.Expect(s.Bob.KubectlWithInput(manifest+"25h}}", "create -f -")).To(FailWith("from 1s to 24h"))
	s.Expect(s.RequestRuns()).To(BeEmpty())

	local := s.Unguarded("local")
	s.Expect(s.Bob.Delete(local)).To(BeRefused("hook own: the window is closed"))
	s.Expect(s.Bob.KubectlWithInput(manifest+"1h}}", "create -o jsonpath={.status.grantedBy} -f -")).To(HaveField("Output", "bob"))
	s.Expect(s.Bob.KubectlWithInput(manifest+"2h}}", "create -f -")).To(FailWith("already exists"))
	s.Expect(s.Admin.Kubectl(`patch waiver w --type merge -p {"spec":{"local":false}}`)).To(FailWith("cannot be changed"))
	s.AwaitDeleted(s.Bob, local)
	s.Expect(s.Bob.Delete(s.Guarded("data"))).To(BeRefused("the window is closed"))

	s.Expect(s.Admin.Kubectl(`patch waiver w --type merge -p {"status":{"expiresAt":"2099-01-01T00:00:00Z"}}`)).To(ExitZero())
	s.Expect(s.Bob.Delete(s.Unguarded("local"))).To(BeRefused("the window is closed"), "a Waiver that was lengthened is void")
}
