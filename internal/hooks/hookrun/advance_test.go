package hookrun

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

var epoch = time.Date(2027, 1, 2, 8, 0, 0, 0, time.UTC)

func part(name string, order int32, subscriber v1alpha1.SubscriberType, policy v1alpha1.FailurePolicy) v1alpha1.RunHook {
	return v1alpha1.RunHook{
		Name: name, UID: types.UID(name), Order: order, Subscriber: subscriber, FailurePolicy: policy,
		Timeout: metav1.Duration{Duration: 10 * time.Minute}, ValidFor: metav1.Duration{Duration: 30 * time.Minute},
	}
}

var (
	backup  = part("backup", 0, v1alpha1.SubscriberHTTP, v1alpha1.FailurePolicyFail)
	notify  = part("notify", 0, v1alpha1.SubscriberHTTP, v1alpha1.FailurePolicyIgnore)
	signOff = part("sign-off", 1, v1alpha1.SubscriberApproval, v1alpha1.FailurePolicyFail)
)

// story plays things that happen to a run, each seen by the operator at once.
type story struct {
	run *v1alpha1.HookRun
	now time.Time
}

func begin(hooks ...v1alpha1.RunHook) story {
	return story{&v1alpha1.HookRun{Spec: v1alpha1.HookRunSpec{Hooks: hooks}}, epoch}.wait(0)
}

func (s story) wait(d time.Duration) story {
	s.now = s.now.Add(d)
	Advance(s.run, nil, s.now)
	return s
}

func (s story) hear(hook v1alpha1.RunHook, says State) story {
	Advance(s.run, map[string]Report{hook.Name: {State: says, Message: "heard"}}, s.now)
	return s
}

func (s story) decide(action v1alpha1.Action, hook v1alpha1.RunHook) story {
	return s.unseen(action, hook).wait(0)
}

func (s story) unseen(action v1alpha1.Action, hook v1alpha1.RunHook) story {
	s.run.Spec.Decisions = append(s.run.Spec.Decisions, v1alpha1.Decision{Hook: hook.Name, Action: action, User: "reviewer"})
	return s
}

func (s story) paused() story {
	s.run.Spec.Hold = v1alpha1.HoldReconcile
	return s
}

func (s story) cancel() story {
	Cancel(s.run, v1alpha1.CancelledDisarmed, "disarmed", s.now)
	return s
}

// String gives the phase, each Hook's state, and how long after the start the run or its verdict ends.
func (s story) String() string {
	words, until := []string{string(s.run.Status.Phase) + ":"}, Deadline(s.run)
	for _, hook := range s.run.Spec.Hooks {
		words = append(words, string(StateOf(s.run, hook.Name)))
	}
	if s.run.Status.ValidUntil != nil {
		until = s.run.Status.ValidUntil.Time
	}
	if !until.IsZero() {
		words = append(words, "until", until.Sub(epoch).String())
	}
	return strings.Join(words, " ")
}

func TestAdvance(t *testing.T) {
	const approve, deny, skip, retry = v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry
	const minute = time.Minute
	brief := notify
	brief.ValidFor.Duration = minute
	for name, tc := range map[string]struct {
		story story
		want  string
	}{
		"equal orders start together":                       {begin(backup, notify, signOff), "Running: Waiting Waiting Queued until 10m0s"},
		"the next order waits for all before it":            {begin(backup, notify, signOff).hear(backup, Done), "Running: Done Waiting Queued until 10m0s"},
		"a timeout counts from the Hook's turn":             {begin(backup, signOff).wait(minute).hear(backup, Done), "Running: Done Waiting until 11m0s"},
		"progress does not move the deadline":               {begin(backup).wait(9*minute).hear(backup, Waiting), "Running: Waiting until 10m0s"},
		"a pass lasts for the shortest validFor":            {begin(backup, brief).hear(backup, Done).hear(brief, Done), "Passed: Done Done until 1m0s"},
		"silence passes under Ignore":                       {begin(notify).wait(10 * minute), "Passed: TimeoutIgnored until 40m0s"},
		"silence refuses under Fail":                        {begin(backup).wait(10 * minute), "Refused: TimedOut until 11m0s"},
		"a no refuses under Ignore too":                     {begin(backup, notify).hear(notify, Refused), "Refused: Queued Refused until 1m0s"},
		"a refusal does not renew itself":                   {begin(backup).hear(backup, Refused).wait(time.Hour), "Refused: Refused until 1m0s"},
		"a denial stands for validFor":                      {begin(signOff).decide(deny, signOff), "Refused: Denied until 30m0s"},
		"an approval may come early":                        {begin(backup, signOff).decide(approve, signOff), "Running: Waiting Approved until 10m0s"},
		"an early approval can be taken back":               {begin(backup, signOff).decide(approve, signOff).decide(deny, signOff), "Refused: Queued Denied until 30m0s"},
		"an approval does not undo a denial":                {begin(signOff).decide(deny, signOff).decide(approve, signOff), "Refused: Denied until 30m0s"},
		"only approvals can be approved":                    {begin(backup).decide(approve, backup), "Running: Waiting until 10m0s"},
		"a decision seen late still counts":                 {begin(signOff).unseen(approve, signOff).wait(time.Hour), "Passed: Approved until 1h30m0s"},
		"skip overrules a refusal":                          {begin(backup).hear(backup, Refused).decide(skip, backup), "Passed: Skipped until 30m0s"},
		"retry gives a new deadline":                        {begin(backup).wait(time.Hour).decide(retry, backup), "Running: Waiting until 1h10m0s"},
		"retry cannot extend a deadline":                    {begin(backup).wait(minute).decide(retry, backup), "Running: Waiting until 10m0s"},
		"a stopped Hook gets its full time again":           {begin(backup, notify).hear(backup, Refused).wait(time.Hour).decide(skip, backup), "Running: Skipped Waiting until 1h10m0s"},
		"a word out of turn is not heard":                   {begin(backup, signOff).hear(signOff, Done), "Running: Waiting Queued until 10m0s"},
		"a deleted Hook passes, also out of turn":           {begin(backup, signOff).hear(signOff, HookDeleted), "Running: Waiting HookDeleted until 10m0s"},
		"a subscriber that cannot answer is silent at once": {begin(backup, notify).hear(notify, Unable).hear(backup, Unable), "Refused: Unable FailureIgnored until 1m0s"},
		"a refusal of what is stored does not lapse":        {begin(backup).paused().hear(backup, Refused), "Refused: Refused"},
		"but it ends with its Hook":                         {begin(backup, notify).paused().hear(notify, Done).hear(backup, Refused).hear(backup, HookDeleted), "Passed: HookDeleted Done until 30m0s"},
		"a pass is final":                                   {begin(backup).hear(backup, Done).decide(deny, backup), "Passed: Done until 30m0s"},
		"a cancellation is final":                           {begin(backup).cancel().decide(skip, backup), "Refused: Queued"},
	} {
		t.Run(name, func(t *testing.T) { NewWithT(t).Expect(tc.story.String()).To(Equal(tc.want)) })
	}
}

func TestATimeoutNamesWhoDidNotAnswer(t *testing.T) {
	s := begin(backup).hear(backup, Waiting).wait(time.Hour)
	NewWithT(t).Expect(s.run.Status.Message).To(Equal("hook backup: did not finish within 10m (heard)"))
}

func TestTwoApproversAreTwoPeople(t *testing.T) {
	const approve, deny, skip, retry = v1alpha1.ActionApprove, v1alpha1.ActionDeny, v1alpha1.ActionSkip, v1alpha1.ActionRetry
	type decision struct {
		user   string
		action v1alpha1.Action
	}
	hook := signOff
	hook.Approvers, hook.HiddenRequester = 2, true
	for want, decisions := range map[string][]decision{
		"needs approval from 2 people, since Kubernetes does not say who asked": nil,
		"needs approval from 2 people, and has that of alice":                   {{"alice", approve}, {"alice", approve}, {"alice", skip}},
		"approved by alice and carol":                                           {{"alice", approve}, {"carol", approve}},
		"skipped by alice and carol":                                            {{"bob", deny}, {"alice", skip}, {"carol", skip}},
		"denied by bob":                                                         {{"alice", approve}, {"bob", deny}, {"alice", skip}},
		"needs approval from 2 people, and has that of carol":                   {{"alice", approve}, {"bob", deny}, {"alice", retry}, {"carol", approve}},
	} {
		s := begin(hook)
		for _, d := range decisions {
			s.run.Spec.Decisions = append(s.run.Spec.Decisions, v1alpha1.Decision{Hook: hook.Name, Action: d.action, User: d.user})
			s = s.wait(0)
		}
		NewWithT(t).Expect(s.run.Status.Message).To(Equal("hook sign-off: " + want))
	}
}
