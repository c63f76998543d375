package check

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

const (
	// rounding is what a pass may gain because a run's times have whole seconds.
	rounding = time.Second
	// inFlight is how long the operator's own write may take to reach the API server, once it has checked the pass.
	inFlight = 2 * time.Second
)

// passedIn names the runs in which the Hook's subscriber, or an approver, had said yes to p in time.
func (h *history) passedIn(p passage) (runs []string) {
	if p.hook.Spec.Approval == nil {
		for _, c := range h.Calls {
			if c.Hook == p.hook.Name && c.Event == p.event && c.Object.key() == p.key && p.such(c.Object.Spec) && !c.Finished.IsZero() && c.Finished.Before(p.by) {
				runs = append(runs, c.Run)
			}
		}
		return runs
	}
	for _, name := range h.runsOf(p.subject) {
		if len(h.approvers(name, p.hook.Name, p.by)) > 0 {
			runs = append(runs, name)
		}
	}
	return runs
}

// passesFresh counts as its cases the passages for which a pass older than validFor was at hand.
func passesFresh(h *history, result *Result) {
	for p := range h.passages {
		runs, aged, fresh := h.passedIn(p), false, false
		for _, run := range runs {
			ended := h.passedAt(run, p.hook.Name)
			aged = aged || ended.Add(validFor(p.hook)).Before(p.by)
			fresh = fresh || slices.ContainsFunc(p.writes, func(r request) bool { return r.began().Before(h.lapsesAt(p, ended, r)) })
		}
		if aged {
			result.expect(fresh, "%s, when the passes of hook %s had lapsed: %v", p, p.hook.Name, slices.Compact(runs))
		}
	}
}

func validFor(hook v1alpha1.Hook) time.Duration { return hook.Spec.ValidFor.Duration }

// passedAt is when a Hook's step ended with a pass. The run's word counts only as far as the audit log allows.
// With no pass on record it is the zero time, so the pass has lapsed.
func (h *history) passedAt(run, hook string) (at time.Time) {
	for _, v := range h.runs[run] {
		if ended, over := v.stepEnd(hook); over && meta.IsStatusConditionTrue(v.Status.Conditions, hook) && (at.IsZero() || ended.Before(at)) {
			at = ended
		}
	}
	return at
}

// stepEnd says by when the Hook's latest step had ended, if it had.
func (v runVersion) stepEnd(hook string) (time.Time, bool) {
	by := v.stored.Add(rounding)
	condition := meta.FindStatusCondition(v.Status.Conditions, hook)
	if condition == nil || condition.Reason == "Waiting" {
		return by, false
	} else if condition.Status == metav1.ConditionTrue {
		by = earlier(by, condition.LastTransitionTime.Time)
	}
	return by, true
}

// lapsesAt is when a pass from a step that ended at the given time is no longer good for r, one of the writes of p.
func (h *history) lapsesAt(p passage, ended time.Time, r request) time.Time {
	// A pass does not age while a repeat of its request has other Hooks' subscribers work again.
	repeats := slices.DeleteFunc(h.runsOf(p.subject), func(name string) bool {
		return !slices.ContainsFunc(h.runs[name][0].Spec.Hooks, func(hook v1alpha1.RunHook) bool { return hook.CarriedOver != nil })
	})
	lasts, counted := validFor(p.hook), ended.Add(-rounding)
	for _, step := range h.stepsOf(repeats, false) {
		if step.To.After(counted) && step.From.Before(r.ended()) {
			lasts += earlier(step.To, r.ended().Add(rounding)).Sub(later(step.From, counted))
			counted = step.To
		}
	}
	lapses := ended.Add(lasts + rounding)

	// In the delete of a namespace or CRD, it ages from the end of the last step that began before it lapsed.
	var together []string
	for name, versions := range h.runs {
		if with := versions[0].Spec.DeletedWith; with != nil && keyOf(with.Kind, "", with.Name) == r.key() {
			together = append(together, name)
		}
	}
	for _, step := range h.stepsOf(together, p.hook.Spec.Approval != nil) {
		if step.From.Before(lapses) {
			lapses = later(lapses, step.To.Add(lasts+rounding))
		}
	}
	if r.User.Username == h.Operator && !r.deletes() { // no webhook checks the pass again
		lapses = lapses.Add(inFlight)
	}
	return lapses
}

// stepsOf returns when each attempt of each Hook in the runs was under way, earliest first.
func (h *history) stepsOf(runs []string, withApprovals bool) []Period {
	type attempt struct {
		run, hook string
		number    int32
	}
	periods := map[attempt]Period{}
	for _, run := range runs {
		for _, v := range h.runs[run] {
			for _, step := range v.Status.Steps {
				if !withApprovals && slices.ContainsFunc(h.Hooks, func(hook v1alpha1.Hook) bool { return hook.Name == step.Hook && hook.Spec.Approval != nil }) {
					continue
				}
				id := attempt{run, step.Hook, step.Attempt}
				period, known := periods[id]
				if !known {
					period = Period{step.StartedAt.Time, step.Deadline.Time}
				}
				if ended, over := v.stepEnd(step.Hook); over && (period.To.Equal(step.Deadline.Time) || ended.Before(period.To)) {
					period.To = ended
				}
				periods[id] = period
			}
		}
	}
	return slices.SortedFunc(maps.Values(periods), func(a, b Period) int { return a.From.Compare(b.From) })
}
