package hookrun

import (
	"math/rand/v2"
	"slices"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestALocalRunShowsNothingOfOtherNamespaces(t *testing.T) {
	own, elsewhere := v1alpha1.JobReference{Namespace: "shop", Name: "a"}, v1alpha1.JobReference{Namespace: "interlock-system", Name: "b"}
	run := &v1alpha1.HookRun{
		Spec:   v1alpha1.HookRunSpec{Object: v1alpha1.ObjectReference{Namespace: "shop"}},
		Status: v1alpha1.HookRunStatus{Steps: []v1alpha1.Step{{Hook: "a", Job: own, Log: "ours"}, {Hook: "b", Job: elsewhere, Log: "theirs"}}},
	}
	g := NewWithT(t)
	g.Expect(Local(run).Status.Steps).To(Equal([]v1alpha1.Step{{Hook: "a", Job: own, Log: "ours"}, {Hook: "b"}}))
	g.Expect(run.Status.Steps[1].Log).To(Equal("theirs"))
}

// People decide on both runs while the operator relays and copies, and may be killed between any two writes.
func TestEachDecisionOnALocalRunReachesTheHookRunOnceAndInOrder(t *testing.T) {
	for seed := range uint64(500) {
		r := rand.New(rand.NewPCG(seed, 0))
		var onLocal, onHookRun, madeLocally []v1alpha1.Decision
		decision := func(user string) v1alpha1.Decision {
			return v1alpha1.Decision{User: user, Action: []v1alpha1.Action{v1alpha1.ActionApprove, v1alpha1.ActionDeny}[r.IntN(2)]}
		}
		for range 20 {
			switch r.IntN(4) {
			case 0:
				madeLocally = append(madeLocally, decision("tenant"))
				onLocal = append(slices.Clone(onLocal), madeLocally[len(madeLocally)-1])
			case 1:
				onHookRun = append(onHookRun, decision("administrator"))
			case 2:
				onHookRun = append(onHookRun, NotYetRelayed(onLocal, onHookRun)...)
			case 3:
				if len(NotYetRelayed(onLocal, onHookRun)) == 0 {
					onLocal = slices.Clone(onHookRun)
				}
			}
		}
		relayed := slices.DeleteFunc(append(onHookRun, NotYetRelayed(onLocal, onHookRun)...), func(d v1alpha1.Decision) bool { return d.User != "tenant" })
		if !slices.Equal(relayed, madeLocally) {
			t.Fatalf("seed %d: the HookRun has %v of %v", seed, relayed, madeLocally)
		}
	}
}
