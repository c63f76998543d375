package v1alpha1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// TransitionType is something that happens to a run.
type TransitionType string

// The transitions.
const (
	TransitionStarted TransitionType = "Started"
	// TransitionWaiting means that the run has come to wait for a person.
	TransitionWaiting TransitionType = "Waiting"
	// TransitionDecided means that the operator has taken in one decision.
	TransitionDecided   TransitionType = "Decided"
	TransitionWaived    TransitionType = "Waived"
	TransitionBypassed  TransitionType = "Bypassed"
	TransitionPassed    TransitionType = "Passed"
	TransitionRefused   TransitionType = "Refused"
	TransitionCancelled TransitionType = "Cancelled"
	// TransitionAdmitted means that the pass has let a request through. Another webhook may still refuse that.
	TransitionAdmitted TransitionType = "Admitted"
	// TransitionWritten means that the operator has seen the object as that request asked.
	TransitionWritten TransitionType = "Written"
)

// Transition is one entry in a run's record.
type Transition struct {
	// type is Started, Waiting, Decided, Waived, Bypassed, Passed, Refused, Cancelled, Admitted or Written.
	// +required
	Type TransitionType `json:"type"`

	// time is by the operator's clock.
	// +required
	Time metav1.Time `json:"time"`

	// decision is the index in spec.decisions, for Decided.
	// +optional
	Decision *int32 `json:"decision,omitempty"`

	// hook is the one that was waived.
	// +optional
	Hook string `json:"hook,omitempty"`

	// user is who granted the Waiver, bypassed the Hooks, or made the request that was admitted.
	// +optional
	User string `json:"user,omitempty"`

	// message says what the run waits for, or why it was waived, refused or cancelled.
	// +optional
	Message string `json:"message,omitempty"`
}

// Admission is the request that a run's pass has let through.
type Admission struct {
	// user made the request.
	// +required
	User string `json:"user"`

	// +required
	Time metav1.Time `json:"time"`

	// written is true once the operator has seen the object as the request asked, and false if it has given up looking.
	// +optional
	Written *bool `json:"written,omitempty"`
}
