package e2e

import (
	"os"
	"path/filepath"
	"testing"

	. "github.com/onsi/gomega"
)

func (s *stage) manifestFile(content string) string {
	s.t.Helper()
	path := filepath.Join(s.t.TempDir(), "new.yaml")
	s.Expect(os.WriteFile(path, []byte(s.expand(content)), 0o600)).To(Succeed())
	return path
}

func TestWaitKnowsThatAManifestIsHeld(t *testing.T) {
	s := shared(t)
	cm := s.guarded("data")
	s.requestHook("", "ConfigMap", "events: [BeforeUpdate], "+approval)
	file := func(value string) string {
		return s.manifestFile(`{apiVersion: v1, kind: ConfigMap, metadata: {name: data}, data: {a: ` + value + `}}`)
	}
	first, second := file("one"), file("two")
	s.Expect(s.bob.kubectl("apply -f " + first)).To(failWith("is held"))
	run := s.awaitRun(cm, running())
	s.Expect(s.admin.interlock("wait --timeout 0 -f " + first)).To(failWith("is held by hook " + run.Status.HeldBy + " in run " + run.Name))
	s.Expect(s.admin.interlock("wait --timeout 0 hookrun/" + run.Name)).To(failWith("Progressing"))
	s.Expect(s.runs(cm)).To(HaveLen(1), "a wait asks for nothing")

	s.approve(cm)
	s.Expect(s.admin.interlock("wait hookrun/" + run.Name)).To(succeed())
	s.Expect(s.admin.interlock("wait --timeout 0 -f " + first)).To(failWith("has passed, so apply it again"))
	s.Eventually(func() result { return s.bob.kubectl("apply -f " + first) }).Should(succeed())
	s.Expect(s.admin.interlock("wait -f " + first)).To(succeed())

	s.Expect(s.bob.kubectl("apply -f " + second)).To(failWith("is held"))
	run = s.awaitRun(cm, running())
	s.Expect(s.alice.interlock("deny --reason frozen " + run.Name)).To(succeed())
	s.Expect(s.admin.interlock("wait -f " + second)).To(And(failWith("has failed"), mention("frozen")))
	s.Expect(s.admin.interlock("wait hookrun/" + run.Name)).To(And(failWith("has failed"), mention("frozen")))
	s.Expect(s.admin.interlock("wait --timeout 0 -f "+file("three"))).To(failWith("not done"), "another change is not refused")
}

func TestWaitFailsOnADenialOfAStoredChange(t *testing.T) {
	s := shared(t)
	s.allowKeeping("apps", "deployments")
	web := s.workload("Deployment", "web", 0)
	hook := s.storedHook("review", "BeforeUpdate", storedDeployments, byReconcile, approval)
	s.Expect(s.admin.interlock("wait hook/" + hook.GetName())).To(succeed())
	s.Expect(s.bob.kubectl("set image deployment/web c=two")).To(succeed())
	run := s.awaitRun(web, running())
	s.Expect(s.alice.interlock("deny --reason frozen " + run.Name)).To(succeed())
	s.Expect(s.admin.interlock("wait deployment/web")).To(And(failWith("has failed"), mention("frozen")))
}
