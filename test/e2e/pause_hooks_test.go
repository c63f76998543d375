package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// On the shared cluster, another test's Pause could be what puts the webhook there.
func TestClaimOfAHookIsEnforcedWithNoPause(t *testing.T) {
	s := exclusive(t)
	s.applyHook("review", widgets, approval, "hold: Reconcile")
	// Of a kind that no earlier test has had Hooks for, or the operator would sweep this claim up as one of theirs.
	data := s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: data, namespace: $NS}}`)
	s.applyProfile(`kinds: [{kind: ServiceAccount}]`, `pause: {field: {path: automountServiceAccountToken, value: true}}`)
	c := claim.Claim{Holder: claim.HookPrefix + "review", Root: kube.IDOf(data), Since: metav1.Now(), Enforced: true}
	paused := profile.Setting{Path: []string{"automountServiceAccountToken"}, Value: true}
	s.Expect(claim.Writer{Client: s.client, Live: s.client}.Take(t.Context(), data, paused, c)).Error().To(Succeed())

	s.Eventually(func() result {
		return s.bob.kubectl(`patch serviceaccount data --dry-run=server -p {"automountServiceAccountToken":false}`)
	}).Should(mention("stays on while hook/review holds this object"))
}
