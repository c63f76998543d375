// Package describe puts a run into words, which the command line and the console share. It has no client and no clock.
package describe

import (
	"fmt"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/text"
)

// Standing is where a run stands.
type Standing struct {
	Phase, HeldBy string
	// Until is a running run's next deadline, or else when its result expires.
	Until time.Time
	// Lasting is set for a refusal that does not expire.
	Lasting bool
}

func StandingOf(run *v1alpha1.HookRun, now time.Time) Standing {
	if run.Spec.Mode == v1alpha1.ModeAudit {
		return Standing{Phase: "Audited"} // it is stored as Passed, but nobody was asked
	} else if run.Spec.Bypass != "" {
		return Standing{Phase: "Bypassed"}
	}
	run = WithStatus(run, now)
	s := Standing{Phase: string(run.Status.Phase), HeldBy: run.Status.HeldBy, Until: hookrun.Deadline(run)}
	if run.Status.Cancelled != "" {
		s.Phase = "Cancelled" // it is stored as Refused, but refuses nothing
	}
	if run.Status.ValidUntil != nil {
		s.Until = run.Status.ValidUntil.Time
	} else {
		s.Lasting = hookrun.Lasting(run)
	}
	if run.Spec.Hold == v1alpha1.HoldReconcile && s.HeldBy != "" {
		s.HeldBy += " (paused)"
	}
	return s
}

// WithStatus fills in the status of a new run. It ignores decisions, since the request stays held until the operator has seen them.
func WithStatus(run *v1alpha1.HookRun, now time.Time) *v1alpha1.HookRun {
	if run.Status.Phase != "" {
		return run
	}
	started := *run
	started.Spec.Decisions = nil
	started.Status = hookrun.Preview(&started, now).Status
	started.Spec.Decisions = run.Spec.Decisions
	return &started
}

// Event gives "BeforeDelete", "Upgrade", "BeforeUpdate (selection)" or "BeforeScaleDown (3 → 2)".
func Event(run *v1alpha1.HookRun) string {
	switch change := hookrun.ChangeOf(&run.Spec); {
	case run.Spec.Release != nil:
		return string(run.Spec.Release.Operation)
	case change.Selection, run.Spec.Bypass == v1alpha1.BypassSelection:
		return string(run.Spec.Event) + " (selection)"
	case change.Replicas != nil:
		return fmt.Sprintf("%s (%d → %d)", run.Spec.Event, change.Replicas.From, change.Replicas.To)
	}
	return string(run.Spec.Event)
}

// NameSuffix marks an object's name that is only the prefix of those that the API server will generate.
func NameSuffix(run *v1alpha1.HookRun) string {
	if hookrun.ChangeOf(&run.Spec).Generated {
		return "*"
	}
	return ""
}

// Fact is one line of a run's description.
type Fact struct{ Name, Value string }

// Facts are those that only some runs have.
func Facts(run *v1alpha1.HookRun) (facts []Fact) {
	if release := run.Spec.Release; release != nil {
		switch {
		case release.Revision != "" && release.PreviousRevision != "":
			facts = append(facts, Fact{"Revision", release.PreviousRevision + " → " + release.Revision})
		case release.Revision+release.PreviousRevision != "":
			facts = append(facts, Fact{"Revision", release.Revision + release.PreviousRevision})
		}
		if release.Chart != "" {
			facts = append(facts, Fact{"Chart", release.Chart})
		}
		if release.ClusterWide {
			facts = append(facts, Fact{"Approvers", "need their verb cluster-wide, since the release has objects outside its namespace"})
		}
	}
	if run.Spec.Mode == v1alpha1.ModeAudit {
		facts = append(facts, Fact{"Mode", "Audit: nothing was held, and no subscriber was called"})
	} else if run.Spec.Hold == v1alpha1.HoldReconcile {
		facts = append(facts, Fact{"Hold", "Reconcile: the request was accepted, with the object paused"})
	}
	return facts
}

// WhatFollows says what is left to happen once the operator has seen run's decisions.
func WhatFollows(run *v1alpha1.HookRun, now time.Time) string {
	run = hookrun.Preview(run, now)
	object := hookrun.Describe(run.Spec.Object)
	switch {
	case hookrun.Running(run):
		return object + " is still held by " + run.Status.Message
	case run.Status.Phase == v1alpha1.PhaseRefused:
		return object + " is refused by " + run.Status.Message
	case run.Spec.DeletedWith == nil && len(hookrun.Lapsed(run, now)) > 0:
		return fmt.Sprintf("%s may go on once these hooks, whose pass has lapsed, have run again: %s.%s",
			object, strings.Join(hookrun.Lapsed(run, now), ", "), howToRepeat(run))
	}
	return object + " may go on." + howToRepeat(run)
}

func howToRepeat(run *v1alpha1.HookRun) string {
	// A stored event has no request to repeat, and a controller repeats its own.
	if hookrun.Stored(&run.Spec) || !(match.Users{}).IsPerson(run.Spec.Requester) || run.Spec.Waiter != nil {
		return ""
	}
	return fmt.Sprintf(" Interlock never replays a request: if %s's command has given up, it must be repeated before %s.",
		run.Spec.Requester, text.Timestamp(hookrun.RepeatBefore(run)))
}
