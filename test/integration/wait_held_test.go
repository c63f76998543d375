package integration

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) manifestFile(content string) string {
	s.T.Helper()
	path := filepath.Join(s.T.TempDir(), "new.yaml")
	s.Expect(os.WriteFile(path, []byte(s.Expand(content)), 0o600)).To(Succeed())
	return path
}

func TestWaitKnowsThatAManifestIsHeld(t *testing.T) {
	s := shared(t)
	cm := s.Guarded("data")
	s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], "+Approval)
	file := func(value string) string {
		return s.manifestFile(`{apiVersion: v1, kind: ConfigMap, metadata: {name: data}, data: {a: ` + value + `}}`)
	}
	first, second := file("one"), file("two")
	s.Expect(s.Bob.Kubectl("apply -f " + first)).To(FailWith("is held"))
	run := s.AwaitRun(cm, Running())
	s.Expect(s.Admin.Interlock("wait --timeout 0 -f " + first)).To(FailWith("is held by hook " + run.Status.HeldBy + " in run " + run.Name))
	s.Expect(s.Admin.Interlock("wait --timeout 0 hookrun/" + run.Name)).To(FailWith("Progressing"))
	s.Expect(s.Runs(cm)).To(HaveLen(1), "a wait asks for nothing")

	s.Approve(cm)
	s.Expect(s.Admin.Interlock("wait hookrun/" + run.Name)).To(ExitZero())
	s.Expect(s.Admin.Interlock("wait --timeout 0 -f " + first)).To(FailWith("has passed, so apply it again"))
	s.Eventually(func() Result { return s.Bob.Kubectl("apply -f " + first) }).Should(ExitZero())
	s.Expect(s.Admin.Interlock("wait -f " + first)).To(ExitZero())

	s.Expect(s.Bob.Kubectl("apply -f " + second)).To(FailWith("is held"))
	run = s.AwaitRun(cm, Running())
	s.Expect(s.Alice.Interlock("deny --reason frozen " + run.Name)).To(ExitZero())
	s.Expect(s.Admin.Interlock("wait -f " + second)).To(And(FailWith("has failed"), Mention("frozen")))
	s.Expect(s.Admin.Interlock("wait hookrun/" + run.Name)).To(And(FailWith("has failed"), Mention("frozen")))
	s.Expect(s.Admin.Interlock("wait --timeout 0 -f "+file("three"))).To(FailWith("not done"), "another change is not refused")
}

func TestWaitFailsOnADenialOfAStoredChange(t *testing.T) {
	s := shared(t)
	s.AllowPatching("apps", "deployments")
	web := s.Workload("Deployment", "web", 0)
	hook := s.StoredHook("review", "BeforeUpdate", StoredDeployments, ByReconcile, Approval)
	s.Expect(s.Admin.Interlock("wait hook/" + hook.GetName())).To(ExitZero())
	s.Expect(s.Bob.Kubectl("set image deployment/web c=two")).To(ExitZero())
	run := s.AwaitRun(web, Running())
	s.Expect(s.Alice.Interlock("deny --reason frozen " + run.Name)).To(ExitZero())
	s.Expect(s.Admin.Interlock("wait deployment/web")).To(And(FailWith("has failed"), Mention("frozen")))
}
