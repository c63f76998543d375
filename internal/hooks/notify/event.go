// Package notify tells people and other systems of runs: it words the messages, keeps to each service's limits, and sends.
// A server's URL is a secret, so no error has any part of it.
package notify

import (
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// Event is one transition of a run. It is the data of a CloudEvent, and has nothing of the object's content.
type Event struct {
	// ID is the same whenever the event is sent again.
	ID   string                  `json:"-"`
	Type v1alpha1.TransitionType `json:"transition"`
	Time time.Time               `json:"time"`

	Run       string                   `json:"run"`
	Event     v1alpha1.Event           `json:"event"`
	Object    v1alpha1.ObjectReference `json:"object"`
	Requester string                   `json:"requester,omitempty"`
	Hooks     []string                 `json:"hooks,omitempty"`
	// Namespace is where the run can be seen and decided on.
	Namespace string `json:"namespace,omitempty"`
	// Local is set if Hooks are LocalHooks.
	Local bool `json:"local,omitempty"`
	// Summary says what was asked for: "scaling Deployment shop/web from 3 to 0".
	Summary string `json:"summary"`

	Hook    string          `json:"hook,omitempty"`
	Action  v1alpha1.Action `json:"action,omitempty"`
	User    string          `json:"user,omitempty"`
	Message string          `json:"message,omitempty"`

	// Command decides on the run while it waits for a person, and else shows it.
	Command string `json:"command,omitempty"`
	Link    string `json:"link,omitempty"`
}

// typeTest is the type of a sample, which no run has.
const typeTest v1alpha1.TransitionType = "Test"

// Sample is the event that tests the targets of a Hook, or of a LocalHook in a namespace.
func Sample(id, namespace, hook string, now time.Time) Event {
	return Event{ID: id, Type: typeTest, Time: now, Namespace: namespace, Local: namespace != "", Hooks: []string{hook}, Summary: "a sample notification from hook " + hook}
}
