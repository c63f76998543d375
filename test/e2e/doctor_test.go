package e2e

import (
	"encoding/json"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/doctor"
	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// findings are those of `interlock doctor`, whose exit code must go with them.
func (s *scenario) findings(flags ...string) []doctor.Finding {
	s.T.Helper()
	got := s.Admin.Interlock("doctor -o json", flags...)
	var list struct{ Items []doctor.Finding }
	s.Expect(json.NewDecoder(strings.NewReader(got.Output)).Decode(&list)).To(Succeed(), got.Output)
	failed, unwell := got.Code == 1, strings.Contains(got.Output, `"Problem"`) || strings.Contains(got.Output, `"Unknown"`)
	s.Expect(failed).To(Equal(unwell), got.Output)
	return list.Items
}

func found(check string, state doctor.State, message, cure string) OmegaMatcher {
	return ContainElement(And(HaveField("Check", check), HaveField("State", state),
		HaveField("Message", ContainSubstring(message)), HaveField("Cure", ContainSubstring(cure))))
}

func TestDoctorFindsEachFaultAndNamesItsCure(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true}, "--leader-elect")
	s.Hook("sign-off", ConfigMaps, Approval)
	// A probe can time out on a slow machine, and the API server learns of each fault a moment after the test.
	s.Eventually(s.findings).Should(And(HaveLen(8), HaveEach(HaveField("State", doctor.OK)), found("webhooks", doctor.OK, "reaches the operator", "")))
	s.Expect(s.Bob.Interlock("doctor").Code).To(Equal(4))

	s.AwaitNotReady(s.ApplyHook("early", Widgets, Approval), "NoSuchKind")
	run := s.Hold(s.Guarded("data"))
	s.Workload("Deployment", "web", 0)
	s.Expect(s.Alice.Interlock("pause deploy/web")).To(ExitZero())
	s.Grant("", `{apiGroups: [""], resources: [secrets], verbs: [get]}`, OperatorName)
	s.Eventually(s.findings).WithArguments("--older-than=0").Should(And(
		found("rules", doctor.Problem, "NoSuchKind", "install"),
		found("runs", doctor.Warning, "needs approval", "interlock runs "+run.Name),
		found("holds", doctor.Warning, "has held it", s.Expand("interlock resume deployment.apps/web -n $NS")),
		found("rights", doctor.Warning, "get secrets", "take that"),
	))

	s.operator.Kill()
	s.Expect(s.Admin.Kubectl("delete clusterrolebinding interlock-operator")).To(ExitZero())
	s.Expect(s.Admin.Kubectl("patch validatingwebhookconfiguration interlock --type json -p",
		`[{"op": "replace", "path": "/webhooks/0/clientConfig/caBundle", "value": "bm9uZQ=="}]`)).To(ExitZero())
	s.Eventually(s.findings).Should(And(
		found("operator", doctor.Problem, "no replica has renewed", "kubectl logs -n interlock-system"),
		found("rights", doctor.Problem, "may not watch customresourcedefinitions", "helm upgrade"),
		found("certificates", doctor.Problem, "unusable", "the operator renews it"),
		found("webhooks", doctor.Problem, "failed calling webhook", "interlock disarm"),
	))

	s.disarm()
	s.Expect(s.Admin.Interlock("doctor")).To(And(FailWith("disarmed by admin"), Mention("Cure: `interlock rearm`")))
}
