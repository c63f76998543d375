package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
)

func TestObjectMustMeetEveryFieldOfTheTarget(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", approval, `target: {kind: ConfigMap, name: data, namespaceSelector: {matchLabels: {team: $NS}},
		selector: {matchExpressions: [{key: tier, operator: In, values: [db, cache]}]}, when: "object.data.size != 'small'"}`)

	for i, tc := range []struct {
		team, name, tier, size string
		want                   OmegaMatcher
	}{
		{"$NS", "data", "db", "big", beHeld()},
		{"$NS", "data", "cache", "big", beHeld()},
		{"other", "data", "db", "big", succeed()},
		{"$NS", "other", "db", "big", succeed()},
		{"$NS", "data", "other", "big", succeed()},
		{"$NS", "data", "db", "small", succeed()},
	} {
		o := s.apply(fmt.Sprintf(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-%d, labels: {team: %s}}}`, i, tc.team),
			fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {namespace: $NS-%d, name: %s, labels: {tier: %s}}, data: {size: %s}}`, i, tc.name, tc.tier, tc.size))
		s.Expect(s.admin.delete(o)).To(tc.want, "%+v", tc)
	}
}

func TestTargetLeavesOtherKindsAndNamespacesAlone(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)

	for _, manifest := range []string{
		`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default, labels: ` + guardedLabel + `}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: data, namespace: $NS, labels: ` + guardedLabel + `}}`,
	} {
		s.Expect(s.admin.delete(s.apply(manifest))).To(succeed())
	}
	s.Expect(s.bob.delete(s.namespace())).To(succeed(), "a namespace with no guarded object is not held")
}

func TestWhenSeesTheObjectAndTheRequest(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", approval, `target: {kind: ConfigMap, namespace: $NS, when: "object == oldObject && object.data.key == 'value' &&
		request.name == object.metadata.name && request.namespace == '$NS' &&
		request.userInfo.username != 'alice' && request.options.propagationPolicy != 'Orphan'"}`)

	s.Expect(s.bob.delete(s.guarded("held"))).To(And(beHeld(), Not(mention("counts as a match"))))
	s.Expect(s.alice.delete(s.guarded("by-alice"))).To(succeed())
	s.Expect(s.bob.delete(s.guarded("orphaning"), "--cascade=orphan")).To(succeed())
}

func TestErrorInWhenCountsAsAMatchAndIsReported(t *testing.T) {
	s := shared(t)
	hook := s.hook("sign-off", approval, `target: {kind: ConfigMap, namespace: $NS, when: "object.data.absent == 'x'"}`)

	s.Expect(s.bob.delete(s.guarded("data"))).To(And(beHeld(), mention("counts as a match"), mention("no such key: absent")))
	s.awaitEvent(hook, "Warning", "ExpressionFailed", "no such key: absent")
}

func TestRunawayWhenIsStoppedAndCountsAsAMatch(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", approval, `target: {kind: ConfigMap, namespace: $NS,
		when: "lists.range(1000).exists(a, lists.range(1000).exists(b, lists.range(1000).exists(c, a + b + c < 0)))"}`)

	s.Expect(s.bob.delete(s.guarded("data"))).To(And(beHeld(), mention("counts as a match")))
}
