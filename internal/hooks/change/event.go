// Package change says what a write does to an object: its events, the fields that it changes, and the fingerprints
// by which a repeat of it is recognized. It reads nothing from the cluster.
package change

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
)

// Event is an event on one object, as `when` sees it.
type Event struct {
	Type v1alpha1.Event
	// old is nil where the event has no earlier object.
	Object, Old *unstructured.Unstructured
	// Edited is set if more than the replicas change.
	Edited bool
	// Replicas is nil if they do not change.
	Replicas *v1alpha1.Replicas
}

// Events returns the events of a write. old is nil for a create.
func (s Shape) Events(old, next *unstructured.Unstructured) []Event {
	if old == nil {
		return []Event{{Type: v1alpha1.BeforeCreate, Object: next}}
	}
	held := s.ClaimedSwitches(old, next)
	update := Event{Type: v1alpha1.BeforeUpdate, Object: next, Old: old, Edited: !reflect.DeepEqual(s.Content(old, held), s.Content(next, held))}
	if update.Replicas = s.scaling(old, next); update.Replicas != nil {
		scale := update
		scale.Type = Direction(update.Replicas.From, update.Replicas.To)
		return []Event{update, scale}
	}
	if update.Edited {
		return []Event{update}
	}
	return nil
}

// CanFreeze is false for an update that only scales, if the switch does not stop scaling.
func (s Shape) CanFreeze(e Event) bool {
	return s.Pause != nil && (e.Type != v1alpha1.BeforeUpdate || e.Edited || Freezes(s.Pause, v1alpha1.BeforeScaleUp))
}

// Direction is the event of scaling between two counts, or empty if they are equal.
func Direction(from, to int64) v1alpha1.Event {
	switch {
	case to > from:
		return v1alpha1.BeforeScaleUp
	case to < from:
		return v1alpha1.BeforeScaleDown
	}
	return ""
}

func Scales(event v1alpha1.Event) bool {
	return event == v1alpha1.BeforeScaleUp || event == v1alpha1.BeforeScaleDown
}

// Precedes reports whether event comes before a request is stored, so that `hold` applies to it.
func Precedes(event v1alpha1.Event) bool {
	return event == v1alpha1.BeforeCreate || event == v1alpha1.BeforeUpdate || Scales(event) || event == v1alpha1.BeforeDelete
}

// IsUpdate reports whether event is a change to an object that exists.
func IsUpdate(event v1alpha1.Event) bool { return event == v1alpha1.BeforeUpdate || Scales(event) }

// ClusterEvents are Cluster API's lifecycle hooks, in the order of a Cluster's life.
var ClusterEvents = []v1alpha1.Event{
	v1alpha1.BeforeClusterCreate, v1alpha1.AfterControlPlaneInitialized, v1alpha1.BeforeClusterUpgrade,
	v1alpha1.BeforeControlPlaneUpgrade, v1alpha1.AfterControlPlaneUpgrade, v1alpha1.BeforeWorkersUpgrade,
	v1alpha1.AfterWorkersUpgrade, v1alpha1.AfterClusterUpgrade, v1alpha1.BeforeClusterDelete,
}

// IsClusterEvent reports whether event is one of ClusterEvents.
func IsClusterEvent(event v1alpha1.Event) bool { return slices.Contains(ClusterEvents, event) }
