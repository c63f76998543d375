package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

func TestAnAuditRecordsAndIsNoPass(t *testing.T) {
	s := shared(t)
	cm, sub := s.Guarded("data"), s.Subscriber(Working)
	hook := s.RequestHook("", "ConfigMap", "events: [BeforeUpdate], mode: Audit, "+sub.Spec())
	change := func(value string) Result { return s.Robot.Kubectl(`patch cm/data -p {"data":{"key":"` + value + `"}}`) }
	s.Expect(change("new")).To(ExitZero())
	s.AwaitRun(cm, Passed(), HaveField("Spec.Mode", v1alpha1.ModeAudit))
	s.AwaitEvent(cm, "Normal", "Audited", "would have run")
	s.Expect(s.Alice.Interlock("approve cm/data")).To(FailWith("no run holds"))
	s.Expect(change("value")).To(ExitZero())
	s.Expect(sub.Calls()).To(BeEmpty())

	s.Patch(hook, `{spec: {mode: null}}`)
	s.AwaitReady(hook)
	s.Expect(change("new")).To(BeHeld())

	s.Patch(hook, `{spec: {mode: Audit}}`)
	s.Eventually(s.Runs).WithArguments(cm).Should(ContainElement(And(Passed(), Saying("no longer holds"))))
}
