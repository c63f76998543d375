package hooks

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

// period is the time that one step took. For a step that has not ended, it lasts until the deadline.
type period struct {
	start, end time.Time
	works      bool
	// lastEnd is the latest end of this period and all that start before it. lastWork counts only those that work.
	lastEnd, lastWork time.Time
}

// works reports whether hook does something, such as a backup, rather than wait for a person or a condition.
func works(hook v1alpha1.RunHook) bool {
	return hook.Subscriber == v1alpha1.SubscriberHTTP || hook.Subscriber == v1alpha1.SubscriberJob
}

// periodsOf returns those of the steps in runs that have passed or may yet, by start.
func periodsOf(runs ...v1alpha1.HookRun) (periods []period) {
	for i := range runs {
		run := &runs[i]
		if run.Status.Phase == "" {
			run = Preview(run, run.CreationTimestamp.Time)
		}
		for _, hook := range run.Spec.Hooks {
			switch step, s := stepOf(run, hook.Name), stateOf(run, hook.Name); {
			case step == nil || run.Status.Cancelled != "":
			case s == waiting:
				periods = append(periods, period{start: step.StartedAt.Time, end: step.Deadline.Time, works: works(hook)})
			case s.passes():
				periods = append(periods, period{start: step.StartedAt.Time, end: passedAt(run, hook.Name), works: works(hook)})
			}
		}
	}
	slices.SortFunc(periods, func(a, b period) int { return a.start.Compare(b.start) })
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
	for _, p := range periodsOf(*run) {
		if p.works && p.end.After(counted) {
			total += p.end.Sub(later(p.start, counted))
			counted = p.end
		}
	}
	return total
}

// lapsesAt is when the pass that hook has in run lapses. together are the periods of all runs in the same delete of
// a namespace or CRD, if the pass is used for one.
func lapsesAt(run *v1alpha1.HookRun, hook v1alpha1.RunHook, together []period) time.Time {
	lapses := passedAt(run, hook.Name).Add(hook.ValidFor.Duration)
	switch {
	case isCarriedOver(run, hook):
		lapses = hook.CarriedOver.ValidUntil.Add(timeAtWork(run, time.Time{}))
	case !works(hook) && slices.ContainsFunc(run.Spec.Hooks, func(h v1alpha1.RunHook) bool { return h.CarriedOver != nil }):
		// A second approval may have let backups lapse, and must not itself lapse while they are made again.
		lapses = lapses.Add(timeAtWork(run, passedAt(run, hook.Name)))
	}
	for {
		// Only the steps that began before the pass lapsed count, or a later one would revive an old pass.
		begun, _ := slices.BinarySearchFunc(together, lapses, func(p period, t time.Time) int { return p.start.Compare(t) })
		if begun == 0 {
			return lapses
		}
		last := together[begun-1].lastWork
		if isApproval(hook) {
			last = together[begun-1].lastEnd
		}
		if !last.Add(hook.ValidFor.Duration).After(lapses) {
			return lapses
		}
		lapses = last.Add(hook.ValidFor.Duration)
	}
}

// isCarriedOver is false again once a denial and a retry have had the Hook asked in this run.
func isCarriedOver(run *v1alpha1.HookRun, hook v1alpha1.RunHook) bool {
	return hook.CarriedOver != nil && stepOf(run, hook.Name) == nil
}

// lapses returns when the first and the last pass of a passed run lapse. With no pass, both are its end.
func lapses(run *v1alpha1.HookRun, together []period) (first, last time.Time) {
	var times []time.Time
	for _, hook := range hooksIn(run, state.counts) {
		times = append(times, lapsesAt(run, hook, together))
	}
	if len(times) == 0 {
		return run.Status.CompletedAt.Time, run.Status.CompletedAt.Time
	}
	return slices.MinFunc(times, time.Time.Compare), slices.MaxFunc(times, time.Time.Compare)
}

// Lapsed names the Hooks of a passed run that a repeat of its request would ask again.
func Lapsed(run *v1alpha1.HookRun, now time.Time) []string {
	return names(slices.DeleteFunc(hooksIn(run, state.counts), func(hook v1alpha1.RunHook) bool { return now.Before(lapsesAt(run, hook, nil)) }))
}

// RepeatBefore is when the requester of a passed run would have to ask an approver again, or else start over.
func RepeatBefore(run *v1alpha1.HookRun) time.Time {
	_, before := lapses(run, nil)
	for _, hook := range hooksIn(run, state.counts) {
		if at := lapsesAt(run, hook, nil); isApproval(hook) && at.Before(before) {
			before = at
		}
	}
	return before
}

// passHolds reports whether the pass that hook has in a passed run is good for s now.
func (s subject) passHolds(run *v1alpha1.HookRun, hook v1alpha1.RunHook, now time.Time) bool {
	switch state := stateOf(run, hook.Name); {
	case !state.counts():
		return false
	case s.Event == v1alpha1.AfterReady: // nothing is let through by it
		return true
	case passedOnlyBy(run, hook, s.Requester):
		return false
	case !s.acceptedAt.IsZero() && !run.Status.CompletedAt.After(s.acceptedAt):
		// The namespace's delete was admitted on this pass, and its controller only carries that out.
		return s.acceptedAt.Before(lapsesAt(run, hook, s.together))
	case tooFewPassed(run, hook, s.approversOf(hook)):
		return false
	case state == done && slices.Contains(s.unmet, hook.Name):
		return false
	}
	return now.Before(lapsesAt(run, hook, s.together))
}

// passedBy returns the users whose decisions passed hook.
func passedBy(run *v1alpha1.HookRun, hook v1alpha1.RunHook) []string {
	switch s := stateOf(run, hook.Name); {
	case s != approved && s != skipped:
		return nil
	case isCarriedOver(run, hook):
		return hook.CarriedOver.By
	}
	// The Hook has passed, so a denial or retry after the last approval has had no effect.
	decisions := run.Spec.Decisions
	for len(decisions) > 0 && (decisions[len(decisions)-1].Hook != hook.Name || !supports(decisions[len(decisions)-1].Action)) {
		decisions = decisions[:len(decisions)-1]
	}
	return supporters(decisions, hook.Name)
}

// tooFewPassed reports whether people passed hook, but fewer than a request with a hidden requester needs.
func tooFewPassed(run *v1alpha1.HookRun, hook v1alpha1.RunHook, approvers int32) bool {
	by := passedBy(run, hook)
	return len(by) > 0 && len(by) < int(approvers) && (!hook.AllowSelfSkip || stateOf(run, hook.Name) != skipped)
}

// passedOnlyBy reports whether the pass would be user's approval of their own request. The admission policy refuses
// that to whoever started the run, but anyone can repeat a request that someone else has started.
func passedOnlyBy(run *v1alpha1.HookRun, hook v1alpha1.RunHook, user string) bool {
	allowed := hook.AllowSelfApprove || hook.AllowSelfSkip && stateOf(run, hook.Name) == skipped
	return !allowed && slices.Equal(passedBy(run, hook), []string{user})
}

// hasLapsed reports whether any pass in a passed run, of the Hooks that s needs, is no longer good.
func (s subject) hasLapsed(run *v1alpha1.HookRun, now time.Time) bool {
	return slices.ContainsFunc(hooksIn(run, state.counts), func(hook v1alpha1.RunHook) bool {
		return slices.ContainsFunc(s.Hooks, sameAs(hook)) && !s.passHolds(run, hook, now)
	})
}

// withCarriedPasses returns the Hooks for the next run of s. Those whose pass for the same request is still good
// bring it along. runs are oldest first.
func withCarriedPasses(runs []v1alpha1.HookRun, s subject, now time.Time) []v1alpha1.RunHook {
	hooks, last := slices.Clone(s.Hooks), lastPass(runs, s)
	if last < 0 || onlyRecords(&s.HookRunSpec) || s.Event == v1alpha1.AfterReady {
		return hooks
	}
	run := &runs[last]
	for _, had := range run.Spec.Hooks {
		i := slices.IndexFunc(hooks, sameAs(had))
		if i < 0 || !s.passHolds(run, had, now) || s.askedAgain(runs, last, had) {
			continue
		}
		carried := v1alpha1.CarriedPass{Run: run.Name, Reason: string(stateOf(run, had.Name)), Message: messageOf(run, had.Name), By: passedBy(run, had)}
		if isCarriedOver(run, had) {
			carried = *had.CarriedOver
		}
		// A step of another run that is under way counts until its deadline, which it may never reach.
		left := min(lapsesAt(run, had, s.together).Sub(now), had.ValidFor.Duration)
		carried.ValidUntil = roundUp(now.Add(left))
		hooks[i].CarriedOver = &carried
	}
	return hooks
}

// lastPass returns the index of the latest run that passed for the request of s. It is -1 if there is none, or if
// someone has denied that request since.
func lastPass(runs []v1alpha1.HookRun, s subject) int {
	for i := range slices.Backward(runs) {
		switch run := &runs[i]; {
		case !s.asksAs(run):
		case len(hooksIn(run, is(denied))) > 0:
			return -1
		case passed(run):
			return i
		}
	}
	return -1
}

// roundUp is for stored times, which have whole seconds. Nobody should get less time than promised.
func roundUp(t time.Time) metav1.Time { return metav1.NewTime(t.Add(time.Second - 1)).Rfc3339Copy() }

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
