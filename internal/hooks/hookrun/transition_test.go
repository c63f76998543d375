package hookrun

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

// record plays one write of the run controller.
func (s story) record(play func(story) story) story {
	before := s.run.DeepCopy()
	s = play(s)
	RecordTransitions(before, s.run, s.now)
	return s
}

func recorded(hooks ...v1alpha1.RunHook) story {
	return story{&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Hooks: hooks}}, epoch}.record(func(s story) story { return s.wait(0) })
}

func typesOf(run *v1alpha1.HookRun) (types []string) {
	for _, t := range run.Status.Transitions {
		types = append(types, string(t.Type))
	}
	return types
}

func TestTransitionsTellARunsStory(t *testing.T) {
	g, s := NewWithT(t), recorded(backup, signOff)
	for _, play := range []func(story) story{
		func(s story) story { return s.hear(backup, Done) },
		func(s story) story { return s.wait(time.Second) },
		func(s story) story { return s.decide(v1alpha1.ActionDeny, signOff) },
		func(s story) story { return s.decide(v1alpha1.ActionRetry, signOff) },
		func(s story) story { return s.wait(time.Minute).decide(v1alpha1.ActionApprove, signOff) },
		func(s story) story { s.run.Status.Admission = &v1alpha1.Admission{User: "bob"}; return s },
		func(s story) story { s.run.Status.Admission.Written = new(true); return s },
		func(s story) story { return s },
	} {
		s = s.record(play)
	}
	g.Expect(typesOf(s.run)).To(HaveExactElements("Started", "Waiting", "Decided", "Refused", "Decided", "Waiting", "Decided", "Passed", "Admitted", "Written"))
	g.Expect(DecidedAt(s.run, 2)).To(BeTemporally("==", epoch.Add(61*time.Second)))

	s.run.Status.Delivered = map[string]int32{History: 7, Consumer("sign-off", "slack"): 7}
	g.Expect(Owed(s.run, History)).To(HaveExactElements(7, 8, 9))
	g.Expect(Owed(s.run, Consumer("sign-off", "slack"))).To(HaveExactElements(7))
}

// A kill loses the write that was under way, and the next leader sees all that has happened since the last.
func TestNoTransitionIsLostWhateverWritesAre(t *testing.T) {
	actions := []v1alpha1.Action{v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionRetry, v1alpha1.ActionRetry, v1alpha1.ActionSkip}
	for seed := range uint64(300) {
		g, r, s := NewWithT(t), rand.New(rand.NewPCG(seed, 0)), recorded(backup, signOff)
		for !Final(s.run) {
			if r.IntN(2) == 0 {
				s = s.unseen(actions[r.IntN(len(actions))], s.run.Spec.Hooks[r.IntN(2)])
			}
			s.now = s.now.Add(time.Duration(r.IntN(5)) * time.Minute)
			next := story{s.run.DeepCopy(), s.now}.record(func(s story) story { return s.hear(backup, []State{Waiting, Done, Refused}[r.IntN(3)]) })
			if r.IntN(3) == 0 {
				continue
			}
			g.Expect(next.run.Status.Transitions[:len(s.run.Status.Transitions)]).To(Equal(s.run.Status.Transitions), "seed %d", seed)
			s = next
			for i := range s.run.Spec.Decisions {
				g.Expect(DecidedAt(s.run, i)).NotTo(BeZero(), "seed %d", seed)
			}
			if types := typesOf(s.run); !Running(s.run) {
				g.Expect(types[len(types)-1]).To(BeEquivalentTo(s.run.Status.Phase), "seed %d", seed)
			} else if NeedsPerson(s.run) {
				g.Expect(types).To(ContainElement("Waiting"), "seed %d", seed)
			}
		}
	}
}
