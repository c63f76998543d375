package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// requestHook makes a Ready Hook on a kind in the test's namespace.
func (s *stage) requestHook(group, kind, spec string) object {
	s.t.Helper()
	s.grant(s.ns, `{apiGroups: ["`+group+`"], resources: ["*"], verbs: [get, list]}`, operatorName)
	hook := s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Hook, metadata: {name: $NS-request},
		spec: {target: {group: "` + group + `", kind: ` + kind + `, namespace: $NS}, ` + spec + `}}`)
	s.t.Cleanup(func() { s.remove(hook) })
	s.awaitReady(hook)
	return hook
}

func (s *stage) requestRuns() ([]v1alpha1.HookRun, error) {
	var list v1alpha1.HookRunList
	err := s.client.List(s.t.Context(), &list, client.MatchingFields{"spec.object.namespace": s.ns})
	return list.Items, err
}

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
			s.grant(s.ns, `{apiGroups: [batch], resources: [jobs], verbs: [create]}`, robotName)
			sub := s.subscriber(working)
			s.requestHook(tc.group, tc.kind, "events: [BeforeCreate], "+sub.spec())
			s.Eventually(func() result { return s.robot.kubectl(tc.command + " --dry-run=server") }).Should(And(succeed(), mention("dry run, so no hook")))
			s.Expect(s.requestRuns()).To(BeEmpty())
			s.Expect(s.robot.kubectl(tc.command)).To(failWith("is held"))
			s.Expect(s.robot.kubectl(tc.command)).To(failWith("is held"))

			first := sub.awaitCalls(1)[0]
			s.Expect(first.Object.GetName()).To(Equal("web"))
			s.Expect(first.OldObject).To(BeNil())
			s.Expect(string(first.body)).NotTo(ContainSubstring("aHVudGVyMg"))

			sub.answer(done)
			s.Eventually(s.requestRuns).Should(ContainElement(passed()))
			s.Eventually(func() result { return s.robot.kubectl(tc.command) }).Should(succeed())
			s.Expect(s.requestRuns()).To(ConsistOf(passed()))
			s.Expect(s.admin.kubectl("get hookrun -o yaml " + first.Run)).To(And(succeed(), Not(mention("aHVudGVyMg"))))
		})
	}
}

func TestPodsOfAReplicaSetShareOneRunAndItIsWoken(t *testing.T) {
	s := shared(t)
	s.grant(s.ns, `{apiGroups: [apps], resources: [replicasets], verbs: [get, patch]}`, operatorName)
	sub := s.subscriber(working)
	s.requestHook("", "Pod", "events: [BeforeCreate], "+sub.spec())
	owner := s.workload("ReplicaSet", "web", 3)
	run := sub.awaitCalls(1)[0].Run
	s.awaitPods(0)

	sub.answer(done)
	s.awaitPods(3)
	s.Eventually(s.requestRuns).Should(ConsistOf(And(passed(), woken())))
	s.Expect(s.refresh(owner)).To(Succeed())
	s.Expect(owner.GetAnnotations()).To(HaveKeyWithValue("interlock.dev/woken-by", run))
}
