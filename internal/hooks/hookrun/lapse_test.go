package hookrun

import (
	"math/rand/v2"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

func lasting(d time.Duration, hook v1alpha1.RunHook) v1alpha1.RunHook {
	hook.ValidFor.Duration, hook.Timeout.Duration = d, 30*day
	return hook
}

// repeat starts the run that a repeat of the request needs.
func (s story) repeat(request Request) story {
	hooks := WithCarriedPasses([]v1alpha1.HookRun{*s.run}, request, s.now)
	return story{&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Hooks: hooks}}, s.now}.wait(0)
}

func TestEachPassAgesFromItsOwnEnd(t *testing.T) {
	const approve, second, minute = v1alpha1.ActionApprove, time.Second, time.Minute
	backup, signOff := lasting(10*second, backup), lasting(30*minute, signOff)
	window := lasting(30*minute, part("window", 0, v1alpha1.SubscriberUntil, v1alpha1.FailurePolicyFail))
	request := asking(0, backup, signOff)
	lateApproval := func() story {
		return begin(backup, signOff).hear(backup, Done).wait(25*second).decide(approve, signOff)
	}
	// The approval comes first here, so it is the one to lapse.
	first, slow := lasting(minute, part("first", -1, v1alpha1.SubscriberApproval, v1alpha1.FailurePolicyFail)), lasting(30*minute, backup)
	slowBackup := func() story {
		return begin(first, slow).decide(approve, first).wait(5*minute).hear(slow, Done).repeat(asking(0, first, slow))
	}
	closed := asking(0, window, signOff)
	closed.Unmet = []string{window.Name}
	byReviewer := asking(0, window, signOff)
	byReviewer.Requester = "reviewer"
	hidden := asking(0, window, signOff)
	hidden.Hooks[1].Approvers = 2
	inWindow := func() story { return begin(window, signOff).hear(window, Done).decide(approve, signOff) }

	for name, tc := range map[string]struct {
		story   story
		request Request
		want    string
		serves  bool
	}{
		"a late approval does not renew a backup": {lateApproval(), request, "Passed: Done Approved until 10s", false},
		"the repeat asks only the backup again":   {lateApproval().repeat(request), request, "Running: Waiting Approved until 720h0m25s", true},
		"the approval does not age meanwhile": {
			lateApproval().repeat(request).wait(time.Hour).hear(backup, Done), request, "Passed: Done Approved until 1h0m35s", true,
		},
		"but it does afterwards": {
			lateApproval().repeat(request).hear(backup, Done).wait(30 * minute).repeat(request), request, "Running: Waiting Queued until 720h30m25s", true,
		},
		"a prompt second approval keeps the backup": {slowBackup().wait(minute).decide(approve, first), asking(0, first, slow), "Passed: Approved Done until 7m0s", true},
		"a backup ages while a person is awaited":   {slowBackup().wait(day).decide(approve, first), asking(0, first, slow), "Passed: Approved Done until 35m0s", false},
		"a condition must hold at the write":        {inWindow(), closed, "Passed: Done Approved until 30m0s", false},
		"and is then waited for again":              {inWindow().repeat(closed), closed, "Running: Waiting Approved until 720h0m0s", true},
		"a skipped condition need not hold": {
			begin(window, signOff).decide(v1alpha1.ActionSkip, window).decide(approve, signOff), closed, "Passed: Skipped Approved until 30m0s", true,
		},
		"a Hook that no longer selects it cannot lapse":   {lateApproval(), asking(0, signOff), "Passed: Done Approved until 10s", true},
		"a pass is not for the one who gave it":           {inWindow(), byReviewer, "Passed: Done Approved until 30m0s", false},
		"also once it is carried over":                    {inWindow().repeat(closed).hear(window, Done), byReviewer, "Passed: Done Approved until 30m0s", false},
		"whatever they append afterwards":                 {inWindow().unseen(v1alpha1.ActionRetry, signOff), byReviewer, "Passed: Done Approved until 30m0s", false},
		"one person's pass is not for a hidden requester": {inWindow(), hidden, "Passed: Done Approved until 30m0s", false},
		"nor is a run that one person could pass":         {begin(window, signOff), hidden, "Running: Waiting Queued until 720h0m0s", false},
		"what is stored waits for a fresh backup too":     {lateApproval().paused(), request, "Passed: Done Approved until 10s", false},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			g.Expect(tc.story.String()).To(Equal(tc.want))
			g.Expect(serves(tc.story.run, tc.request, tc.story.now)).To(Equal(tc.serves))
		})
	}
}

func TestAnApprovalIsNotLostToARepeatThatComesBeforeItsStatus(t *testing.T) {
	g, approval := NewWithT(t), lasting(time.Hour, signOff)
	request := asking(0, backup, approval)
	s := begin(backup, approval).hear(backup, Done).wait(2*time.Hour).unseen(v1alpha1.ActionApprove, approval)
	g.Expect(Choose([]v1alpha1.HookRun{*s.run}, request, s.now)).To(Satisfy(Running))

	s = s.wait(0)
	g.Expect(Choose([]v1alpha1.HookRun{*s.run}, request, s.now)).To(BeNil(), "the backup has lapsed")
	g.Expect(s.repeat(request).run.Spec.Hooks).To(HaveExactElements(HaveField("CarriedOver", BeNil()), HaveField("CarriedOver", Not(BeNil()))))
}

func TestADenialEndsWhatCouldBeCarriedOver(t *testing.T) {
	g, request := NewWithT(t), asking(0, backup, signOff)
	pass := begin(backup, signOff).hear(backup, Done).decide(v1alpha1.ActionApprove, signOff)
	failure, denial := begin(backup, signOff).hear(backup, Refused), begin(backup, signOff).decide(v1alpha1.ActionDeny, signOff)
	g.Expect(WithCarriedPasses([]v1alpha1.HookRun{*pass.run, *failure.run}, request, epoch)).To(
		HaveExactElements(HaveField("CarriedOver", BeNil()), HaveField("CarriedOver", Not(BeNil()))), "a backup that was asked again is not carried over")
	g.Expect(WithCarriedPasses([]v1alpha1.HookRun{*pass.run, *denial.run}, request, epoch)).To(HaveEach(HaveField("CarriedOver", BeNil())))
}

func TestABackupThatWasAskedAgainAdmitsNothing(t *testing.T) {
	g, request := NewWithT(t), asking(0, backup)
	pass := *begin(backup).hear(backup, Done).run
	g.Expect(Choose([]v1alpha1.HookRun{pass, *begin(backup).run}, request, epoch)).To(Satisfy(Running))
	g.Expect(Choose([]v1alpha1.HookRun{pass, *begin(backup).hear(backup, Refused).run}, request, epoch.Add(2*time.Minute))).To(BeNil())
}

func TestThePassesOfOneDeleteAgeFromTheLast(t *testing.T) {
	const second = time.Second
	backup, signOff := lasting(10*second, backup), lasting(10*second, signOff)
	backedUp := func(from, to time.Duration) v1alpha1.HookRun {
		s := story{&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Hooks: []v1alpha1.RunHook{backup}}}, epoch}
		return *s.wait(from).wait(to-from).hear(backup, Done).run
	}
	approved := func(at time.Duration) v1alpha1.HookRun {
		return *begin(signOff).wait(at).decide(v1alpha1.ActionApprove, signOff).run
	}
	type runs = []v1alpha1.HookRun
	for name, tc := range map[string]struct {
		runs runs
		want time.Duration
	}{
		"alone":                                  {runs{backedUp(0, second)}, 11 * second},
		"the last backup counts":                 {runs{backedUp(0, second), backedUp(0, 30*second)}, 40 * second},
		"also one that follows another":          {runs{backedUp(0, second), backedUp(0, 30*second), backedUp(35*second, 50*second)}, 60 * second},
		"one that began later revives nothing":   {runs{backedUp(0, second), backedUp(day, day+second)}, 11 * second},
		"a backup ages while people decide":      {runs{backedUp(0, second), approved(day)}, 11 * second},
		"an approval lasts until the last":       {runs{approved(second), approved(day)}, day + 10*second},
		"and until the last backup":              {runs{approved(second), backedUp(0, time.Hour)}, time.Hour + 10*second},
		"a backup that has failed keeps nothing": {runs{backedUp(0, second), *begin(backup).wait(time.Hour).hear(backup, Refused).run}, 11 * second},
	} {
		t.Run(name, func(t *testing.T) {
			run := &tc.runs[0]
			NewWithT(t).Expect(lapsesAt(run, run.Spec.Hooks[0], PeriodsOf(tc.runs...)).Sub(epoch)).To(Equal(tc.want))
		})
	}

	t.Run("an accepted delete is carried out on its passes", func(t *testing.T) {
		g, request, run := NewWithT(t), asking(0, backup), backedUp(0, second)
		request.AcceptedAt = epoch.Add(5 * second)
		g.Expect(serves(&run, request, epoch.Add(time.Hour))).To(BeTrue())
		request.AcceptedAt = epoch.Add(20 * second)
		g.Expect(serves(&run, request, epoch.Add(time.Hour))).To(BeFalse())
	})
}

// However slow the steps and however short their passes, a requester who repeats at once gets through.
func TestHooksNeverTakeTurnsForEver(t *testing.T) {
	g, repeats := NewWithT(t), 0
	for seed := range uint64(500) {
		random := rand.New(rand.NewPCG(seed, 0))
		between := func() time.Duration { return time.Second + time.Duration(random.Int64N(int64(time.Minute))) }
		var hooks []v1alpha1.RunHook
		takes := map[string]time.Duration{}
		for i, name := range []string{"a", "b", "c", "d"} {
			hook := lasting(between(), part(name, int32(i), v1alpha1.SubscriberHTTP, v1alpha1.FailurePolicyFail))
			if i == int(seed%5) {
				hook.Subscriber = v1alpha1.SubscriberApproval
			}
			hooks, takes[name] = append(hooks, hook), between()
		}
		s, request := begin(hooks...), asking(0, hooks...)
		for tries := 1; ; tries++ {
			for Running(s.run) {
				hook := HooksIn(s.run, Is(Waiting))[0]
				if s = s.wait(takes[hook.Name]); IsApproval(hook) {
					s = s.decide(v1alpha1.ActionApprove, hook)
				} else {
					s = s.hear(hook, Done)
				}
			}
			if serves(s.run, request, s.now) {
				break
			}
			g.Expect(tries).To(BeNumerically("<=", 2*len(hooks)), "seed %d", seed)
			s = s.repeat(request)
			repeats++
		}
	}
	g.Expect(repeats).To(BeNumerically(">", 500), "the passes are too long to prove anything")
}

func TestARunWhoseStatusCannotBeWrittenIsAnOutage(t *testing.T) {
	g := NewWithT(t)
	run := &v1alpha1.HookRun{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(epoch)}, Spec: asking(0, notify).HookRunSpec}
	g.Expect(Stalled(run, epoch.Add(notify.Timeout.Duration))).To(BeFalse())
	g.Expect(Stalled(run, epoch.Add(notify.Timeout.Duration+time.Minute))).To(BeTrue())
	g.Expect(Stalled(begin(notify).hear(notify, Done).run, epoch.Add(day))).To(BeFalse())
}
