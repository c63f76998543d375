package hookrun

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestAllowedDecisions(t *testing.T) {
	const approval, job = "subscriber: approval", "subscriber: job"
	for name, tc := range map[string]struct{ hook, state, user, verbs, spec, want, whyNot string }{
		"an approver":                   {approval, "Waiting", "alice", "approve", "", "[Approve Deny]", ""},
		"before its turn":               {approval, "Queued", "alice", "approve skip", "", "[Approve Deny]", ""},
		"no verb":                       {approval, "Waiting", "alice", "", "", "[]", "interlock-approver in shop"},
		"only the verb skip":            {approval, "Waiting", "alice", "skip", "", "[Skip]", ""},
		"the requester":                 {approval, "Waiting", "bob", "approve skip", "", "[Deny]", "your own"},
		"the requester, with allowSelf": {approval + ", allowSelfApprove: true", "Waiting", "bob", "approve", "", "[Approve Deny]", ""},
		"the first of two, again": {
			approval + ", approvers: 2", "Waiting", "alice", "approve skip", "decisions: [{hook: h, action: Approve, user: alice}]", "[Deny]", "agreed already",
		},
		"a denial":                  {approval, "Denied", "alice", "approve", "", "[Skip Retry]", ""},
		"a denial, when two needed": {approval + ", approvers: 2", "Denied", "alice", "approve", "", "[Retry]", "interlock-skipper"},
		"a Job, for an approver":    {job, "Waiting", "alice", "approve", "", "[Deny]", "interlock-skipper"},
		"a Job that failed":         {job, "Refused", "alice", "approve skip", "", "[Skip Retry]", ""},
		"a Job that is done":        {job, "Done", "alice", "approve skip", "", "[]", ""},
		"a record":                  {job, "Refused", "alice", "approve skip", "change: {trimmed: true}", "[]", ""},
		"a cluster-wide release":    {approval, "Waiting", "alice", "approve", "release: {clusterWide: true}", "[]", "all namespaces"},
		"a LocalHook":               {approval, "Waiting", "alice", "approve", "hookNamespace: shop", "[]", "in shop"},
	} {
		t.Run(name, func(t *testing.T) {
			g, run := NewWithT(t), &v1alpha1.HookRun{}
			g.Expect(yaml.UnmarshalStrict(fmt.Appendf(nil, `{spec: {requester: bob, object: {namespace: shop}, hooks: [{name: h, %s}], %s},
  status: {phase: Running, conditions: [{type: h, reason: %s}]}}`, tc.hook, tc.spec, tc.state), run)).To(Succeed())
			actions, whyNot := Allowed(run, run.Spec.Hooks[0], tc.user, func(right authorizationv1.ResourceAttributes) bool {
				return right.Resource == "hooks" && right.Name == "h" && right.Namespace == "shop" && slices.Contains(strings.Fields(tc.verbs), right.Verb)
			})
			g.Expect(fmt.Sprint(actions)).To(Equal(tc.want))
			g.Expect(whyNot).To(ContainSubstring(tc.whyNot))
			if tc.whyNot == "" {
				g.Expect(whyNot).To(BeEmpty())
			}
		})
	}
}
