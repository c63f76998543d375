package check

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
)

// expectPasses takes each passage that is chosen as a case.
func (h *history) expectPasses(result *Result, chosen func(passage) bool) {
	for p := range h.passages {
		if chosen(p) {
			result.expect(len(h.passedIn(p)) > 0, "%s, before hook %s had finished", p, p.hook.Name)
		}
	}
}

// isRequest reports whether the Hook held the request itself.
func (p passage) isRequest() bool {
	return p.hook.Spec.Hold != v1alpha1.HoldReconcile && strings.HasPrefix(string(p.event), "Before") && !p.selection
}

func requestsWait(h *history, result *Result) {
	h.expectPasses(result, func(p passage) bool { return p.isRequest() && p.hook.Spec.Job == nil && p.hook.Spec.Window == nil })
}

func jobsWait(h *history, result *Result) {
	h.expectPasses(result, func(p passage) bool { return p.isRequest() && p.hook.Spec.Job != nil })
}

func pointsWait(h *history, result *Result) {
	h.expectPasses(result, func(p passage) bool { return p.event == point })
}

// cutoffHolds counts as its cases the deletes that were asked for in a cutoff, and needed a pass which they lacked.
func cutoffHolds(h *history, result *Result) {
	for hook, l := range h.guarded {
		if hook.Spec.HTTP == nil || !failsClosed(hook, v1alpha1.BeforeDelete) || len(h.departures(hook, l)) > 0 {
			continue
		}
		for _, r := range l.matching(func(r request) bool { return r.deletes() && r.within(h.Cutoffs) }) {
			p := passage{hook: hook, subject: subject{event: v1alpha1.BeforeDelete, key: l.key}, such: whatever, by: r.ended(), writes: []request{r}}
			if len(h.passedIn(p)) == 0 && !h.bypassed(p) {
				result.expect(!r.succeeded(), "the %s was accepted while the operator was cut off, and hook %s had not finished", r, hook.Name)
			}
		}
	}
}

// changesWait looks at every stored version, since a controller could have acted on any.
func changesWait(h *history, result *Result) {
	for hook, l := range h.guarded {
		if hook.Spec.Hold != v1alpha1.HoldReconcile {
			continue
		}
		for _, v := range l.versions {
			if v.sameImage(l.asked.Spec) && !failsClosed(hook, v1alpha1.BeforeCreate) {
				continue
			}
			passed := func(event v1alpha1.Event) bool {
				return len(h.passedIn(passage{hook: hook, subject: subject{event: event, key: l.key}, such: v.sameImage, by: v.write.ended()})) > 0
			}
			result.expect(v.paused() || slices.ContainsFunc(hook.Spec.Events, passed),
				"the %s stored image %s unpaused, before hook %s had finished", v.write, v.Spec.Image, hook.Name)
		}
	}
}

func finalizersWait(h *history, result *Result) {
	h.expectPasses(result, func(p passage) bool { return p.event == v1alpha1.Finalize })
}

func holdsEnd(h *history, result *Result) {
	refused := map[key]bool{}
	for _, run := range h.Runs {
		result.expect(ended(run), "run %s has not ended: %s", run.Name, run.Status.Message)
		if refuses(run) {
			refused[subjectOf(runVersion{HookRun: run}).key] = true
		}
	}
	for _, o := range h.Objects {
		var traces []string
		for _, annotation := range []string{holdsKey, "interlock.dev/pending"} {
			if _, found := o.Annotations[annotation]; found {
				traces = append(traces, annotation)
			}
		}
		if o.DeletionTimestamp != nil {
			traces = append(append(traces, "a deletionTimestamp"), o.Finalizers...)
		}
		result.expect(len(traces) == 0 || refused[o.key()], "%s still has %s", o.key(), strings.Join(traces, ", "))
	}
	for _, hook := range h.Hooks {
		result.expect(meta.IsStatusConditionTrue(hook.Status.Conditions, "Ready"), "hook %s is not Ready: %v", hook.Name, hook.Status.Conditions)
	}
}
