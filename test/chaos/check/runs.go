package check

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

// subject is one event on one object.
type subject struct {
	event v1alpha1.Event
	key
}

func subjectOf(run v1alpha1.HookRun) subject {
	o := run.Spec.Object
	return subject{run.Spec.Event, keyOf(o.Kind, o.Namespace, o.Name)}
}

func ended(run v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhasePassed || run.Status.Phase == v1alpha1.PhaseRefused
}

func refuses(run v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == ""
}

func oneRun(h *history, result *Result) {
	for _, c := range h.Calls {
		versions := h.runs[c.Run]
		result.expect(len(versions) > 0 && subjectOf(versions[0]) == subject{c.Event, c.Object.key()},
			"hook %s was called for %s of %s with run %q, which is no run of that", c.Hook, c.Event, c.Object.key(), c.Run)
	}
	bySubject := map[subject][]v1alpha1.HookRun{}
	for _, name := range slices.Sorted(maps.Keys(h.runs)) {
		versions, uids := h.runs[name], map[types.UID]bool{}
		for _, run := range versions {
			uids[run.UID] = true
		}
		kept := slices.ContainsFunc(h.Runs, func(run v1alpha1.HookRun) bool { return run.Name == name })
		result.expect(len(uids) == 1, "run %s was created %d times", name, len(uids))
		result.expect(kept || slices.ContainsFunc(versions, ended), "run %s was lost before it ended", name)

		run := versions[0]
		for _, other := range bySubject[subjectOf(run)] {
			apart := run.Spec.Hold != other.Spec.Hold // Hooks that hold the request have their run, and those that pause the object theirs
			result.expect(apart || h.lapsedBefore(run, other) || h.lapsedBefore(other, run), "%s of %s has two runs: %s and %s", run.Spec.Event, subjectOf(run).key, other.Name, name)
		}
		bySubject[subjectOf(run)] = append(bySubject[subjectOf(run)], run)
	}
}

// lapsedBefore is the one good reason for a second run: the first had refused, and that no longer stood.
func (h *history) lapsedBefore(first, second v1alpha1.HookRun) bool {
	return slices.ContainsFunc(h.runs[first.Name], func(run v1alpha1.HookRun) bool {
		return refuses(run) && run.Status.ValidUntil != nil && !second.CreationTimestamp.Before(run.Status.ValidUntil)
	})
}

// operatorOnly counts others' attempts as its cases: a log in which nobody tried would show nothing.
func operatorOnly(h *history, result *Result) {
	for _, r := range h.requests {
		if r.ObjectRef.Resource == "hookruns" && r.writes() && (r.creates() || r.ObjectRef.Subresource == "status") && r.User.Username != h.Operator {
			result.expect(!r.succeeded(), "the %s was accepted", r)
		}
	}
}
