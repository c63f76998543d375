package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestAnAuditRecordsAndIsNoPass(t *testing.T) {
	s := shared(t)
	cm, sub := s.guarded("data"), s.subscriber(working)
	hook := s.requestHook("", "ConfigMap", "events: [BeforeUpdate], mode: Audit, "+sub.spec())
	change := func(value string) result { return s.robot.kubectl(`patch cm/data -p {"data":{"key":"` + value + `"}}`) }
	s.Expect(change("new")).To(succeed())
	s.awaitRun(cm, passed(), HaveField("Spec.Mode", v1alpha1.ModeAudit))
	s.awaitEvent(cm, "Normal", "Audited", "would have run")
	s.Expect(s.alice.interlock("approve cm/data")).To(failWith("no run holds"))
	s.Expect(change("value")).To(succeed())
	s.Expect(sub.calls()).To(BeEmpty())

	s.patch(hook, `{spec: {mode: null}}`)
	s.awaitReady(hook)
	s.Expect(change("new")).To(beHeld())

	s.patch(hook, `{spec: {mode: Audit}}`)
	s.Eventually(s.runs).WithArguments(cm).Should(ContainElement(And(passed(), saying("no longer holds"))))
}
