package check

import (
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/api/v1alpha1"
)

// subject is one event on one object.
type subject struct {
	event v1alpha1.Event
	key
	// selection is set for a write that takes the object out of a Hook's selection.
	selection bool
	// image tells one change from another. It is empty where that is not known, as in a run for a stored change.
	image string
}

func (s subject) String() string {
	if s.selection {
		return "leaving the selection by " + s.key.String()
	}
	return fmt.Sprintf("%s of %s", s.event, s.key)
}

func subjectOf(run runVersion) subject {
	o := run.Spec.Object
	s := subject{event: run.Spec.Event, key: keyOf(o.Kind, o.Namespace, o.Name)}
	if change := run.Spec.Change; change != nil {
		s.selection = change.Selection
		if change.Patch != nil && run.Spec.Hold != v1alpha1.HoldReconcile {
			s.image = decode[Object](&runtime.Unknown{Raw: change.Patch.Raw}).Spec.Image
		}
	}
	return s
}

// runsOf names the runs that asked Hooks about s. The record of a bypass asks none.
func (h *history) runsOf(s subject) (names []string) {
	for _, name := range h.runsByKey[s.key] {
		run := h.runs[name][0]
		has := subjectOf(run)
		if run.Spec.Bypass == "" && has.event == s.event && has.selection == s.selection && (has.image == s.image || has.image == "" || s.image == "") {
			names = append(names, name)
		}
	}
	return names
}

func ended(run v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhasePassed || run.Status.Phase == v1alpha1.PhaseRefused
}

func refuses(run v1alpha1.HookRun) bool {
	return run.Status.Phase == v1alpha1.PhaseRefused && run.Status.Cancelled == ""
}

func oneRun(h *history, result *Result) {
	for _, c := range h.Calls {
		result.expect(slices.Contains(h.runsOf(subject{event: c.Event, key: c.Object.key()}), c.Run),
			"hook %s was called for %s of %s with run %q, which is no run of that", c.Hook, c.Event, c.Object.key(), c.Run)
	}
	for _, name := range slices.Sorted(maps.Keys(h.runs)) {
		versions, uids := h.runs[name], map[types.UID]bool{}
		for _, run := range versions {
			uids[run.UID] = true
		}
		kept := slices.ContainsFunc(h.Runs, func(run v1alpha1.HookRun) bool { return run.Name == name })
		result.expect(len(uids) == 1, "run %s was created %d times", name, len(uids))
		result.expect(kept || slices.ContainsFunc(versions, func(v runVersion) bool { return ended(v.HookRun) }), "run %s was lost before it ended", name)

		run := versions[0]
		if run.Spec.Release != nil { // which can have the same event many times, as Helm fails and is run again
			continue
		}
		for _, otherName := range h.runsOf(subjectOf(run)) {
			// Hooks that hold the request have their run, and those that pause the object theirs.
			if other := h.runs[otherName][0]; otherName < name && run.Spec.Bypass == "" && run.Spec.Hold == other.Spec.Hold {
				result.expect(h.mayFollow(run, other) || h.mayFollow(other, run), "%s has two runs: %s and %s", subjectOf(run), otherName, name)
			}
		}
	}
}

// mayFollow knows the good reasons for a second run. The first has ended, and either its refusal or one of its passes
// has lapsed, its window has closed since, or it was approved by nobody but the second's requester.
func (h *history) mayFollow(first, second runVersion) bool {
	// The API server may show a webhook the object from its cache, so a delete just after an update can get a run for the old content.
	if first.Spec.Event == v1alpha1.BeforeDelete && first.Spec.Object.Generation < second.Spec.Object.Generation {
		return slices.ContainsFunc(h.runs[first.Name], func(run runVersion) bool { return ended(run.HookRun) })
	}
	ownApproval := slices.ContainsFunc(h.Hooks, func(hook v1alpha1.Hook) bool {
		return slices.Equal(h.approvers(first.Name, hook.Name, h.of(runKey(second.Name)).bornBy()), []string{second.Spec.Requester})
	})
	meanwhile := Period{first.CreationTimestamp.Time, h.of(runKey(second.Name)).bornBy()}
	windowClosed := slices.ContainsFunc(h.Hooks, func(hook v1alpha1.Hook) bool {
		return hook.Spec.Window != nil && selects(hook, h.of(subjectOf(first).key)) && meanwhile.overlaps(closedPeriods(hook))
	})
	return slices.ContainsFunc(h.runs[first.Name], func(run runVersion) bool {
		return ended(run.HookRun) && run.Status.ValidUntil != nil && (ownApproval || windowClosed || !second.CreationTimestamp.Before(run.Status.ValidUntil))
	})
}

// jobsOnce counts the attempts by the retries that people sent. It relies on a run's having one job subscriber at most.
func jobsOnce(h *history, result *Result) {
	jobs := map[string]map[types.UID]bool{}
	for _, l := range h.lives {
		for _, v := range l.versions {
			if run := metav1.GetControllerOf(&v); v.Kind == "Job" && run != nil {
				if jobs[run.Name] == nil {
					jobs[run.Name] = map[types.UID]bool{}
				}
				jobs[run.Name][v.UID] = true
			}
		}
	}
	for _, run := range slices.Sorted(maps.Keys(jobs)) {
		retries := map[int]bool{} // by their place in the run, since one whose answer was lost may be sent again
		for _, d := range h.decisionsOn(run) {
			if d.Action == v1alpha1.ActionRetry && d.mayBeStored() {
				retries[d.number] = true
			}
		}
		result.expect(len(jobs[run]) <= 1+len(retries), "run %s has had %d Jobs in %d attempts", run, len(jobs[run]), 1+len(retries))
	}
}

// operatorOnly counts others' attempts as its cases: a log in which nobody tried would show nothing.
func operatorOnly(h *history, result *Result) {
	for _, r := range h.requests {
		if r.ObjectRef.Resource == "hookruns" && r.writes() && (r.creates() || r.ObjectRef.Subresource == "status") && r.User.Username != h.Operator {
			result.expect(!r.succeeded(), "the %s was accepted", r)
		}
	}
}
