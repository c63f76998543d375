// Package hookrun is the policy of a HookRun: its states and decisions, which request it answers, when its passes lapse,
// and when it is collected. It has no client and no clock.
package hookrun

import (
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// State is where one Hook stands in a run. It is stored as the reason of the Hook's condition.
type State string

// The states. The first two are open, the next nine pass, and the last four refuse.
const (
	Queued  State = "Queued"
	Waiting State = "Waiting"

	Done           State = "Done"
	Approved       State = "Approved"
	Skipped        State = "Skipped"
	TimeoutIgnored State = "TimeoutIgnored"
	FailureIgnored State = "FailureIgnored"
	HookDeleted    State = "HookDeleted"
	Audited        State = "Audited"
	Bypassed       State = "Bypassed"
	Waived         State = "Waived"

	Refused  State = "Refused"
	Denied   State = "Denied"
	TimedOut State = "TimedOut"
	// Unable is for a subscriber that can never answer, such as a Job that cannot be made. The failure policy applies to it.
	Unable State = "Unable"
)

// Passes reports whether the Hook lets the object go on.
func (s State) Passes() bool {
	return s == Done || s == Approved || s == Skipped || s.Ignored() || s == HookDeleted || s == Audited || s == Bypassed || s == Waived
}

// counts reports whether a Hook has passed in a way that can let a request through.
func (s State) counts() bool { return s.Passes() && s != HookDeleted }

// Refuses reports whether the Hook keeps the object from going on.
func (s State) Refuses() bool { return s == Refused || s == Denied || s == TimedOut || s == Unable }

// Ignored reports whether a Hook passes only by its failure policy.
func (s State) Ignored() bool { return s == TimeoutIgnored || s == FailureIgnored }

// Open reports whether the Hook has yet to pass or refuse.
func (s State) Open() bool { return !s.Passes() && !s.Refuses() }

func (s State) status() metav1.ConditionStatus {
	switch {
	case s.Passes():
		return metav1.ConditionTrue
	case s.Refuses():
		return metav1.ConditionFalse
	}
	return metav1.ConditionUnknown
}

// StateOf returns where the named Hook stands in run.
func StateOf(run *v1alpha1.HookRun, hook string) State {
	if condition := meta.FindStatusCondition(run.Status.Conditions, hook); condition != nil {
		return State(condition.Reason)
	}
	return Queued
}

// MessageOf returns the latest word on the named Hook in run.
func MessageOf(run *v1alpha1.HookRun, hook string) string {
	if condition := meta.FindStatusCondition(run.Status.Conditions, hook); condition != nil {
		return condition.Message
	}
	return ""
}

// StepOf returns the named Hook's latest attempt, or nil if its turn has not come.
func StepOf(run *v1alpha1.HookRun, hook string) *v1alpha1.Step {
	if i := slices.IndexFunc(run.Status.Steps, func(s v1alpha1.Step) bool { return s.Hook == hook }); i >= 0 {
		return &run.Status.Steps[i]
	}
	return nil
}

// HooksIn returns those of run's Hooks whose state matches.
func HooksIn(run *v1alpha1.HookRun, match func(State) bool) []v1alpha1.RunHook {
	return slices.DeleteFunc(slices.Clone(run.Spec.Hooks), func(h v1alpha1.RunHook) bool { return !match(StateOf(run, h.Name)) })
}

// Is matches one state.
func Is(want State) func(State) bool { return func(s State) bool { return s == want } }
