// Package condition builds Ready, the one condition of Interlock's kinds, so that every feature words it alike.
package condition

import (
	"errors"
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// WhereRightsGo ends a sentence that names RBAC rules to add.
const WhereRightsGo = `to a ClusterRole with the label interlock.dev/aggregate-to-operator: "true"`

// The reasons that a command acts on. The others are only shown, and so are named where they are set.
const (
	ReasonDisarmed = "Disarmed"

	// Of a Pause.
	ReasonPausing = "Pausing"
	ReasonExpired = "Expired"

	// Of an InterlockMachine.
	ReasonCreating    = "Creating"
	ReasonPending     = "InstancePending"
	ReasonNoNode      = "WaitingForNode"
	ReasonMayNotAdopt = "AdoptionNotAllowed"
)

// Problem is why something is not Ready. Its message gives the cause and the cure.
type Problem struct{ Reason, Message string }

// Problemf formats a Problem.
func Problemf(reason, format string, args ...any) *Problem {
	return &Problem{reason, fmt.Sprintf(format, args...)}
}

// Disarmed is the problem of all that needs a webhook, after a disarm with that note.
func Disarmed(note string) *Problem {
	return Problemf(ReasonDisarmed, "Interlock was disarmed %s; run `interlock rearm`", note)
}

// NotInEffect is for webhooks that could not be applied, or proved.
func NotInEffect(err error, webhookURL string) *Problem {
	return Problemf("NotInEffect", "%v; check the operator's rights, and that the API server can reach %s", err, webhookURL)
}

// Unresolved is for an error of [kube.Kinds.Resolve] on a kind that owner names in field.
func Unresolved(err error, owner, field string) *Problem {
	if errors.Is(err, kube.ErrNoSuchKind) {
		return Problemf("NoSuchKind", "%v; correct %s, or install its CRD and the %s will follow", err, field, owner)
	}
	return Problemf("DiscoveryFailed", "%v", err)
}

// Ready is False if there is a problem, and else True with reason and message.
func Ready(generation int64, problem *Problem, reason, message string) metav1.Condition {
	ready := metav1.Condition{Type: v1alpha1.ConditionReady, ObservedGeneration: generation, Status: metav1.ConditionTrue, Reason: reason, Message: message}
	if problem != nil {
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, problem.Reason, problem.Message
	}
	return ready
}

// maxMessage is well within what the API server takes in a condition.
const maxMessage = 4096

// WithReady returns a copy of conditions in which Ready is set, with its message cut to fit.
func WithReady(conditions []metav1.Condition, generation int64, problem *Problem, reason, message string) []metav1.Condition {
	ready := Ready(generation, problem, reason, message)
	ready.Message = text.Clip(ready.Message, maxMessage)
	conditions = slices.Clone(conditions)
	meta.SetStatusCondition(&conditions, ready)
	return conditions
}
