package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	admissionv1 "k8s.io/api/admissionregistration/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) expectNoWebhooks() {
	s.T.Helper()
	var validating admissionv1.ValidatingWebhookConfigurationList
	var mutating admissionv1.MutatingWebhookConfigurationList
	s.Expect(s.Client.List(s.T.Context(), &validating)).To(Succeed())
	s.Expect(s.Client.List(s.T.Context(), &mutating)).To(Succeed())
	s.Expect(validating.Items).To(BeEmpty())
	s.Expect(mutating.Items).To(BeEmpty())
}

func (s *scenario) disarm() {
	s.T.Helper()
	// Not `interlock rearm`, which waits for an operator.
	s.T.Cleanup(func() {
		s.Expect(s.Admin.Kubectl("annotate crd hooks.interlock.dev interlock.dev/disarmed-")).To(ExitZero())
	})
	s.Expect(s.Admin.Interlock("disarm --yes")).To(ExitZero())
}

func TestDeletingTheManifestLeavesNoWebhookEvenWithTheOperatorDead(t *testing.T) {
	s := exclusive(t)
	s.Hook("sign-off", "target: {kind: ConfigMap}", Approval)
	data := s.Guarded("data")
	s.Hold(data)
	s.operator.Kill()
	s.Expect(s.Bob.Delete(data)).To(FailForOutage())

	s.Expect(s.Admin.Kubectl("delete -n interlock-system -f ../../internal/operator/manifests/rbac.yaml")).To(ExitZero())
	s.expectNoWebhooks()
	s.AwaitDeleted(s.Bob, data)
	s.Expect(s.Bob.Delete(s.Namespace())).To(ExitZero())
}

func TestDisarmWorksWithTheOperatorDeadAndLastsUntilRearm(t *testing.T) {
	s := exclusive(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data, kept := s.Guarded("data"), s.Guarded("kept")
	s.Hold(data)
	first := s.Hold(kept)
	s.operator.Kill()

	s.disarm()
	s.expectNoWebhooks()
	s.AwaitDeleted(s.Bob, data)
	s.Expect(s.AwaitNotReady(hook, "Disarmed")).To(ContainSubstring("interlock rearm"))

	s.startOperator()
	s.AwaitRun(kept, Cancelled(v1alpha1.CancelledDisarmed))
	s.AwaitNotReady(s.ApplyHook("new", ConfigMaps, Approval), "Disarmed")
	s.expectNoWebhooks()

	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	s.AwaitReady(hook)
	s.Expect(s.Hold(kept).Name).NotTo(Equal(first.Name))
}

func TestDisarmEndsTheHoldsOfALiveOperator(t *testing.T) {
	s := exclusive(t)
	s.Hook("backup", ConfigMaps, s.Subscriber(Working).Spec(), "failurePolicy: Fail")
	owner := s.Unguarded("owner")
	data, child := s.Guarded("data"), s.Guarded("child", owner)
	s.Remove(owner)
	deletion := s.Bob.Background("delete configmap data")
	s.AwaitRun(data, Running())
	s.AwaitRun(child, Running())

	s.disarm()
	s.Eventually(deletion).Should(Receive(ExitZero()))
	s.AwaitGone(child)
	s.AwaitEvent(data, "Normal", "Cancelled", "disarmed by admin")
	s.expectNoWebhooks()
}

func TestBreakGlassWithOnlyKubectl(t *testing.T) {
	s := exclusive(t)
	hook, data := s.Hook("sign-off", ConfigMaps, Approval), s.Guarded("data")
	s.Hold(data)
	for _, line := range doctest.Read(t, "docs/guides/operations.md").Script("kubectl annotate") {
		s.Expect(s.Admin.Kubectl(strings.TrimPrefix(line, "kubectl"))).To(ExitZero())
	}
	s.AwaitNotReady(hook, "Disarmed")
	s.AwaitDeleted(s.Bob, data)
	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	s.AwaitReady(hook)
}
