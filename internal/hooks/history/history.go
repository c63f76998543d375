// Package history answers an audit from the runs that people have had a hand in. It has no client and no clock.
package history

import (
	"cmp"
	"slices"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Entry is one run: who asked for what, who decided and why, and whether it was then written.
type Entry struct {
	Time      time.Time                `json:"time"`
	Namespace string                   `json:"namespace"`
	Run       string                   `json:"run"`
	Event     v1alpha1.Event           `json:"event"`
	Object    v1alpha1.ObjectReference `json:"object"`
	Request   string                   `json:"request"`
	Requester string                   `json:"requester"`
	// Reason is the requester's.
	Reason    string     `json:"reason,omitempty"`
	Decisions []Decision `json:"decisions"`
	// Outcome is Running, Passed, Refused, Cancelled or Bypassed.
	Outcome   string    `json:"outcome"`
	Written   Written   `json:"written"`
	WrittenBy string    `json:"writtenBy,omitempty"`
	WrittenAt time.Time `json:"writtenAt,omitzero"`
}

// Decision is what one user did to one Hook of a run.
type Decision struct {
	// Time is zero for a decision that the operator has not taken in, and that has had no effect.
	Time time.Time `json:"time,omitzero"`
	// Action is Approve, Deny, Skip, Retry, Waive or Bypass.
	Action string `json:"action"`
	Hook   string `json:"hook"`
	User   string `json:"user"`
	Reason string `json:"reason,omitempty"`
	// InRun is set if the decision was made in an earlier run for the same request.
	InRun string `json:"inRun,omitempty"`
}

// Written says what became of a request.
type Written string

const (
	// Yes means that the operator has seen the write.
	Yes Written = "yes"
	// Admitted means that the request was let through, but its write has not been seen.
	Admitted Written = "admitted"
	// No means that the run has let no request through.
	No Written = "no"
	// Before means that the write was stored first, and the run held what follows from it.
	Before Written = "before"
	// Unknown is for runs that no write passes through, such as those of a move, and for those of an older operator.
	Unknown Written = "unknown"
)

// Query selects entries.
type Query struct {
	// Since leaves out the runs in which nothing has happened from then on.
	Since time.Time
	// By, if set, is a user who asked, decided or wrote.
	By string
}

// Answer is the entries that match, oldest first.
type Answer struct {
	Items []Entry `json:"items"`
	// Cut has, for each namespace that has lost runs which the query asks for, the end of the latest.
	Cut map[string]time.Time `json:"cut,omitempty"`
}

// Ask answers q from runs, which are oldest first.
func (q Query) Ask(runs []v1alpha1.HookRun) Answer {
	answer := Answer{Items: []Entry{}, Cut: map[string]time.Time{}}
	for i := range runs {
		run := &runs[i]
		if !hookrun.InHistory(run) {
			continue
		}
		e := entryOf(run)
		if cut := run.Status.HistoryCut; cut != nil && !cut.Time.Before(q.Since) && cut.After(answer.Cut[e.Namespace]) {
			answer.Cut[e.Namespace] = cut.UTC()
		}
		recent := !e.Time.Before(q.Since) || slices.ContainsFunc(run.Status.Transitions, func(t v1alpha1.Transition) bool { return !t.Time.Time.Before(q.Since) })
		involved := q.By == "" || e.Requester == q.By || e.WrittenBy == q.By || slices.ContainsFunc(e.Decisions, func(d Decision) bool { return d.User == q.By })
		if recent && involved {
			answer.Items = append(answer.Items, e)
		}
	}
	return answer
}

func entryOf(run *v1alpha1.HookRun) Entry {
	spec := &run.Spec
	e := Entry{
		Time: run.CreationTimestamp.UTC(), Namespace: hookrun.NamespaceOf(spec), Run: run.Name, Event: spec.Event, Object: spec.Object,
		Request: hookrun.Summary(spec), Requester: spec.Requester, Reason: hookrun.Explanation(run), Decisions: decisionsOf(run),
		Outcome: string(cmp.Or(run.Status.Phase, v1alpha1.PhaseRunning)), Written: No,
	}
	if run.Status.Cancelled != "" {
		e.Outcome = "Cancelled"
	} else if spec.Bypass != "" {
		e.Outcome = "Bypassed"
	}
	switch admission := run.Status.Admission; {
	case admission != nil:
		e.Written, e.WrittenBy, e.WrittenAt = Admitted, admission.User, admission.Time.UTC()
		if hookrun.Written(run) {
			e.Written = Yes
		}
	case hookrun.Stored(spec):
		e.Written = Before
	case hookrun.Passed(run) && (!change.Precedes(spec.Event) || len(run.Status.Transitions) == 0):
		e.Written = Unknown
	}
	return e
}

func decisionsOf(run *v1alpha1.HookRun) []Decision {
	decisions := []Decision{}
	for _, hook := range run.Spec.Hooks {
		if carried := hook.CarriedOver; carried != nil {
			action := map[hookrun.State]v1alpha1.Action{hookrun.Approved: v1alpha1.ActionApprove, hookrun.Skipped: v1alpha1.ActionSkip}[hookrun.State(carried.Reason)]
			for _, user := range carried.By {
				decisions = append(decisions, Decision{Time: run.CreationTimestamp.UTC(), Action: string(action), Hook: hook.Name, User: user, InRun: carried.Run})
			}
		}
	}
	for i, d := range run.Spec.Decisions {
		if d.Action != v1alpha1.ActionExplain {
			decisions = append(decisions, Decision{Time: hookrun.DecidedAt(run, i).UTC(), Action: string(d.Action), Hook: d.Hook, User: d.User, Reason: d.Reason})
		}
	}
	for _, t := range run.Status.Transitions {
		if t.Type == v1alpha1.TransitionWaived {
			decisions = append(decisions, Decision{Time: t.Time.UTC(), Action: "Waive", Hook: t.Hook, User: t.User, Reason: run.Status.Waivers[t.Hook].Reason})
		}
	}
	if bypass := run.Spec.Bypass; bypass != "" && bypass != v1alpha1.BypassWaiver {
		for _, hook := range run.Spec.Hooks {
			decisions = append(decisions, Decision{Time: run.CreationTimestamp.UTC(), Action: "Bypass", Hook: hook.Name, User: run.Spec.Requester, Reason: string(bypass)})
		}
	}
	return decisions
}
