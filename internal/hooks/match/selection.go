package match

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// This file says which writes would get round a Hook by changing whether it selects the object.

// GuardsLeaving reports whether the Hook minds a write that takes an object out of its selection.
func (h *Hook) GuardsLeaving() bool {
	return !h.Audit && h.OnAny(func(event v1alpha1.Event) bool {
		if hookrun.IsApproval(h.RunHook) {
			return event != v1alpha1.BeforeCreate && event != v1alpha1.AfterReady
		}
		return event != v1alpha1.BeforeCreate && change.Precedes(event) && h.PartIn(event).FailurePolicy == v1alpha1.FailurePolicyFail
	})
}

// GuardsEntering reports whether the Hook minds a write that brings an object into its selection, since creating the
// object outside of it would otherwise avoid the approval.
func (h *Hook) GuardsEntering() bool {
	return !h.Audit && hookrun.IsApproval(h.RunHook) && h.On(v1alpha1.BeforeCreate)
}

// GuardsSelectionOf reports whether the Hook minds any write that changes whether it selects object.
func (h *Hook) GuardsSelectionOf(object *unstructured.Unstructured) bool {
	applies := object.GetDeletionTimestamp() == nil || h.OnAny(func(event v1alpha1.Event) bool { return OutlastsDeletion(event, h.Pauses) })
	return applies && (h.GuardsLeaving() || h.GuardsEntering())
}

// couldMatch reports whether `when` could be true for object at event, under some request. What is unknown is left
// out of the variables: CEL's && and || then decide without it if they can, and else fail, which counts as a match.
func (h *Hook) couldMatch(ctx context.Context, event v1alpha1.Event, object *unstructured.Unstructured) bool {
	views := []expr.Variables{{"object": object.Object, "oldObject": object.Object}}
	if change.IsUpdate(event) {
		views = []expr.Variables{{"object": object.Object}, {"oldObject": object.Object}}
	} else if event == v1alpha1.BeforeCreate {
		views[0]["oldObject"] = nil
	}
	return h.When == nil || !slices.ContainsFunc(views, func(variables expr.Variables) bool {
		matches, err := h.When.Eval(ctx, variables)
		return err == nil && !matches
	})
}

// ChangesSelection reports whether the write from old to next takes the object out of the Hook's selection, or brings it
// in, in a way that the Hook minds. The object's namespace and name are selected. Without useWhen, only labels count.
func (h *Hook) ChangesSelection(ctx context.Context, s change.Shape, old, next *unstructured.Unstructured, useWhen bool) bool {
	selected := func(event v1alpha1.Event, object *unstructured.Unstructured) bool {
		return h.HasLabels(object) && (!useWhen || h.couldMatch(ctx, event, object))
	}
	// `when` may be false now and true at the event, so losing the labels counts whatever it says.
	unlabelled := h.HasLabels(old) && !h.HasLabels(next)
	return h.OnAny(func(event v1alpha1.Event) bool {
		switch {
		case event == v1alpha1.BeforeCreate:
			return h.GuardsEntering() && !selected(event, old) && selected(event, next)
		case event == v1alpha1.AfterReady, !h.GuardsLeaving(), old.GetDeletionTimestamp() != nil && !OutlastsDeletion(event, h.Pauses):
			return false
		case change.Scales(event) && s.Replicas(old) != s.Replicas(next):
			// Scaling is the event itself, which `when` is there to judge.
			return unlabelled || selected(event, old) && !selected(event, s.Scaled(next, s.Replicas(old)))
		}
		return unlabelled || selected(event, old) && !selected(event, next)
	})
}
