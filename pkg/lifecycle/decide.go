package lifecycle

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// ConditionPaused is the type of the condition that a Reconciler keeps. It is True once every Pauser is done.
const ConditionPaused = "Paused"

// The reasons of the condition. They are also the Reconciler's only memory.
const (
	reasonNotPaused     = "NotPaused"
	reasonPausing       = "Pausing"
	reasonPaused        = "Paused"
	reasonDeletionWaits = "DeletionWaits"
	reasonResuming      = "Resuming"

	maxMessage = 4096
)

// step is what a pass does.
type step int

const (
	// announce records a change of direction, and calls nothing. So a crash cannot hide that a Pause needs its
	// Resume, and the condition is never True while work goes on.
	announce step = iota
	pause
	// resume goes on to work, once every Pauser is done.
	resume
	// work is the normal path or the delete path.
	work
)

// state is what a pass knows before it calls a service.
type state struct {
	// causes are empty unless the object is to be paused.
	causes   []cause
	deleting bool
	// known is set if the object has our finalizer, which it gets before any service sees it.
	known bool
	// reason is that of the stored condition, if any.
	reason string
	// bare is set if the kind's schema has kept the condition, but not its reason.
	bare bool
}

func (s state) paused() bool { return len(s.causes) > 0 }

func (s state) step() step {
	wasPaused := slices.Contains([]string{reasonPausing, reasonPaused, reasonDeletionWaits}, s.reason)
	switch {
	case s.paused() && s.bare: // Pausing cannot be recorded, but with no reason a Resume is never skipped
		return pause
	case s.paused() != wasPaused:
		return announce
	case s.paused():
		return pause
	case s.reason == reasonResuming, s.reason == "" && s.known: // a restore or a move has lost the status
		return resume
	}
	return work
}

// condition says where the object stands, given what came of calling its Pausers.
func (s state) condition(pausers outcome) metav1.Condition {
	c := metav1.Condition{Type: ConditionPaused, Status: metav1.ConditionFalse}
	switch {
	case !s.paused() && pausers.done:
		c.Reason = reasonNotPaused
		return c
	case !s.paused():
		c.Reason = reasonResuming
	case !pausers.done:
		c.Reason = reasonPausing
	case s.deleting:
		c.Status, c.Reason = metav1.ConditionTrue, reasonDeletionWaits
	default:
		c.Status, c.Reason = metav1.ConditionTrue, reasonPaused
	}
	lines := pausers.notes
	if s.paused() {
		lines = append([]string{s.explain()}, lines...)
	}
	c.Message = clip(strings.Join(lines, "\n"), maxMessage)
	return c
}

// explain names the pause, and how to lift it.
func (s state) explain() string {
	var by, cures []string
	for _, c := range s.causes {
		by, cures = append(by, c.by), append(cures, c.cure)
	}
	lead := "Paused by "
	if s.deleting {
		lead = "Deletion waits, since it is paused by "
	}
	return lead + some(by) + ". To lift that: " + some(cures) + "."
}
