package engine

import (
	"errors"
	"fmt"

	"interlock.dev/interlock/internal/condition"
)

// State says whether a controller runs, or in one word why not.
// Every value is a valid reason for a condition. More may be added.
type State string

const (
	// Running means that the controller's caches are filled and its workers take events.
	Running State = "Running"
	// Starting means that the controller is on its way, and nothing is known to be wrong.
	Starting State = "Starting"
	// KindMissing means that the API server does not serve a kind, or its pinned version.
	KindMissing State = "KindMissing"
	// Forbidden means that the manager's identity lacks a right. The message has the RBAC rules to add.
	Forbidden State = "Forbidden"
	// Failed means that something else keeps the controller from running, such as an error
	// from Setup. An error or panic in Reconcile does not count: only that object is retried.
	Failed State = "Failed"
	// Stopping means that the controller was told to stop and has not returned yet.
	Stopping State = "Stopping"
	// Stopped means that the engine has no controller of that name.
	Stopped State = "Stopped"
)

// Status is what the engine knows about a controller. It does not change while the engine
// retries, so it can be copied into a condition without causing a write for every attempt.
type Status struct {
	State State
	// Message gives the cause and the cure, for people to read.
	Message string
}

// stateErrorf returns an error that the engine has diagnosed, unlike a request that merely failed.
func stateErrorf(state State, format string, args ...any) error {
	return condition.Error{Reason: string(state), Message: fmt.Sprintf(format, args...)}
}

func statusOf(err error) Status {
	if diagnosed, ok := errors.AsType[condition.Error](err); ok {
		return Status{State(diagnosed.Reason), diagnosed.Message}
	}
	return Status{State: Failed, Message: err.Error()}
}
