package e2e

import (
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

func (s *stage) expectNoWebhooks() {
	s.t.Helper()
	var validating admissionv1.ValidatingWebhookConfigurationList
	var mutating admissionv1.MutatingWebhookConfigurationList
	s.Expect(s.client.List(s.t.Context(), &validating)).To(Succeed())
	s.Expect(s.client.List(s.t.Context(), &mutating)).To(Succeed())
	s.Expect(validating.Items).To(BeEmpty())
	s.Expect(mutating.Items).To(BeEmpty())
}

func (s *stage) disarm() {
	s.t.Helper()
	// Not `interlock rearm`, which waits for an operator.
	s.t.Cleanup(func() {
		s.Expect(s.admin.kubectl("annotate crd hooks.interlock.dev interlock.dev/disarmed-")).To(succeed())
	})
	s.Expect(s.admin.interlock("disarm --yes")).To(succeed())
}

func TestDeletingTheManifestLeavesNoWebhookEvenWithTheOperatorDead(t *testing.T) {
	s := exclusive(t)
	s.hook("sign-off", "target: {kind: ConfigMap}", approval)
	data := s.guarded("data")
	s.hold(data)
	s.operator.Kill()
	s.Expect(s.bob.delete(data)).To(failForOutage())

	s.Expect(s.admin.kubectl("delete -n interlock-system -f ../../internal/operator/manifests/rbac.yaml")).To(succeed())
	s.expectNoWebhooks()
	s.awaitDeleted(s.bob, data)
	s.Expect(s.bob.delete(s.namespace())).To(succeed())
}

func TestDisarmWorksWithTheOperatorDeadAndLastsUntilRearm(t *testing.T) {
	s := exclusive(t)
	hook := s.hook("sign-off", configMaps, approval)
	data, kept := s.guarded("data"), s.guarded("kept")
	s.hold(data)
	first := s.hold(kept)
	s.operator.Kill()

	s.disarm()
	s.expectNoWebhooks()
	s.awaitDeleted(s.bob, data)
	s.Expect(s.awaitNotReady(hook, "Disarmed")).To(ContainSubstring("interlock rearm"))

	s.startOperator()
	s.awaitRun(kept, cancelled(v1alpha1.CancelledDisarmed))
	s.awaitNotReady(s.applyHook("new", configMaps, approval), "Disarmed")
	s.expectNoWebhooks()

	s.Expect(s.admin.interlock("rearm")).To(succeed())
	s.awaitReady(hook)
	s.Expect(s.hold(kept).Name).NotTo(Equal(first.Name))
}

func TestDisarmEndsTheHoldsOfALiveOperator(t *testing.T) {
	s := exclusive(t)
	s.hook("backup", configMaps, s.subscriber(working).spec(), "failurePolicy: Fail")
	owner := s.unguarded("owner")
	data, child := s.guarded("data"), s.guarded("child", owner)
	s.remove(owner)
	deletion := s.bob.background("delete configmap data")
	s.awaitRun(data, running())
	s.awaitRun(child, running())

	s.disarm()
	s.Eventually(deletion).Should(Receive(succeed()))
	s.awaitGone(child)
	s.awaitEvent(data, "Normal", "Cancelled", "disarmed by admin")
	s.expectNoWebhooks()
}

// shellExample returns the lines of the first block of shell on a page under docs that begins so.
func (s *stage) shellExample(page, beginning string) []string {
	s.t.Helper()
	content, err := os.ReadFile("../../docs/" + page)
	s.Expect(err).NotTo(HaveOccurred())
	_, rest, found := strings.Cut(string(content), "```sh\n"+beginning)
	s.Expect(found).To(BeTrue(), page)
	block, _, _ := strings.Cut(beginning+rest, "\n```")
	return strings.Split(strings.ReplaceAll(block, "\\\n", ""), "\n")
}

func TestBreakGlassWithOnlyKubectl(t *testing.T) {
	s := exclusive(t)
	hook, data := s.hook("sign-off", configMaps, approval), s.guarded("data")
	s.hold(data)
	for _, line := range s.shellExample("operations.md", "kubectl annotate") {
		s.Expect(s.admin.kubectl(strings.TrimPrefix(line, "kubectl"))).To(succeed())
	}
	s.awaitNotReady(hook, "Disarmed")
	s.awaitDeleted(s.bob, data)
	s.Expect(s.admin.interlock("rearm")).To(succeed())
	s.awaitReady(hook)
}
