package hookrun

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// refusalStands keeps a client that retries from calling a subscriber again at once.
const refusalStands = time.Minute

// Report is the latest word from, or about, a subscriber. Its state is Waiting until the subscriber has finished.
type Report struct {
	State   State
	Message string
	// Job and Log, where set, are recorded in the step.
	Job v1alpha1.JobReference
	Log string
}

// Reportf returns a Report whose message is safe to print.
func Reportf(s State, format string, args ...any) Report {
	return Report{State: s, Message: text.Clip(fmt.Sprintf(format, args...), MaxReason)}
}

// progress edits the status of one run at one moment.
type progress struct {
	*v1alpha1.HookRun
	now time.Time
}

// Advance moves run's status as far as its decisions, the subscribers' reports and the time allow.
func Advance(run *v1alpha1.HookRun, reports map[string]Report, now time.Time) {
	if Final(run) {
		return
	}
	p := progress{run, now}
	for _, hook := range run.Spec.Hooks {
		switch carried := hook.CarriedOver; {
		case meta.FindStatusCondition(run.Status.Conditions, hook.Name) != nil:
		case run.Spec.Mode == v1alpha1.ModeAudit:
			p.set(hook.Name, Audited, "would have run, but is in mode Audit")
		case hook.Waiver != nil && carried == nil:
			p.waive(hook.Name, *hook.Waiver)
		case run.Spec.Bypass == v1alpha1.BypassMove:
			p.set(hook.Name, Bypassed, "bypassed by "+text.Line(run.Spec.Requester)+", for a move")
		case run.Spec.Bypass != "":
			p.set(hook.Name, Bypassed, "bypassed by "+text.Line(run.Spec.Requester)+", to change what it selects")
		case carried != nil:
			p.set(hook.Name, State(carried.Reason), fmt.Sprintf("%s (in run %s)", carried.Message, carried.Run))
		default:
			p.set(hook.Name, Queued, "waits for its turn")
		}
	}
	if run.Spec.Bypass != "" { // whose record is made as its request is admitted
		run.Status.Admission = &v1alpha1.Admission{User: run.Spec.Requester, Time: metav1.NewTime(now).Rfc3339Copy()}
	}
	// Decisions come first: one that was made in time counts, however late the operator sees it.
	p.applyDecisions()
	for _, hook := range HooksIn(run, State.Refuses) {
		// No request will come to start another run, so this one goes on without a Hook that is gone.
		if r := reports[hook.Name]; r.State == HookDeleted && Stored(&run.Spec) {
			p.apply(hook, r)
		}
	}
	if len(HooksIn(run, State.Refuses)) == 0 {
		p.applyReports(reports)
		p.applyDeadlines()
	}
	p.settle()
}

// Cancel ends a run that no longer matters.
func Cancel(run *v1alpha1.HookRun, why v1alpha1.Cancellation, message string, now time.Time) {
	progress{run, now}.stopWaiting()
	s := &run.Status
	s.Phase, s.Cancelled, s.Message, s.HeldBy = v1alpha1.PhaseRefused, why, "cancelled: "+message, ""
	s.CompletedAt, s.ValidUntil = new(metav1.NewTime(now).Rfc3339Copy()), nil
}

func (p progress) applyReports(reports map[string]Report) {
	for _, hook := range p.Spec.Hooks {
		r, ok := reports[hook.Name]
		// Only its withdrawal can end a Hook whose turn has not come.
		if s := StateOf(p.HookRun, hook.Name); ok && (s == Waiting || s == Queued && r.State == HookDeleted) {
			p.apply(hook, r)
		}
	}
}

func (p progress) apply(hook v1alpha1.RunHook, r Report) {
	if step := StepOf(p.HookRun, hook.Name); step != nil {
		step.Job, step.Log = cmp.Or(r.Job, step.Job), cmp.Or(r.Log, step.Log)
	}
	if r.State == Unable && hook.FailurePolicy == v1alpha1.FailurePolicyIgnore {
		r.State, r.Message = FailureIgnored, r.Message+", which its failurePolicy ignores"
	}
	p.set(hook.Name, r.State, r.Message)
}

func (p progress) applyDeadlines() {
	for _, hook := range HooksIn(p.HookRun, Is(Waiting)) {
		if p.now.Before(StepOf(p.HookRun, hook.Name).Deadline.Time) {
			continue
		}
		message := fmt.Sprintf("did not finish within %s (%s)", text.Duration(hook.Timeout.Duration), MessageOf(p.HookRun, hook.Name))
		if hook.FailurePolicy == v1alpha1.FailurePolicyIgnore {
			p.set(hook.Name, TimeoutIgnored, message+", which its failurePolicy ignores")
		} else {
			p.set(hook.Name, TimedOut, message)
		}
	}
}

// settle starts the Hooks whose turn has come, and derives the run's phase from theirs.
func (p progress) settle() {
	if refusers := HooksIn(p.HookRun, State.Refuses); len(refusers) > 0 {
		p.stopWaiting()
		var stands time.Duration
		for _, hook := range refusers {
			stands = max(stands, p.standingTime(hook))
		}
		if p.finish(v1alpha1.PhaseRefused, refusers) && !Lasting(p.HookRun) {
			p.Status.ValidUntil = new(roundUp(p.now.Add(stands)))
		}
		return
	}
	open := HooksIn(p.HookRun, State.Open)
	if len(open) == 0 {
		p.finish(v1alpha1.PhasePassed, p.Spec.Hooks)
		first, _ := lapses(p.HookRun, nil)
		p.Status.HeldBy, p.Status.ValidUntil = "", new(roundUp(first))
		return
	}
	turn := slices.MinFunc(open, ByOrder).Order
	for _, hook := range open {
		if hook.Order == turn && StateOf(p.HookRun, hook.Name) != Waiting {
			p.start(hook)
		}
	}
	p.Status.Phase, p.Status.CompletedAt, p.Status.ValidUntil = v1alpha1.PhaseRunning, nil, nil
	p.summarize(HooksIn(p.HookRun, Is(Waiting)))
}

func (p progress) standingTime(refuser v1alpha1.RunHook) time.Duration {
	if StateOf(p.HookRun, refuser.Name) == Denied {
		return refuser.ValidFor.Duration
	}
	return refusalStands
}

// finish reports whether the run has only now come to phase.
func (p progress) finish(phase v1alpha1.Phase, by []v1alpha1.RunHook) bool {
	p.summarize(by)
	if p.Status.Phase == phase {
		return false
	}
	p.Status.Phase, p.Status.CompletedAt, p.Status.ValidUntil = phase, new(metav1.NewTime(p.now).Rfc3339Copy()), nil
	return true
}

func (p progress) summarize(hooks []v1alpha1.RunHook) {
	messages := make([]string, len(hooks))
	for i, hook := range hooks {
		messages[i] = fmt.Sprintf("hook %s: %s", hook.Name, MessageOf(p.HookRun, hook.Name))
	}
	p.Status.HeldBy, p.Status.Message = strings.Join(Names(hooks), ","), text.Clip(strings.Join(messages, "; "), maxMessage)
}

func (p progress) start(hook v1alpha1.RunHook) {
	step := StepOf(p.HookRun, hook.Name)
	if step == nil {
		p.Status.Steps = append(p.Status.Steps, v1alpha1.Step{Hook: hook.Name})
		step = &p.Status.Steps[len(p.Status.Steps)-1]
	}
	*step = v1alpha1.Step{Hook: hook.Name, Attempt: step.Attempt + 1}
	step.StartedAt, step.Deadline = metav1.NewTime(p.now).Rfc3339Copy(), roundUp(p.now.Add(hook.Timeout.Duration))
	if hook.Subscriber == v1alpha1.SubscriberApproval {
		p.set(hook.Name, Waiting, approvalsNeeded(hook, Supporters(p.Spec.Decisions[:p.Status.ObservedDecisions], hook.Name)))
	} else {
		p.set(hook.Name, Waiting, "no answer yet")
	}
}

// stopWaiting puts Hooks back in the queue: they did not time out, so a reopened run gives them their full time.
func (p progress) stopWaiting() {
	for _, hook := range HooksIn(p.HookRun, Is(Waiting)) {
		p.set(hook.Name, Queued, "stopped with the run")
	}
}

func (p progress) set(hook string, s State, message string) {
	at := metav1.NewTime(p.now).Rfc3339Copy()
	if s.Passes() {
		at = roundUp(p.now) // the pass ages from it
	}
	meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: hook, Status: s.status(), Reason: string(s), Message: message, LastTransitionTime: at})
}
