package check

import (
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// subscribersNoStands is how long a refusal stands that is not a person's.
const subscribersNoStands = time.Minute

// standing returns the periods in which a Hook's refusal stood in a run.
func (h *history) standing(run string, hook v1alpha1.Hook) (periods []Period) {
	decisions := slices.DeleteFunc(h.decisionsOn(run), func(d decision) bool { return d.Hook != hook.Name })
	add := func(from, to time.Time, decided int) {
		for _, d := range decisions {
			if d.number > decided && d.mayBeStored() && (d.Action == v1alpha1.ActionRetry || d.Action == v1alpha1.ActionSkip) {
				to = earlier(to, d.began())
			}
		}
		periods = append(periods, Period{from, to})
	}
	// A denial stands from the moment that it is accepted, even if the operator never shows it.
	for _, d := range decisions {
		if d.Action == v1alpha1.ActionDeny && d.succeeded() {
			add(d.ended(), d.began().Add(validFor(hook)), d.number)
		}
	}
	for _, v := range h.runs[run] {
		if condition := meta.FindStatusCondition(v.Status.Conditions, hook.Name); condition != nil && condition.Status == metav1.ConditionFalse && condition.Reason != "Denied" {
			add(v.stored, condition.LastTransitionTime.Add(subscribersNoStands), v.Status.ObservedDecisions)
		}
	}
	return periods
}

// refusalsStand counts as its cases the repeats of a refused request, and each refusal that was dropped.
func refusalsStand(h *history, result *Result) {
	for _, name := range slices.Sorted(maps.Keys(h.runs)) {
		refused := subjectOf(h.runs[name][0])
		var periods []Period
		for _, hook := range h.Hooks {
			if failsClosed(hook, refused.event) { // an outage takes a request past the others
				periods = append(periods, h.standing(name, hook)...)
			}
		}
		if len(periods) == 0 {
			continue
		}
		for _, r := range h.requestsFor(refused) {
			if r.within(periods) {
				result.expect(!r.succeeded(), "the %s was accepted while the refusal in run %s stood", r, name)
			}
		}
		for _, other := range h.runsOf(refused) {
			for _, r := range h.of(runKey(other)).requests {
				if (other == name && r.deletes() || other != name && r.creates()) && r.succeeded() && r.within(periods) {
					result.expect(false, "the %s dropped the refusal in run %s, which stood", r, name)
				}
			}
		}
	}
}

// requestsFor returns the requests that asked for s, whatever their answer.
func (h *history) requestsFor(s subject) []request {
	l := h.of(s.key)
	if s.event == v1alpha1.BeforeDelete {
		return h.deletes(l)
	}
	return l.matching(func(r request) bool {
		switch s.event {
		case v1alpha1.BeforeCreate:
			return r.creates() && s.image != ""
		case v1alpha1.BeforeScaleDown:
			return r.writes() && r.ObjectRef.Subresource == "scale"
		}
		return r.writes() && !r.creates() && s.image != "" && decode[Object](r.RequestObject).Spec.Image == s.image
	})
}
