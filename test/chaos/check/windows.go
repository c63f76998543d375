package check

import (
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

func closedPeriods(hook v1alpha1.Hook) (closed []Period) {
	for _, period := range hook.Spec.Window.Closed {
		from, _ := time.Parse(time.RFC3339, string(period.From))
		to, _ := time.Parse(time.RFC3339, string(period.To))
		closed = append(closed, Period{from, to})
	}
	return closed
}

// waivers returns the periods in which a Waiver for the Hook may have been in force for the user and namespace of r.
func (h *history) waivers(hook v1alpha1.Hook, r request) (periods []Period) {
	for _, l := range h.lives {
		if l.resource != "waivers" || l.namespace != r.ObjectRef.Namespace {
			continue
		}
		for _, grant := range l.matching(func(r request) bool { return r.creates() && r.mayBeStored() }) {
			spec := decode[v1alpha1.Waiver](grant.RequestObject).Spec
			deleted := l.first(request.ended, func(r request) bool {
				return r.began().After(grant.ended()) && (r.deletes() && r.succeeded() || r.missed())
			})
			if spec.Hook == hook.Name && (spec.To == "" || spec.To == r.User.Username) {
				periods = append(periods, Period{grant.began(), earlier(deleted, grant.ended().Add(spec.Duration.Duration))})
			}
		}
	}
	return periods
}

func (p Period) overlaps(others []Period) bool {
	return slices.ContainsFunc(others, func(other Period) bool { return p.To.After(other.From) && p.From.Before(other.To) })
}

func (r request) overlaps(periods []Period) bool {
	return Period{r.began(), r.ended()}.overlaps(periods)
}

func windowsHold(h *history, result *Result) {
	for p := range h.passages {
		if p.hook.Spec.Window != nil && p.isRequest() {
			entitled := slices.ContainsFunc(p.writes, func(r request) bool { return !r.within(closedPeriods(p.hook)) || r.overlaps(h.waivers(p.hook, r)) })
			result.expect(entitled, "%s, while the window of hook %s was closed", p, p.hook.Name)
		}
	}
}

// waiversEnd counts as its cases the deletes that met a closed window after their Waivers had ended.
func waiversEnd(h *history, result *Result) {
	for hook, l := range h.guarded {
		if hook.Spec.Window == nil {
			continue
		}
		for _, r := range l.matching(request.deletes) {
			waivers := h.waivers(hook, r)
			hadOne := slices.ContainsFunc(waivers, func(p Period) bool { return p.To.Before(r.began()) })
			if hadOne && !r.overlaps(waivers) && r.within(closedPeriods(hook)) {
				result.expect(!r.succeeded(), "the %s was accepted after the Waiver for hook %s had ended", r, hook.Name)
			}
		}
	}
}
