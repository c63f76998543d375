package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestRetriesOfACreateJoinOneRun(t *testing.T) {
	for _, tc := range []struct{ group, kind, command string }{
		{"", "Pod", "run web --image=none"},
		{"", "Service", "create service nodeport web --tcp=80"},
		{"", "Secret", "create secret generic web --from-literal=password=hunter2 --save-config"},
		{"apps", "Deployment", "create deployment web --image=none"},
		{"batch", "Job", "create job web --image=none"},
	} {
		t.Run(tc.kind, func(t *testing.T) {
			s := shared(t)
			s.Grant(s.NS, `{apiGroups: [batch], resources: [jobs], verbs: [create]}`, RobotName)
			sub := s.Subscriber(Working)
			s.RequestHook(tc.group, tc.kind, "events: [BeforeCreate], "+sub.Spec())
			s.Eventually(func() Result { return s.Robot.Kubectl(tc.command + " --dry-run=server") }).Should(And(ExitZero(), Mention("dry run, so no hook")))
			s.Expect(s.RequestRuns()).To(BeEmpty())
			s.Expect(s.Robot.Kubectl(tc.command)).To(FailWith("is held"))
			s.Expect(s.Robot.Kubectl(tc.command)).To(FailWith("is held"))

			first := sub.AwaitCalls(1)[0]
			s.Expect(first.Object.GetName()).To(Equal("web"))
			s.Expect(first.OldObject).To(BeNil())
			s.Expect(string(first.Body)).NotTo(ContainSubstring("aHVudGVyMg"))

			sub.Answer(Done)
			s.Eventually(s.RequestRuns).Should(ContainElement(Passed()))
			s.Eventually(func() Result { return s.Robot.Kubectl(tc.command) }).Should(ExitZero())
			s.Expect(s.RequestRuns()).To(ConsistOf(Passed()))
			s.Expect(s.Admin.Kubectl("get hookrun -o yaml " + first.Run)).To(And(ExitZero(), Not(Mention("aHVudGVyMg"))))
		})
	}
}

func TestPodsOfAReplicaSetShareOneRunAndItIsWoken(t *testing.T) {
	s := shared(t)
	s.Grant(s.NS, `{apiGroups: [apps], resources: [replicasets], verbs: [get, patch]}`, OperatorName)
	sub := s.Subscriber(Working)
	s.RequestHook("", "Pod", "events: [BeforeCreate], "+sub.Spec())
	owner := s.Workload("ReplicaSet", "web", 3)
	run := sub.AwaitCalls(1)[0].Run
	s.AwaitPods(0)

	sub.Answer(Done)
	s.AwaitPods(3)
	s.Eventually(s.RequestRuns).Should(ConsistOf(And(Passed(), Woken())))
	s.Expect(s.Refresh(owner)).To(Succeed())
	s.Expect(owner.GetAnnotations()).To(HaveKeyWithValue("interlock.dev/woken-by", run))
}
