package hooks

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

// state is where one Hook stands in a run. It is stored as the reason of the Hook's condition.
type state string

const (
	queued  state = "Queued"
	waiting state = "Waiting"

	done      state = "Done"
	approved  state = "Approved"
	skipped   state = "Skipped"
	ignored   state = "TimeoutIgnored"
	excused   state = "FailureIgnored"
	withdrawn state = "HookDeleted"
	audited   state = "Audited"
	bypassed  state = "Bypassed"

	refused  state = "Refused"
	denied   state = "Denied"
	timedOut state = "TimedOut"
	// unable is for a subscriber that can never answer, such as a Job that cannot be made. It counts as silence.
	unable state = "Unable"
)

func (s state) passes() bool {
	return s == done || s == approved || s == skipped || s.overlooked() || s == withdrawn || s == audited || s == bypassed
}

// counts reports whether a Hook has passed in a way that can let a request through.
func (s state) counts() bool  { return s.passes() && s != withdrawn }
func (s state) refuses() bool { return s == refused || s == denied || s == timedOut || s == unable }

// overlooked reports whether a Hook passes only by its failure policy.
func (s state) overlooked() bool { return s == ignored || s == excused }

func (s state) open() bool { return !s.passes() && !s.refuses() }

func (s state) status() metav1.ConditionStatus {
	switch {
	case s.passes():
		return metav1.ConditionTrue
	case s.refuses():
		return metav1.ConditionFalse
	}
	return metav1.ConditionUnknown
}

// report is the latest word from, or about, a subscriber. Its state is waiting until the subscriber has finished.
type report struct {
	state   state
	message string
	// job and log, where set, are recorded in the step.
	job v1alpha1.JobReference
	log string
}

// progress edits the status of one run at one moment.
type progress struct {
	*v1alpha1.HookRun
	now time.Time
}

// advance moves run's status as far as its decisions, the subscribers' reports and the time allow.
// It is the whole policy of a run, and needs no client or clock.
func advance(run *v1alpha1.HookRun, reports map[string]report, now time.Time) {
	if final(run) {
		return
	}
	p := progress{run, now}
	for _, hook := range run.Spec.Hooks {
		switch carried := hook.CarriedOver; {
		case meta.FindStatusCondition(run.Status.Conditions, hook.Name) != nil:
		case run.Spec.Mode == v1alpha1.ModeAudit:
			p.set(hook.Name, audited, "would have run, but is in mode Audit")
		case run.Spec.Bypass == v1alpha1.BypassMove:
			p.set(hook.Name, bypassed, "bypassed by "+text.Line(run.Spec.Requester)+", for a move")
		case run.Spec.Bypass != "":
			p.set(hook.Name, bypassed, "bypassed by "+text.Line(run.Spec.Requester)+", to change what it selects")
		case carried != nil:
			p.set(hook.Name, state(carried.Reason), fmt.Sprintf("%s (in run %s)", carried.Message, carried.Run))
		default:
			p.set(hook.Name, queued, "waits for its turn")
		}
	}
	// Decisions come first: one that was made in time counts, however late the operator sees it.
	p.applyDecisions()
	for _, hook := range hooksIn(run, state.refuses) {
		// No request will come to start another run, so this one goes on without a Hook that is gone.
		if r := reports[hook.Name]; r.state == withdrawn && Stored(&run.Spec) {
			p.hear(hook, r)
		}
	}
	if len(hooksIn(run, state.refuses)) == 0 {
		p.applyReports(reports)
		p.applyDeadlines()
	}
	p.settle()
}

// cancel ends a run that no longer matters.
func cancel(run *v1alpha1.HookRun, why v1alpha1.Cancellation, message string, now time.Time) {
	progress{run, now}.stopWaiting()
	s := &run.Status
	s.Phase, s.Cancelled, s.Message, s.HeldBy = v1alpha1.PhaseRefused, why, "cancelled: "+message, ""
	s.CompletedAt, s.ValidUntil = new(metav1.NewTime(now).Rfc3339Copy()), nil
}

func (p progress) applyReports(reports map[string]report) {
	for _, hook := range p.Spec.Hooks {
		r, ok := reports[hook.Name]
		// Only its withdrawal can end a Hook whose turn has not come.
		if s := stateOf(p.HookRun, hook.Name); ok && (s == waiting || s == queued && r.state == withdrawn) {
			p.hear(hook, r)
		}
	}
}

func (p progress) hear(hook v1alpha1.RunHook, r report) {
	if step := stepOf(p.HookRun, hook.Name); step != nil {
		step.Job, step.Log = cmp.Or(r.job, step.Job), cmp.Or(r.log, step.Log)
	}
	if r.state == unable && hook.FailurePolicy == v1alpha1.FailurePolicyIgnore {
		r.state, r.message = excused, r.message+", which its failurePolicy ignores"
	}
	p.set(hook.Name, r.state, r.message)
}

func (p progress) applyDeadlines() {
	for _, hook := range hooksIn(p.HookRun, is(waiting)) {
		if p.now.Before(stepOf(p.HookRun, hook.Name).Deadline.Time) {
			continue
		}
		message := fmt.Sprintf("did not finish within %s (%s)", text.Duration(hook.Timeout.Duration), messageOf(p.HookRun, hook.Name))
		if hook.FailurePolicy == v1alpha1.FailurePolicyIgnore {
			p.set(hook.Name, ignored, message+", which its failurePolicy ignores")
		} else {
			p.set(hook.Name, timedOut, message)
		}
	}
}

// settle starts the Hooks whose turn has come, and derives the run's phase from theirs.
func (p progress) settle() {
	if refusers := hooksIn(p.HookRun, state.refuses); len(refusers) > 0 {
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
	open := hooksIn(p.HookRun, state.open)
	if len(open) == 0 {
		p.finish(v1alpha1.PhasePassed, p.Spec.Hooks)
		first, _ := lapses(p.HookRun, nil)
		p.Status.HeldBy, p.Status.ValidUntil = "", new(roundUp(first))
		return
	}
	turn := slices.MinFunc(open, byOrder).Order
	for _, hook := range open {
		if hook.Order == turn && stateOf(p.HookRun, hook.Name) != waiting {
			p.start(hook)
		}
	}
	p.Status.Phase, p.Status.CompletedAt, p.Status.ValidUntil = v1alpha1.PhaseRunning, nil, nil
	p.summarize(hooksIn(p.HookRun, is(waiting)))
}

func (p progress) standingTime(refuser v1alpha1.RunHook) time.Duration {
	if stateOf(p.HookRun, refuser.Name) == denied {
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
		messages[i] = fmt.Sprintf("hook %s: %s", hook.Name, messageOf(p.HookRun, hook.Name))
	}
	p.Status.HeldBy, p.Status.Message = strings.Join(names(hooks), ","), text.Clip(strings.Join(messages, "; "), maxMessage)
}

func (p progress) start(hook v1alpha1.RunHook) {
	step := stepOf(p.HookRun, hook.Name)
	if step == nil {
		p.Status.Steps = append(p.Status.Steps, v1alpha1.Step{Hook: hook.Name})
		step = &p.Status.Steps[len(p.Status.Steps)-1]
	}
	*step = v1alpha1.Step{Hook: hook.Name, Attempt: step.Attempt + 1}
	step.StartedAt, step.Deadline = metav1.NewTime(p.now).Rfc3339Copy(), roundUp(p.now.Add(hook.Timeout.Duration))
	if hook.Subscriber == v1alpha1.SubscriberApproval {
		p.set(hook.Name, waiting, approvalsNeeded(hook, supporters(p.Spec.Decisions[:p.Status.ObservedDecisions], hook.Name)))
	} else {
		p.set(hook.Name, waiting, "no answer yet")
	}
}

// stopWaiting puts Hooks back in the queue: they were not silent, so a reopened run gives them their full time.
func (p progress) stopWaiting() {
	for _, hook := range hooksIn(p.HookRun, is(waiting)) {
		p.set(hook.Name, queued, "stopped with the run")
	}
}

func (p progress) set(hook string, s state, message string) {
	at := metav1.NewTime(p.now).Rfc3339Copy()
	if s.passes() {
		at = roundUp(p.now) // the pass ages from it
	}
	meta.SetStatusCondition(&p.Status.Conditions, metav1.Condition{Type: hook, Status: s.status(), Reason: string(s), Message: message, LastTransitionTime: at})
}
