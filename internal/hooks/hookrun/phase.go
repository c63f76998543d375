package hookrun

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/profile"
)

// Running reports whether run still holds its object. A run that has no status yet does.
func Running(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == "" || run.Status.Phase == v1alpha1.PhaseRunning
}

// Passed reports whether all Hooks of run have passed. Their passes may have lapsed since.
func Passed(run *v1alpha1.HookRun) bool { return run.Status.Phase == v1alpha1.PhasePassed }

// Refusing reports whether run has refused, and no decision waits to overrule that.
func Refusing(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == "" && !Undecided(run)
}

// NeedsPerson reports whether run waits for an approval.
func NeedsPerson(run *v1alpha1.HookRun) bool {
	return slices.ContainsFunc(HooksIn(run, Is(Waiting)), IsApproval)
}

// OnlyWindowsHold reports whether run waits for nothing but the time.
func OnlyWindowsHold(run *v1alpha1.HookRun) bool {
	waiting := HooksIn(run, Is(Waiting))
	return len(waiting) > 0 && !slices.ContainsFunc(waiting, func(hook v1alpha1.RunHook) bool { return hook.Subscriber != v1alpha1.SubscriberWindow })
}

// Stands reports whether run answers a request made now: it is running, or its verdict has not lapsed.
func Stands(run *v1alpha1.HookRun, now time.Time) bool {
	return IsOpen(run) || run.Status.ValidUntil != nil && now.Before(run.Status.ValidUntil.Time)
}

// Holding reports whether run keeps a request from going through now: it is running, or its refusal stands.
func Holding(run *v1alpha1.HookRun, now time.Time) bool {
	return !Final(run) && Stands(run, now)
}

// Stored reports whether a run's event has happened to its object already, so that no request waits for it.
func Stored(spec *v1alpha1.HookRunSpec) bool {
	return spec.Hold == v1alpha1.HoldReconcile || spec.Event == v1alpha1.Finalize || spec.Event == v1alpha1.AfterReady || profile.IsPoint(spec.Event)
}

// Lasting reports whether run has refused, and keeps its object paused or finalized until someone acts.
func Lasting(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == "" && Stored(&run.Spec) && run.Spec.Event != v1alpha1.AfterReady
}

// IsOpen reports whether the run controller must keep watching run.
func IsOpen(run *v1alpha1.HookRun) bool { return Running(run) || Lasting(run) }

// Final reports whether nothing can change run's verdict any more.
func Final(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhasePassed || run.Status.Cancelled != ""
}

// Undecided reports whether run has decisions that its status does not show yet.
func Undecided(run *v1alpha1.HookRun) bool {
	return !Final(run) && run.Status.ObservedDecisions < len(run.Spec.Decisions)
}

// OnlyRecords reports whether a run holds nothing and asks nobody.
func OnlyRecords(spec *v1alpha1.HookRunSpec) bool {
	return spec.Mode == v1alpha1.ModeAudit || spec.Bypass != ""
}

// MustBeUnused reports whether a run's http and job steps wait until nothing uses its object. In a namespace's
// delete they cannot, since the Pods go only once that delete is accepted.
func MustBeUnused(spec *v1alpha1.HookRunSpec) bool {
	object := spec.Object
	return spec.Event == v1alpha1.BeforeDelete && spec.DeletedWith == nil && !Stored(spec) &&
		object.APIVersion == "v1" && (object.Kind == "PersistentVolumeClaim" || object.Kind == "PersistentVolume")
}

// Deadline is the earliest deadline among the Hooks that run waits for. It is zero if there are none.
func Deadline(run *v1alpha1.HookRun) time.Time {
	var earliest time.Time
	for _, hook := range HooksIn(run, Is(Waiting)) {
		if deadline := StepOf(run, hook.Name).Deadline.Time; earliest.IsZero() || deadline.Before(earliest) {
			earliest = deadline
		}
	}
	return earliest
}

// HookDeadline is the deadline of the named Hook while run waits for it, and otherwise zero.
func HookDeadline(run *v1alpha1.HookRun, hook string) time.Time {
	if step := StepOf(run, hook); step != nil && StateOf(run, hook) == Waiting {
		return step.Deadline.Time
	}
	return time.Time{}
}

// stalledAfter outlasts a change of leader.
const stalledAfter = 30 * time.Second

// Stalled reports whether run is still running well after its deadline, as when its status cannot be written.
// That is an outage, so the failure policy must apply.
func Stalled(run *v1alpha1.HookRun, now time.Time) bool {
	if run.Status.Phase == "" {
		run = Preview(run, run.CreationTimestamp.Time)
	}
	deadline := Deadline(run)
	return Running(run) && !deadline.IsZero() && now.Sub(deadline) > stalledAfter
}

// Compare orders the runs of one event on one object. Two share a sequence if one was numbered by a cache that
// had yet to see the other.
func Compare(a, b v1alpha1.HookRun) int {
	return cmp.Or(cmp.Compare(a.Spec.Sequence, b.Spec.Sequence), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
}

// ChangeOf returns a run's change, or an empty one if it has none.
func ChangeOf(spec *v1alpha1.HookRunSpec) v1alpha1.RunChange {
	if spec.Change == nil {
		return v1alpha1.RunChange{}
	}
	return *spec.Change
}
