package match

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// Applicability says whether a Hook that selects an object would run for it.
type Applicability string

// Only Applies is a promise.
const (
	Applies Applicability = "Applies"
	// Depends means that target.when decides once there is a request.
	Depends Applicability = "Depends"
	// NotReady means that the Hook may hold less than it says, or nothing.
	NotReady Applicability = "NotReady"
	// Exempt means that no Hook runs for the object at this event.
	Exempt Applicability = "Exempt"
)

// Explanation is the part of one Hook in one event of an object.
type Explanation struct {
	Event v1alpha1.Event `json:"event"`
	Hook  string         `json:"hook"`
	// Local is set for a LocalHook.
	Local   bool          `json:"local,omitempty"`
	State   Applicability `json:"state"`
	Message string        `json:"message"`
	Ready   bool          `json:"ready"`
	Order   int32         `json:"order"`
	// Hold is empty at the events that have their own way to wait.
	Hold          v1alpha1.Hold           `json:"hold,omitempty"`
	Mode          v1alpha1.Mode           `json:"mode"`
	Subscriber    v1alpha1.SubscriberType `json:"subscriber"`
	Timeout       string                  `json:"timeout"`
	FailurePolicy v1alpha1.FailurePolicy  `json:"failurePolicy"`
	When          string                  `json:"when,omitempty"`
}

// Explainer says which Hooks apply to objects, without making a request.
type Explainer struct {
	// Hooks has LocalHooks too, in the same form.
	Hooks            []v1alpha1.Hook
	ExemptNamespaces []string
	// NamespaceLabels is called only for a Hook that selects by them.
	NamespaceLabels func(ctx context.Context, namespace string) (labels.Set, error)
}

// eventsInLife is the order in which an object meets them.
var eventsInLife = slices.Concat(
	[]v1alpha1.Event{v1alpha1.BeforeCreate, v1alpha1.AfterReady, v1alpha1.BeforeUpdate, v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown, v1alpha1.BeforeMove, v1alpha1.BeforeDelete, v1alpha1.Finalize},
	change.ClusterEvents)

// placeInLife puts a Profile's points last.
func placeInLife(event v1alpha1.Event) int {
	if i := slices.Index(eventsInLife, event); i >= 0 {
		return i
	}
	return len(eventsInLife)
}

// Explain returns the Hooks that select object, by event, and within one in the order in which they run.
func (x Explainer) Explain(ctx context.Context, object *unstructured.Unstructured) ([]Explanation, error) {
	var all []Explanation
	for i := range x.Hooks {
		hook := &x.Hooks[i]
		if selected, err := x.selects(ctx, Compile(hook), object); err != nil {
			return nil, fmt.Errorf("telling whether hook %s selects it: %w", hook.Name, err)
		} else if !selected {
			continue
		}
		for _, event := range hook.Spec.Events {
			if e, ok := x.explain(ctx, hook, event, object); ok {
				all = append(all, e)
			}
		}
	}
	slices.SortFunc(all, func(a, b Explanation) int {
		return cmp.Or(
			cmp.Compare(placeInLife(a.Event), placeInLife(b.Event)), cmp.Compare(a.Event, b.Event),
			cmp.Compare(a.stage(), b.stage()), cmp.Compare(a.Order, b.Order), cmp.Compare(a.Hook, b.Hook))
	})
	return all, nil
}

// stage puts the holds of a request first: until they pass, there is no stored change to hold.
func (e Explanation) stage() int {
	stage := 0
	if e.Hold == v1alpha1.HoldReconcile {
		stage = 2
	}
	if e.Local { // which run beside the Hooks, in an order of their own
		stage++
	}
	return stage
}

// explain reports false if `when` is known to leave object out.
func (x Explainer) explain(ctx context.Context, hook *v1alpha1.Hook, event v1alpha1.Event, object *unstructured.Unstructured) (Explanation, bool) {
	part := Compile(hook).As(object.GroupVersionKind().GroupKind())
	e := Explanation{
		Event: event, Hook: hook.Name, Local: part.IsLocal(), State: Applies, Order: part.Order, Mode: cmp.Or(hook.Spec.Mode, v1alpha1.ModeEnforce),
		Subscriber: part.Subscriber, Timeout: text.Duration(part.Timeout.Duration), FailurePolicy: hook.Spec.FailurePolicyFor(event), When: hook.Spec.Target.When,
	}
	if change.Precedes(event) {
		e.Hold = cmp.Or(hook.Spec.Hold, v1alpha1.HoldRequest)
	}
	if !e.applyWhen(ctx, object) {
		return e, false
	}
	unready := x.whyNotReady(hook)
	e.Ready = unready == ""
	switch exempt := x.whyExempt(e, object); {
	case exempt != "":
		e.State, e.Message = Exempt, exempt
	case !part.Names(object):
		e.State, e.Message = Exempt, "Helm's release records are left out, unless a Hook selects them by name or by the label owner=helm"
	case !e.Ready:
		e.State, e.Message = NotReady, unready
	case e.Mode == v1alpha1.ModeAudit:
		e.Message = strings.TrimSuffix("only records; "+e.Message, "; ")
	}
	return e, true
}

// applyWhen evaluates `when` if the object as it is can settle it, and reports false if that leaves it out.
func (e *Explanation) applyWhen(ctx context.Context, object *unstructured.Unstructured) bool {
	if e.When == "" {
		return true
	}
	// At other events `object` is the changed one, which nobody has asked for yet.
	unchanged := e.Event == v1alpha1.BeforeDelete || !change.Precedes(e.Event)
	when, needsMore := expr.CompileCondition(e.When, "object")
	if needsMore != nil || !unchanged {
		e.State, e.Message = Depends, "depends on the request: "+e.When
		return true
	}
	matches, err := when.Eval(ctx, expr.Variables{"object": object.Object})
	if err == nil {
		return matches
	}
	if e.Message = "target.when fails, which counts as a match"; !kube.IsSecret(object) { // the cause could quote it
		e.Message += ": " + err.Error()
	}
	return true
}

func (Explainer) whyNotReady(hook *v1alpha1.Hook) string {
	switch ready := meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionReady); {
	case ready == nil || ready.ObservedGeneration != hook.Generation:
		return "the operator has not taken up this version of the Hook; check that it runs"
	case ready.Status != metav1.ConditionTrue:
		return ready.Reason + ": " + ready.Message
	}
	return ""
}

func (x Explainer) whyExempt(e Explanation, object *unstructured.Unstructured) string {
	if object.GetDeletionTimestamp() != nil && e.Event != v1alpha1.Finalize && !profile.IsPoint(e.Event) && !OutlastsDeletion(e.Event, e.Hold == v1alpha1.HoldReconcile) {
		return "the object is being deleted already"
	}
	return whyExempt(object, x.ExemptNamespaces)
}

func (x Explainer) selects(ctx context.Context, hook *Hook, object *unstructured.Unstructured) (bool, error) {
	matcher := hook.As(object.GroupVersionKind().GroupKind()).Target
	if invalid := matcher.NamespaceLabels == nil; invalid || !hook.Covers(object) || !matcher.Names(object) {
		return false, nil
	}
	if matcher.NamespaceLabels.Empty() || object.GetNamespace() == "" {
		return matcher.Selects(object, nil), nil
	}
	namespaceLabels, err := x.NamespaceLabels(ctx, object.GetNamespace())
	return matcher.Selects(object, namespaceLabels), err
}
