package hooks

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/profile"
)

// maxMessage leaves room for commands in a warning, which the API server cuts short beyond 4,096 characters.
const maxMessage = 2048

// Running reports whether run still holds its object. A run that has no status yet does.
func Running(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == "" || run.Status.Phase == v1alpha1.PhaseRunning
}

// Stands reports whether run answers a request made now: it is running, or its verdict has not lapsed.
func Stands(run *v1alpha1.HookRun, now time.Time) bool {
	return isOpen(run) || run.Status.ValidUntil != nil && now.Before(run.Status.ValidUntil.Time)
}

// Stored reports whether a run's event has happened to its object already, so that no request waits for it.
func Stored(spec *v1alpha1.HookRunSpec) bool {
	return spec.Hold == v1alpha1.HoldReconcile || spec.Event == v1alpha1.Finalize || spec.Event == v1alpha1.AfterReady || profile.IsPoint(spec.Event)
}

// Lasting reports whether run has refused, and keeps its object paused or finalized until someone acts.
func Lasting(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == "" && Stored(&run.Spec) && run.Spec.Event != v1alpha1.AfterReady
}

// isOpen reports whether the runner must keep an eye on run.
func isOpen(run *v1alpha1.HookRun) bool { return Running(run) || Lasting(run) }

// Deadline is the earliest deadline among the Hooks that run waits for. It is zero if there are none.
func Deadline(run *v1alpha1.HookRun) time.Time {
	var earliest time.Time
	for _, hook := range hooksIn(run, is(waiting)) {
		if deadline := stepOf(run, hook.Name).Deadline.Time; earliest.IsZero() || deadline.Before(earliest) {
			earliest = deadline
		}
	}
	return earliest
}

// CompareRuns orders the runs of one event on one object. Two share a sequence if one was numbered by a cache that
// had yet to see the other.
func CompareRuns(a, b v1alpha1.HookRun) int {
	return cmp.Or(cmp.Compare(a.Spec.Sequence, b.Spec.Sequence), a.CreationTimestamp.Compare(b.CreationTimestamp.Time), strings.Compare(a.Name, b.Name))
}

// final reports whether nothing can change run's verdict any more.
func final(run *v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhasePassed || run.Status.Cancelled != ""
}

// undecided reports whether run has decisions that its status does not show yet.
func undecided(run *v1alpha1.HookRun) bool {
	return !final(run) && run.Status.ObservedDecisions < len(run.Spec.Decisions)
}

func stateOf(run *v1alpha1.HookRun, hook string) state {
	if condition := meta.FindStatusCondition(run.Status.Conditions, hook); condition != nil {
		return state(condition.Reason)
	}
	return queued
}

func messageOf(run *v1alpha1.HookRun, hook string) string {
	if condition := meta.FindStatusCondition(run.Status.Conditions, hook); condition != nil {
		return condition.Message
	}
	return ""
}

func stepOf(run *v1alpha1.HookRun, hook string) *v1alpha1.Step {
	if i := slices.IndexFunc(run.Status.Steps, func(s v1alpha1.Step) bool { return s.Hook == hook }); i >= 0 {
		return &run.Status.Steps[i]
	}
	return nil
}

func hooksIn(run *v1alpha1.HookRun, match func(state) bool) []v1alpha1.RunHook {
	return slices.DeleteFunc(slices.Clone(run.Spec.Hooks), func(h v1alpha1.RunHook) bool { return !match(stateOf(run, h.Name)) })
}

func is(want state) func(state) bool { return func(s state) bool { return s == want } }

func byOrder(a, b v1alpha1.RunHook) int {
	return cmp.Or(cmp.Compare(a.Order, b.Order), strings.Compare(a.Name, b.Name))
}

func names(hooks []v1alpha1.RunHook) []string {
	out := make([]string, len(hooks))
	for i, hook := range hooks {
		out[i] = hook.Name
	}
	return out
}

// Describe names an object as a person would: "Deployment shop/web".
func Describe(object v1alpha1.ObjectReference) string {
	return object.Kind + " " + strings.TrimPrefix(object.Namespace+"/"+object.Name, "/")
}
