package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestAnApproverNeedsOneRoleBindingAndSeesNoOtherNamespace(t *testing.T) {
	s := shared(t)
	other := newScenario(t)
	other.Hook("sign-off", ConfigMaps, Approval)
	s.Hook("sign-off", ConfigMaps, Approval, "message: Ask the platform team")
	theirs, data := other.Hold(other.Guarded("payroll")), s.Guarded("data")
	dave := s.As("dave")
	s.Bind("interlock-approver", "dave")

	held := s.Bob.Delete(data)
	s.Expect(held).To(And(BeHeld(), Mention("Ask the platform team."), Mention(" -n "+s.NS+"`")))
	run := s.AwaitRun(data, Running())
	s.Eventually(dave.Interlock).WithArguments("runs").Should(And(ExitZero(), Mention(run.Name), Not(Mention(theirs.Name))))
	for _, command := range []string{"runs -A", "runs -n " + other.NS, "runs " + theirs.Name, "approve " + theirs.Name + " -n " + other.NS} {
		s.Expect(dave.Interlock(command)).To(And(Not(ExitZero()), Not(Mention("/payroll"))), command)
	}
	s.Expect(dave.Kubectl("get hookruns")).To(FailWith("Forbidden"))
	s.Expect(s.Bob.Kubectl("get hookruns")).To(FailWith("Forbidden"), "interlock-user")

	s.Expect(dave.Interlock("approve " + run.Name)).To(And(ExitZero(), Mention("may go on")))
	s.AwaitRun(data, Passed(), Saying("approved by dave"))
	s.AwaitDeleted(s.Bob, data)
}

func TestEditReadsLocalRunsAndDecidesNothing(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	run, erin := s.Hold(s.Guarded("data")), s.As("erin")
	s.Bind("edit", "erin")
	s.Eventually(erin.Interlock).WithArguments("runs cm/data").Should(And(ExitZero(), Mention(run.Name)))
	s.Expect(erin.Interlock("approve cm/data")).To(FailWith("interlock-approver"))
	s.Expect(erin.WriteLocalHook("mine", "target: {kind: ConfigMap}", Approval)).To(FailWith("Forbidden"))
}

func TestDecisionsOnTheHookRunAndTheLocalRunBothCount(t *testing.T) {
	s := shared(t)
	first, second := s.Hook("first", ConfigMaps, Approval), s.Hook("second", ConfigMaps, Approval)
	data := s.Guarded("data")
	run := s.Hold(data)
	s.Expect(s.Admin.Decide(run, first, "Approve")).To(ExitZero())
	s.AwaitLocalRun(run, Step(first, "Approved"))
	s.Expect(s.Carol.SetDecisions(run, Decision(first, "Approve", "admin")+","+Decision(second, "Approve", "carol"))).To(ExitZero())
	s.Expect(s.AwaitRun(data, Passed()).Spec.Decisions).To(HaveExactElements(HaveField("User", "admin"), HaveField("User", "carol")))
	s.AwaitLocalRun(run, Passed(), HaveField("Spec.Decisions", HaveLen(2)))
}

func TestALocalRunCannotBeForgedOrEditedAndComesBack(t *testing.T) {
	s := shared(t)
	s.Grant(s.NS, `{apiGroups: [interlock.dev], resources: [localruns], verbs: ["*"]}`, "bob")
	hook, data := s.Hook("sign-off", ConfigMaps, Approval), s.Guarded("data")
	run := s.Hold(data)
	local := s.AwaitLocalRun(run, Running())

	s.Expect(s.Bob.KubectlWithInput(`{"apiVersion": "interlock.dev/v1alpha1", "kind": "LocalRun", "metadata": {"name": "forged"},
		"spec": {"event": "BeforeDelete", "object": {"apiVersion": "v1", "kind": "ConfigMap"}}, "status": {"phase": "Passed"}}`, "create -f -")).To(FailWith("only the operator creates LocalRuns"))
	for patch, refusal := range map[string]string{
		`{"status":{"phase":"Passed"}}`:                                       "a LocalRun is frozen",
		`{"spec":{"requester":"nobody"}}`:                                     "a LocalRun is frozen",
		`{"spec":{"hookNamespace":"$NS"}}`:                                    "a LocalRun is frozen",
		`{"metadata":{"finalizers":["example.com/keep"]}}`:                    "a LocalRun is frozen",
		`{"spec":{"decisions":[` + Decision(hook, "Approve", "alice") + `]}}`: "must be your own user name",
		`{"spec":{"decisions":[` + Decision(hook, "Approve", "bob") + `]}}`:   "needs the verb approve",
	} {
		for _, manager := range []string{"kubectl", "interlock-localruns"} {
			s.Expect(s.Bob.Kubectl("patch localrun "+run.Name+" --type merge --field-manager "+manager+" -p", patch)).To(FailWith(refusal), patch)
		}
	}

	s.Expect(s.Bob.Kubectl("delete --wait=false localrun " + run.Name)).To(ExitZero())
	s.AwaitLocalRun(run, Running(), Not(HaveField("UID", local.UID)))
	s.Expect(s.Bob.Delete(data)).To(BeHeld())
}
