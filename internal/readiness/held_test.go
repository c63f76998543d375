package readiness

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/profile"
)

func TestObjectThatHooksHold(t *testing.T) {
	const byHook = "is held by hook review; see `interlock runs`"
	for name, tc := range map[string]struct {
		metadata string
		holders  []string
		state    State
		message  string
	}{
		"a pause alone":      {"", []string{"cli"}, Suspended, "spec.paused is set"},
		"is not stale":       {"generation: 2", []string{"hook/review"}, Progressing, byHook},
		"beside a pause":     {"", []string{"cli", "hook/review"}, Progressing, byHook},
		"whatever its rule":  {"annotations: {interlock.dev/ready-cel: 'true'}", []string{"hook/review"}, Progressing, byHook},
		"by several":         {"", []string{"hook/b", "hook/a"}, Progressing, "is held by hook a and hook b; see `interlock runs`"},
		"while it is ending": {"deletionTimestamp: '2027-01-02T08:00:00Z'", []string{"hook/review"}, Terminating, "is being deleted; it " + byHook},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			object := parse(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, "+tc.metadata+"}, status: {observedGeneration: 1}}")[0]
			for _, holder := range tc.holders {
				g.Expect(claim.Take(object, profile.Setting{Path: []string{"spec", "paused"}, Value: true}, claim.Claim{Holder: holder})).To(BeNil())
			}
			j := Judge{Profiles: profile.NewSet(nil, nil), Kinds: Definitions{}}
			g.Expect(j.Verdict(t.Context(), object, nil)).To(And(HaveField("State", tc.state), HaveField("Message", tc.message)))
		})
	}
}
