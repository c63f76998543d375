package hookrun

import (
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// passHolds reports whether the pass that hook has in a passed run is good for s now.
func (r Request) passHolds(run *v1alpha1.HookRun, hook v1alpha1.RunHook, now time.Time) bool {
	switch state := StateOf(run, hook.Name); {
	case !state.counts():
		return false
	case r.Event == v1alpha1.AfterReady: // nothing is let through by it
		return true
	case run.Status.Release.BegunAt != nil: // a release is judged at its first write, so that it is not stopped halfway
		return UnderWay(run, now)
	case passedOnlyBy(run, hook, r.Requester):
		return false
	case !r.AcceptedAt.IsZero() && !run.Status.CompletedAt.After(r.AcceptedAt):
		// The namespace's delete was admitted on this pass, and its controller only carries that out.
		return r.AcceptedAt.Before(lapsesAt(run, hook, r.Together))
	case r.tooFewPassed(run, hook), state == Waived && !r.IsWaived(hook):
		return false
	case state == Done && slices.Contains(r.Unmet, hook.Name):
		return false
	}
	return now.Before(lapsesAt(run, hook, r.Together))
}

// passedBy returns the users whose decisions passed hook.
func passedBy(run *v1alpha1.HookRun, hook v1alpha1.RunHook) []string {
	switch s := StateOf(run, hook.Name); {
	case s != Approved && s != Skipped:
		return nil
	case IsCarriedOver(run, hook):
		return hook.CarriedOver.By
	}
	// The Hook has passed, so a denial or retry after the last approval has had no effect.
	decisions := run.Spec.Decisions
	for len(decisions) > 0 && (decisions[len(decisions)-1].Hook != hook.Name || !Supports(decisions[len(decisions)-1].Action)) {
		decisions = decisions[:len(decisions)-1]
	}
	return Supporters(decisions, hook.Name)
}

// tooFewPassed reports whether people passed hook, but fewer than r needs. Whoever repeats a request does not count for it.
func (r Request) tooFewPassed(run *v1alpha1.HookRun, hook v1alpha1.RunHook) bool {
	by, i := passedBy(run, hook), slices.IndexFunc(r.Hooks, SameAs(hook))
	if len(by) == 0 || i < 0 {
		return false
	}
	others := len(by)
	if !allowsSelf(run, hook) && slices.Contains(by, r.Requester) {
		others--
	}
	return others < peopleNeeded(r.Hooks[i], StateOf(run, hook.Name) == Skipped)
}

func allowsSelf(run *v1alpha1.HookRun, hook v1alpha1.RunHook) bool {
	return hook.AllowSelfApprove || hook.AllowSelfSkip && StateOf(run, hook.Name) == Skipped
}

// passedOnlyBy reports whether the pass would be user's approval of their own request. The admission policy refuses
// that to whoever started the run, but anyone can repeat a request that someone else has started.
func passedOnlyBy(run *v1alpha1.HookRun, hook v1alpha1.RunHook, user string) bool {
	return !allowsSelf(run, hook) && slices.Equal(passedBy(run, hook), []string{user})
}

// HasLapsed reports whether any pass in a passed run, of the Hooks that r needs, is no longer good.
func (r Request) HasLapsed(run *v1alpha1.HookRun, now time.Time) bool {
	return slices.ContainsFunc(HooksIn(run, State.counts), func(hook v1alpha1.RunHook) bool {
		return slices.ContainsFunc(r.Hooks, SameAs(hook)) && !r.passHolds(run, hook, now)
	})
}

// WithCarriedPasses returns the Hooks for the next run of r. Those whose pass for the same request is still good
// bring it along. runs are oldest first.
func WithCarriedPasses(runs []v1alpha1.HookRun, r Request, now time.Time) []v1alpha1.RunHook {
	hooks, last := slices.Clone(r.Hooks), lastPass(runs, r)
	if last < 0 || OnlyRecords(&r.HookRunSpec) || r.Event == v1alpha1.AfterReady {
		return hooks
	}
	run := &runs[last]
	for _, had := range run.Spec.Hooks {
		i := slices.IndexFunc(hooks, SameAs(had))
		if i < 0 || StateOf(run, had.Name) == Waived || !r.passHolds(run, had, now) || r.askedAgain(runs, last, had) {
			continue
		}
		carried := v1alpha1.CarriedPass{Run: run.Name, Reason: string(StateOf(run, had.Name)), Message: MessageOf(run, had.Name), By: passedBy(run, had)}
		if IsCarriedOver(run, had) {
			carried = *had.CarriedOver
		}
		// A step of another run that is under way counts until its deadline, which it may never reach.
		left := min(lapsesAt(run, had, r.Together).Sub(now), had.ValidFor.Duration)
		carried.ValidUntil = roundUp(now.Add(left))
		hooks[i].CarriedOver = &carried
	}
	return hooks
}

// lastPass returns the index of the latest run that passed for the request of r. It is -1 if there is none, or if
// someone has denied that request since.
func lastPass(runs []v1alpha1.HookRun, r Request) int {
	for i := range slices.Backward(runs) {
		switch run := &runs[i]; {
		case !r.Repeats(run):
		case len(HooksIn(run, Is(Denied))) > 0, isOvertaken(runs, i):
			return -1
		case Passed(run):
			return i
		}
	}
	return -1
}
