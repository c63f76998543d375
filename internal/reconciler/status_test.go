package reconciler

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

func TestShortfallNamesTheWorstChild(t *testing.T) {
	child := func(name string, v readiness.Verdict) childVerdict {
		v.Message = "why"
		return childVerdict{kube.ID{Kind: "Job", Name: name}, v}
	}
	ready, slow := child("a", readiness.Verdict{State: readiness.Ready}), child("b", readiness.Verdict{State: readiness.Progressing})
	guessed, failed := child("c", readiness.Verdict{State: readiness.Failed, Tentative: true}), child("d", readiness.Verdict{State: readiness.Failed})
	for _, tc := range []struct {
		children []childVerdict
		want     *condition.Problem
	}{
		{nil, nil},
		{[]childVerdict{ready}, nil},
		{[]childVerdict{ready, slow}, condition.Problemf(reasonChildNotReady, "Job b is Progressing: why")},
		{[]childVerdict{guessed}, condition.Problemf(reasonChildNotReady, "Job c is Failed: why")},
		{[]childVerdict{failed, guessed, slow}, condition.Problemf(reasonChildFailed, "Job d is Failed: why (3 children are not ready)")},
	} {
		NewWithT(t).Expect(readinessProblem(tc.children)).To(Equal(tc.want))
	}
}

func TestSyncCanDenyReadyButNotClaimIt(t *testing.T) {
	slow := condition.Problemf(reasonChildNotReady, "slow")
	for name, tc := range map[string]struct {
		own            string
		problem        *condition.Problem
		status, reason string
	}{
		"silent":              {"{type: Other}", nil, "True", reasonReady},
		"claims":              {"{type: Ready, status: 'True'}", slow, "False", reasonChildNotReady},
		"denies":              {"{type: Ready, status: 'False', reason: Warming}", nil, "False", "Warming"},
		"does not know":       {"{type: Ready, status: Unknown}", nil, "False", "NotReady"},
		"denies in our words": {"{type: Ready, status: 'False', reason: ChildNotReady}", nil, "False", reasonChildNotReady},
		"sends ours back":     {"{type: Ready, status: 'False', reason: ChildNotReady, lastTransitionTime: then}", nil, "True", reasonReady},
	} {
		parent := requestIn(t, "").parent
		setStatus(parent, decoded(t, "conditions: ["+tc.own+"]"), tc.problem, time.Now())
		NewWithT(t).Expect(conditionsIn(statusOf(parent))["Ready"]).To(And(HaveKeyWithValue("status", tc.status), HaveKeyWithValue("reason", tc.reason)), name)
	}
}

func TestStatusIsReplacedButForWhatIsOurs(t *testing.T) {
	g, req := NewWithT(t), requestIn(t, "")
	req.parent.Object["status"] = decoded(t, "{old: 1, conditions: [{type: Paused, reason: Ours}, {type: Ready, status: 'True', lastTransitionTime: then}]}")
	wanted := decoded(t, "{new: 1, observedGeneration: 9, conditions: [{type: Paused, reason: Theirs}, {type: Warm}]}")
	setStatus(req.parent, wanted, nil, time.Now())
	g.Expect(statusOf(req.parent)).To(Equal(decoded(t, `{new: 1, observedGeneration: 2, conditions: [{type: Warm},
		{type: Ready, status: 'True', reason: ChildrenReady, message: all children are ready, observedGeneration: 2, lastTransitionTime: then},
		{type: Paused, reason: Ours}]}`)))

	lastRequest := req.digest()
	setStatus(req.parent, wanted, condition.Problemf(reasonSyncFailed, "x"), time.Now())
	g.Expect(req.digest()).To(Equal(lastRequest), "our own conditions are no new question")
}
