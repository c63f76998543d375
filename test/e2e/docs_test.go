package e2e

import (
	"testing"

	"interlock.dev/interlock/test/doctest"
	. "interlock.dev/interlock/test/harness"
)

// The examples name servers that are not ours, so they go on a cluster where nothing that they select is deleted.
func TestEveryHookInTheDocumentationBecomesReady(t *testing.T) {
	s := exclusive(t)
	for _, page := range []string{"docs/concepts/hooks.md", "docs/reference/hooks.md", "docs/reference/events.md"} {
		for _, block := range doctest.Read(t, page).BlocksWith("yaml", `(?m)^kind: Hook$`) {
			s.Expect(s.Admin.KubectlWithInput(block, "apply -f -")).To(ExitZero())
			s.Expect(s.Admin.Kubectl("wait --for=condition=Ready hooks --all --timeout", Timeout.String())).To(ExitZero())
		}
	}
}
