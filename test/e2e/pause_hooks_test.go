package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	. "interlock.dev/interlock/test/harness"
)

// On the shared cluster, another test's Pause could be what puts the webhook there.
func TestClaimOfAHookIsEnforcedWithNoPause(t *testing.T) {
	s := exclusive(t)
	s.ApplyHook("review", Widgets, Approval, "hold: Reconcile")
	// Of a kind that no earlier test has had Hooks for, or the operator would sweep this claim up as one of theirs.
	data := s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: data, namespace: $NS}}`)
	s.ApplyProfile(`kinds: [{kind: ServiceAccount}]`, `pause: {field: {path: automountServiceAccountToken, value: true}}`)
	c := claim.Claim{Holder: claim.HookPrefix + "review", Root: kube.IDOf(data), Since: metav1.Now(), Enforced: true}
	paused := profile.Setting{Path: []string{"automountServiceAccountToken"}, Value: true}
	s.Expect(claim.Writer{Client: s.Client, Live: s.Client}.Take(t.Context(), data, paused, c)).Error().To(Succeed())

	s.Eventually(func() Result {
		return s.Bob.Kubectl(`patch serviceaccount data --dry-run=server -p {"automountServiceAccountToken":false}`)
	}).Should(Mention("stays on while hook/review holds this object"))
}
