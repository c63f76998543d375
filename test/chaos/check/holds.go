package check

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
)

func requestsWait(h *history, result *Result) {
	for p := range h.passages {
		if p.hook.Spec.Hold != v1alpha1.HoldReconcile && p.event != v1alpha1.Finalize && !p.selection {
			result.expect(len(h.passedIn(p)) > 0, "%s, before hook %s had finished", p, p.hook.Name)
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
	for p := range h.passages {
		if p.event == v1alpha1.Finalize {
			result.expect(len(h.passedIn(p)) > 0, "%s, before hook %s had finished", p, p.hook.Name)
		}
	}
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
