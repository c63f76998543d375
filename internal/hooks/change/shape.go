package change

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/profile"
)

// Shape is what must be known of a kind to tell what a write changes.
type Shape struct {
	// ReplicasPath is nil for a kind that does not scale.
	ReplicasPath []string
	// Pause and Stop are nil for a kind without such a switch.
	Pause, Stop *profile.Switch
	// Fingerprint is a keyed hash.
	Fingerprint func([]byte) []byte
}

// Replicas counts an absent field as zero, as /scale does.
func (s Shape) Replicas(object *unstructured.Unstructured) int64 {
	if s.ReplicasPath == nil {
		return 0
	}
	count, _, _ := unstructured.NestedInt64(object.Object, s.ReplicasPath...)
	return count
}

// hasReplicas is false if object leaves its replicas to a default, which may not be zero.
func (s Shape) hasReplicas(object *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedInt64(object.Object, s.ReplicasPath...)
	return found
}

// scaling returns the change of count from old to next, or nil. An absent count usually stands for one, so writing
// a zero in its place is a scale-down, and removing a zero is a scale-up.
func (s Shape) scaling(old, next *unstructured.Unstructured) *v1alpha1.Replicas {
	change := &v1alpha1.Replicas{From: s.Replicas(old), To: s.Replicas(next)}
	switch {
	case change.From != change.To:
	case s.hasReplicas(old) == s.hasReplicas(next):
		return nil
	case s.hasReplicas(old):
		change.To = 1
	default:
		change.From = 1
	}
	return change
}

// Scaled returns a copy of object with that many replicas.
func (s Shape) Scaled(object *unstructured.Unstructured, replicas int64) *unstructured.Unstructured {
	object = object.DeepCopy()
	if s.ReplicasPath != nil {
		_ = unstructured.SetNestedField(object.Object, replicas, s.ReplicasPath...) // the API server refuses such a write too
	}
	return object
}

// Switches returns those that the kind has.
func (s Shape) Switches() []*profile.Switch {
	return slices.DeleteFunc([]*profile.Switch{s.Pause, s.Stop}, func(sw *profile.Switch) bool { return sw == nil })
}

func (s Shape) pauseSwitch() []*profile.Switch {
	if s.Pause == nil {
		return nil
	}
	return []*profile.Switch{s.Pause}
}

// ClaimedSwitches has the pause switch, if a hold has claimed it in any of the objects. Such a change is no update.
// A stop switch takes a workload down, so setting it is one. Anyone can write a hold's record, so the record is
// believed only about the Profile's own switch.
func (s Shape) ClaimedSwitches(objects ...*unstructured.Unstructured) []*profile.Switch {
	return slices.DeleteFunc(s.pauseSwitch(), func(sw *profile.Switch) bool {
		return !slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
			record, _ := claim.Read(object)
			return slices.ContainsFunc(record.Switches, func(held claim.ClaimedSwitch) bool { return slices.Equal(held.Path, sw.Path) })
		})
	})
}

// Content is a copy of object without metadata, status, replicas and those switches. A stop switch is content even
// if it is an annotation or a label.
func (s Shape) Content(object *unstructured.Unstructured, without []*profile.Switch) map[string]any {
	content := map[string]any{}
	for name, value := range object.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
			content[name] = runtime.DeepCopyJSONValue(value)
		}
	}
	if s.Stop != nil && s.Stop.Path[0] == "metadata" {
		if value := s.Stop.Read(object.Object); value != nil {
			_ = unstructured.SetNestedField(content, value, s.Stop.Path...) // content has no metadata yet
		}
	}
	prune(content, s.ReplicasPath)
	for _, sw := range without {
		prune(content, sw.Path)
	}
	return content
}

// prune removes a field, and the maps above it that are empty without it.
func prune(fields map[string]any, path []string) {
	if len(path) == 0 {
		return
	}
	inner, isMap := fields[path[0]].(map[string]any)
	prune(inner, path[1:])
	if len(path) == 1 || isMap && len(inner) == 0 {
		delete(fields, path[0])
	}
}

// Freezes reports whether the controller does not act on event while sw is on.
func Freezes(sw *profile.Switch, event v1alpha1.Event) bool {
	switch event {
	case v1alpha1.BeforeCreate:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeCreate)
	case v1alpha1.BeforeUpdate:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeUpdate)
	case v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeScale)
	case v1alpha1.BeforeDelete:
		return sw.OnDelete == v1alpha1.OnDeleteWaits
	}
	return true
}
