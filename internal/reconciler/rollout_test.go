package reconciler

import (
	"context"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

func TestWhoseTurnItIs(t *testing.T) {
	// Each child is new or old, and fails its checks if it has a "!". They are named a, b and c.
	for name, tc := range map[string]struct{ children, next, reason string }{
		"is done when none is old, even if one fails": {"new! new new", "", ""},
		"follows the order of the response":           {"new old old", "b", reasonProgressing},
		"halts while an updated child fails":          {"new! old old", "", reasonWaiting},
		"halts for a later one too":                   {"old old! new!", "", reasonWaiting},
		"takes a failing child before a working one":  {"old old old!", "c", reasonProgressing},
	} {
		t.Run(name, func(t *testing.T) {
			var members []member
			for i, word := range strings.Fields(tc.children) {
				members = append(members, member{kube.ID{Name: "abc"[i : i+1]}, strings.HasPrefix(word, "old"), word[3:]})
			}
			next, unfinished := nextToRoll(members)
			reason := ""
			if unfinished != nil {
				reason = unfinished.Reason
			}
			NewWithT(t).Expect([]string{next.Name, reason}).To(Equal([]string{tc.next, tc.reason}))
		})
	}
}

func TestWithoutStatusChecksAChildMustBeReady(t *testing.T) {
	g := NewWithT(t)
	f := &childSet{judge: func(_ context.Context, child object) readiness.Verdict {
		return readiness.Verdict{State: readiness.State(child.GetName()), Message: "why"}
	}}
	ready, failed := withMetadata(t, "name: Ready"), withMetadata(t, "name: Failed")
	g.Expect(f.failedCheck(t.Context(), childKind{}, ready)).To(BeEmpty())
	g.Expect(f.failedCheck(t.Context(), childKind{}, failed)).To(Equal("it is Failed: why"))
	g.Expect(f.failedCheck(t.Context(), childKind{checks: &v1alpha1.StatusChecks{}}, failed)).To(BeEmpty())
}

func TestStatusChecks(t *testing.T) {
	checks := &v1alpha1.StatusChecks{Conditions: []v1alpha1.ConditionCheck{{Type: "Ready", Status: "True", Reason: "Up"}}}
	for status, failure := range map[string]string{
		"{conditions: [{type: Ready, status: 'True', reason: Up}]}":                        "",
		"{observedGeneration: 1, conditions: [{type: Ready, status: 'True', reason: Up}]}": "its status is of an earlier generation",
		"{conditions: [{type: Ready, status: 'True', reason: Up, observedGeneration: 1}]}": "its condition Ready is of an earlier generation",
		"{conditions: [{type: Ready, status: 'False'}]}":                                   "its condition Ready is False, not True",
		"{conditions: [{type: Ready, status: 'True', reason: Down}]}":                      `its condition Ready has the reason "Down", not Up`,
		"null": "it has no condition Ready",
	} {
		child := &unstructured.Unstructured{Object: decoded(t, "{metadata: {generation: 2}, status: "+status+"}")}
		NewWithT(t).Expect(failedStatusCheck(checks, child)).To(Equal(failure))
	}
}
