package integration

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestObjectMustMeetEveryFieldOfTheTarget(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Approval, `target: {kind: ConfigMap, name: data, namespaceSelector: {matchLabels: {team: $NS}},
		selector: {matchExpressions: [{key: tier, operator: In, values: [db, cache]}]}, when: "object.data.size != 'small'"}`)

	for i, tc := range []struct {
		team, name, tier, size string
		want                   OmegaMatcher
	}{
		{"$NS", "data", "db", "big", BeHeld()},
		{"$NS", "data", "cache", "big", BeHeld()},
		{"other", "data", "db", "big", ExitZero()},
		{"$NS", "other", "db", "big", ExitZero()},
		{"$NS", "data", "other", "big", ExitZero()},
		{"$NS", "data", "db", "small", ExitZero()},
	} {
		o := s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-%d, labels: {team: %s}}}`, i, tc.team),
			fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-%d, name: %s, labels: {tier: %s}}, data: {size: %s}}`, i, tc.name, tc.tier, tc.size))
		s.Expect(s.Admin.Delete(o)).To(tc.want, "%+v", tc)
	}
}

func TestTargetLeavesOtherKindsAndNamespacesAlone(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)

	for _, manifest := range []string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default, labels: ` + GuardedLabel + `}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: data, namespace: $NS, labels: ` + GuardedLabel + `}}`,
	} {
		s.Expect(s.Admin.Delete(s.Apply(manifest))).To(ExitZero())
	}
	s.Expect(s.Bob.Delete(s.Namespace())).To(ExitZero(), "a namespace with no guarded object is not held")
}

func TestWhenSeesTheObjectAndTheRequest(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Approval, `target: {kind: ConfigMap, namespace: $NS, when: "object == oldObject && object.data.key == 'value' &&
		request.name == object.metadata.name && request.namespace == '$NS' &&
		request.userInfo.username != 'alice' && request.options.propagationPolicy != 'Orphan'"}`)

	s.Expect(s.Bob.Delete(s.Guarded("held"))).To(And(BeHeld(), Not(Mention("counts as a match"))))
	s.Expect(s.Alice.Delete(s.Guarded("by-alice"))).To(ExitZero())
	s.Expect(s.Bob.Delete(s.Guarded("orphaning"), "--cascade=orphan")).To(ExitZero())
}

func TestErrorInWhenCountsAsAMatchAndIsReported(t *testing.T) {
	s := shared(t)
	hook := s.Hook("sign-off", Approval, `target: {kind: ConfigMap, namespace: $NS, when: "object.data.absent == 'x'"}`)

	s.Expect(s.Bob.Delete(s.Guarded("data"))).To(And(BeHeld(), Mention("counts as a match"), Mention("no such key: absent")))
	s.AwaitEvent(hook, "Warning", "ExpressionFailed", "no such key: absent")
}

func TestRunawayWhenIsStoppedAndCountsAsAMatch(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", Approval, `target: {kind: ConfigMap, namespace: $NS,
		when: "lists.range(1000).exists(a, lists.range(1000).exists(b, lists.range(1000).exists(c, a + b + c < 0)))"}`)

	s.Expect(s.Bob.Delete(s.Guarded("data"))).To(And(BeHeld(), Mention("counts as a match")))
}
