package hookrun

import (
	"fmt"
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// A requester that keeps changing its mind must neither starve nor start runs without end.
const (
	// freeRuns is how many runs may follow each other from one state of an object, within rateWindow.
	freeRuns   = 3
	rateWindow = 10 * time.Minute
	// MinInterval is the time between runs past those, and a controller's starts only once the last has ended.
	MinInterval = 10 * time.Second
	// maxGenerated is how many runs the creates of one owner may have open, or start within a MinInterval.
	maxGenerated = 16
)

// LimitError is a rate or concurrency limit that keeps a run from starting just now.
type LimitError struct{ error }

// Limitf formats a LimitError.
func Limitf(format string, args ...any) error { return LimitError{fmt.Errorf(format, args...)} }

// Choose returns the run that answers r, or nil if r is to start the next. runs are those of its key, oldest first.
func Choose(runs []v1alpha1.HookRun, r Request, now time.Time) (*v1alpha1.HookRun, error) {
	var chosen *v1alpha1.HookRun
	for i := range runs {
		run := &runs[i]
		if (i == len(runs)-1 || outlivesSuccessors(run)) && serves(run, r, now) && !r.isOutdated(runs, i) && (chosen == nil || weight(run) >= weight(chosen)) {
			chosen = run
		}
	}
	switch {
	case chosen != nil:
		return chosen.DeepCopy(), nil
	case r.Change == nil || r.Bypass != "" || len(runs) == 0:
		return nil, nil
	case r.Release != nil && r.Release.Operation == v1alpha1.OperationUninstall: // Helm would ignore the limit, and go on with no run to hold it
		return nil, nil
	case Passed(&runs[len(runs)-1]) && r.Repeats(&runs[len(runs)-1]): // the request is the same, and only a pass has lapsed
		return nil, nil
	case r.Change.Generated:
		return nil, checkConcurrency(runs, now)
	}
	return nil, checkRate(runs, r, now)
}

// askedAgain reports whether a run after runs[i] has asked hook to work again for the request of r. That run was started
// because the earlier work no longer held, as when a Pod has written to a claim since its backup.
func (r Request) askedAgain(runs []v1alpha1.HookRun, i int, hook v1alpha1.RunHook) bool {
	return Works(hook) && slices.ContainsFunc(runs[i+1:], func(later v1alpha1.HookRun) bool {
		j := slices.IndexFunc(later.Spec.Hooks, SameAs(hook))
		return j >= 0 && later.Spec.Hooks[j].CarriedOver == nil && r.Repeats(&later)
	})
}

func (r Request) isOutdated(runs []v1alpha1.HookRun, i int) bool {
	return Passed(&runs[i]) && (isOvertaken(runs, i) || slices.ContainsFunc(r.Hooks, func(hook v1alpha1.RunHook) bool { return r.askedAgain(runs, i, hook) }))
}

// outlivesSuccessors keeps the verdict on one request while another is being asked for.
func outlivesSuccessors(run *v1alpha1.HookRun) bool {
	if run.Spec.Event == v1alpha1.AfterReady {
		return false
	}
	return ChangeOf(&run.Spec).Generated || Passed(run) || Refusing(run) && !Stored(&run.Spec)
}

// weight lets a refusal of this very change beat the pass of a larger one.
func weight(run *v1alpha1.HookRun) int {
	switch {
	case Refusing(run):
		return 2
	case Passed(run):
		return 1
	}
	return 0
}

// serves reports whether run answers r now.
func serves(run *v1alpha1.HookRun, r Request, now time.Time) bool {
	in := func(hooks []v1alpha1.RunHook) func(v1alpha1.RunHook) bool {
		return func(hook v1alpha1.RunHook) bool { return slices.ContainsFunc(hooks, SameAs(hook)) }
	}
	if run.Status.Cancelled != "" {
		return false
	}
	// Only a stored pass can be carried over. A run that is about to pass must get that far, or its approval would be lost.
	lapsed := Passed(run) && r.HasLapsed(run, now)
	if run.Status.Phase == "" || Undecided(run) {
		run = Preview(run, now)
	}
	switch {
	case r.waivesWhatHolds(run):
		return false
	case run.Status.Phase == v1alpha1.PhaseRefused:
		return (Stands(run, now) || Stored(&run.Spec)) && r.isRefusedBy(run) && slices.ContainsFunc(HooksIn(run, State.Refuses), in(r.Hooks))
	case !r.Repeats(run), lapsed:
		return false
	case Running(run) && slices.ContainsFunc(run.Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.Approvers < r.approversOf(hook) }):
		return false
	case Running(run) && MustBeUnused(&run.Spec) && !MustBeUnused(&r.HookRunSpec):
		return false // it may be waiting for a Pod that only this delete of the namespace would stop
	}
	asked := in(HooksIn(run, func(r State) bool { return r != HookDeleted }))
	return !slices.ContainsFunc(r.Hooks, func(h v1alpha1.RunHook) bool { return !asked(h) }) &&
		!slices.ContainsFunc(HooksIn(run, State.Open), in(r.NotSelecting))
}

// checkRate says why r may not supersede the latest run yet, if so.
func checkRate(runs []v1alpha1.HookRun, r Request, now time.Time) error {
	latest, tries := &runs[len(runs)-1], 0
	for i := len(runs) - 1; i >= 0 && tries < freeRuns; i-- {
		run := &runs[i]
		if ChangeOf(&run.Spec).Base != r.Change.Base || latest.CreationTimestamp.Sub(run.CreationTimestamp.Time) > rateWindow ||
			!Stored(&run.Spec) && run.Spec.Object.Generation != r.Object.Generation {
			break
		}
		tries++
	}
	switch {
	case tries < freeRuns:
	// People approve whatever run they find, so they cannot be starved, and may be waiting for a corrected change.
	case r.ByController && Running(latest) && (!NeedsPerson(latest) || now.Sub(latest.CreationTimestamp.Time) < rateWindow):
		return Limitf("the requested change keeps changing, so run %s, for an earlier one, is not superseded; see `interlock runs %[1]s`", latest.Name)
	case now.Sub(latest.CreationTimestamp.Time) < MinInterval:
		return Limitf("the requested change keeps changing, so a new run starts at most every %s", MinInterval)
	}
	return nil
}

// checkConcurrency is checkRate for creates by generateName. Their runs go side by side, since one owner may want several
// different objects.
func checkConcurrency(runs []v1alpha1.HookRun, now time.Time) error {
	active := 0
	for i := range runs {
		if Running(&runs[i]) || now.Sub(runs[i].CreationTimestamp.Time) < MinInterval {
			active++
		}
	}
	if active >= maxGenerated {
		return Limitf("%d runs for other objects of its owner are open or have just begun, which is the limit", maxGenerated)
	}
	return nil
}
