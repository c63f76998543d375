// Package readiness judges whether an object is done. A wrong Ready is the worst error, since it lets a pipeline go on.
package readiness

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// State is the readiness of an object.
type State string

// The states. Missing is for callers, since there is no object to judge.
const (
	Ready       State = "Ready"
	Progressing State = "Progressing"
	Failed      State = "Failed"
	Suspended   State = "Suspended"
	Terminating State = "Terminating"
	Missing     State = "Missing"
	Unknown     State = "Unknown"
)

// Verdict is a rule's result for an object.
type Verdict struct {
	State State
	// Message is one printable line.
	Message string
	// Rule says which rule gave the verdict, and where it is.
	Rule string
	// Tentative marks a failure that is only guessed, or that may heal. It does not end a wait.
	Tentative bool
	// Fields are JSONPaths to what the rule read.
	Fields []string

	// bySpec marks a suspension that was asked for in the spec, which stale status does not put in doubt.
	bySpec bool
}

func newVerdict(state State, format string, args ...any) Verdict {
	return Verdict{State: state, Message: fmt.Sprintf(format, args...)}
}

// failing is a tentative failure.
func failing(format string, args ...any) Verdict {
	v := newVerdict(Failed, format, args...)
	v.Tentative = true
	return v
}

// suspendedBy is the verdict on an object that is suspended because field is set.
func suspendedBy(field string) Verdict {
	return Verdict{State: Suspended, Message: field + " is set", bySpec: true}
}

// Scope says which of an object's descendants a rule needs.
type Scope int

const (
	// Pods are the ReplicaSets and Pods below a workload. They only explain a verdict, so a rule can do without.
	Pods Scope = iota
	// ReplicaSets are those of a Deployment. Without them there is no verdict.
	ReplicaSets
	// Everything is all descendants but Secrets. Without them there is no verdict.
	Everything
)

// Descendants returns at least those descendants of the judged object that scope asks for.
// It is called only when a rule needs them, and the objects are not changed.
type Descendants func(ctx context.Context, scope Scope) ([]*unstructured.Unstructured, error)

// Kinds tells what an object does not show of its kind. It is asked only when that matters.
type Kinds interface {
	// Categories are those of `kubectl get CATEGORY`. A kind that is not known has none.
	Categories(ctx context.Context, kind schema.GroupKind) ([]string, error)
	// Statusless reports whether the kind is known to have no status.
	Statusless(ctx context.Context, kind schema.GroupVersionKind) (bool, error)
}
