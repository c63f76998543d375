package hookrun

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// This file says when a Hook's pass lapses. Each ages from the end of its own step, with two exceptions without
// which a request could never get through:
//   - a pass does not age while other Hooks whose pass has lapsed work again;
//   - the passes within one delete of a namespace or CRD age from the end of the last.
//
// Waiting for a person or a condition can take days, so a backup always ages meanwhile.

// Period is the time that one step took. For a step that has not ended, it lasts until the deadline.
type Period struct {
	start, end time.Time
	works      bool
	// lastEnd is the latest end of this period and all that start before it. lastWork counts only those that work.
	lastEnd, lastWork time.Time
}

// PeriodsOf returns those of the steps in runs that have passed or may yet, by start.
func PeriodsOf(runs ...v1alpha1.HookRun) (periods []Period) {
	for i := range runs {
		run := &runs[i]
		if run.Status.Phase == "" {
			run = Preview(run, run.CreationTimestamp.Time)
		}
		for _, hook := range run.Spec.Hooks {
			switch step, s := StepOf(run, hook.Name), StateOf(run, hook.Name); {
			case step == nil || run.Status.Cancelled != "":
			case s == Waiting:
				periods = append(periods, Period{start: step.StartedAt.Time, end: step.Deadline.Time, works: Works(hook)})
			case s.Passes():
				periods = append(periods, Period{start: step.StartedAt.Time, end: passedAt(run, hook.Name), works: Works(hook)})
			}
		}
	}
	slices.SortFunc(periods, func(a, b Period) int { return a.start.Compare(b.start) })
	var lastEnd, lastWork time.Time
	for i, p := range periods {
		lastEnd = later(lastEnd, p.end)
		if p.works {
			lastWork = later(lastWork, p.end)
		}
		periods[i].lastEnd, periods[i].lastWork = lastEnd, lastWork
	}
	return periods
}

func passedAt(run *v1alpha1.HookRun, hook string) time.Time {
	return meta.FindStatusCondition(run.Status.Conditions, hook).LastTransitionTime.Time
}

// timeAtWork is how long any http or job step of run was under way after since.
func timeAtWork(run *v1alpha1.HookRun, since time.Time) (total time.Duration) {
	counted := since
	for _, p := range PeriodsOf(*run) {
		if p.works && p.end.After(counted) {
			total += p.end.Sub(later(p.start, counted))
			counted = p.end
		}
	}
	return total
}

// lapsesAt is when the pass that hook has in run lapses. together are the periods of all runs in the same delete of
// a namespace or CRD, if the pass is used for one.
func lapsesAt(run *v1alpha1.HookRun, hook v1alpha1.RunHook, together []Period) time.Time {
	lapses := passedAt(run, hook.Name).Add(hook.ValidFor.Duration)
	switch {
	case IsCarriedOver(run, hook):
		lapses = hook.CarriedOver.ValidUntil.Add(timeAtWork(run, time.Time{}))
	case !Works(hook) && slices.ContainsFunc(run.Spec.Hooks, func(h v1alpha1.RunHook) bool { return h.CarriedOver != nil }):
		// A second approval may have let backups lapse, and must not itself lapse while they are made again.
		lapses = lapses.Add(timeAtWork(run, passedAt(run, hook.Name)))
	}
	for {
		// Only the steps that began before the pass lapsed count, or a later one would revive an old pass.
		begun, _ := slices.BinarySearchFunc(together, lapses, func(p Period, t time.Time) int { return p.start.Compare(t) })
		if begun == 0 {
			return lapses
		}
		last := together[begun-1].lastWork
		if IsApproval(hook) {
			last = together[begun-1].lastEnd
		}
		if !last.Add(hook.ValidFor.Duration).After(lapses) {
			return lapses
		}
		lapses = last.Add(hook.ValidFor.Duration)
	}
}

// IsCarriedOver reports whether hook has its pass from an earlier run. It is false again once a denial and a retry have had the Hook asked in this run.
func IsCarriedOver(run *v1alpha1.HookRun, hook v1alpha1.RunHook) bool {
	return hook.CarriedOver != nil && StepOf(run, hook.Name) == nil
}

// lapses returns when the first and the last pass of a passed run lapse. With no pass, both are its end.
func lapses(run *v1alpha1.HookRun, together []Period) (first, last time.Time) {
	var times []time.Time
	for _, hook := range HooksIn(run, State.counts) {
		times = append(times, lapsesAt(run, hook, together))
	}
	if len(times) == 0 {
		return run.Status.CompletedAt.Time, run.Status.CompletedAt.Time
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
}

// Lapsed names the Hooks of a passed run that a repeat of its request would ask again.
func Lapsed(run *v1alpha1.HookRun, now time.Time) []string {
	return Names(slices.DeleteFunc(HooksIn(run, State.counts), func(hook v1alpha1.RunHook) bool { return now.Before(lapsesAt(run, hook, nil)) }))
}

// RepeatBefore is when the requester of a passed run would have to ask an approver again, or else start over.
func RepeatBefore(run *v1alpha1.HookRun) time.Time {
	_, before := lapses(run, nil)
	for _, hook := range HooksIn(run, State.counts) {
		if at := lapsesAt(run, hook, nil); IsApproval(hook) && at.Before(before) {
			before = at
		}
	}
	return before
}

// roundUp is for stored times, which have whole seconds. Nobody should get less time than promised.
func roundUp(t time.Time) metav1.Time { return metav1.NewTime(t.Add(time.Second - 1)).Rfc3339Copy() }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
