package pending

import (
	"encoding/json"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Finalizers and the annotations of points are put on an object in advance, since nothing waits for them to come.

const finalizerPrefix = claim.HookFinalizerPrefix

// FinalizingHooks names the Hooks whose finalizers object has.
func FinalizingHooks(object *unstructured.Unstructured) (hooks []string) {
	for _, finalizer := range object.GetFinalizers() {
		if hook, ours := strings.CutPrefix(finalizer, finalizerPrefix); ours {
			hooks = append(hooks, hook)
		}
	}
	return hooks
}

// SetFinalizers gives object the finalizers of just those Hooks.
func SetFinalizers(object *unstructured.Unstructured, hooks []string) {
	KeepFinalizers(object, hooks)
	for _, hook := range hooks {
		controllerutil.AddFinalizer(object, finalizerPrefix+hook)
	}
}

// KeepFinalizers removes the finalizers of all other Hooks.
func KeepFinalizers(object *unstructured.Unstructured, of []string) {
	removeFinalizers(object, func(name string) bool {
		hook, ours := strings.CutPrefix(name, finalizerPrefix)
		return ours && !slices.Contains(of, hook)
	})
}

func removeFinalizers(object *unstructured.Unstructured, match func(string) bool) {
	if finalizers := object.GetFinalizers(); slices.ContainsFunc(finalizers, match) {
		object.SetFinalizers(slices.DeleteFunc(finalizers, match))
	}
}

// Point is the value of our annotation for a point.
type Point struct {
	Point v1alpha1.Event `json:"point"`
	Hooks []string       `json:"hooks"`
	// Base is the resourceVersion before the annotation. It tells this time from earlier ones.
	Base string `json:"base,omitempty"`
}

// Points returns the annotations that object has for points, by key.
func Points(object *unstructured.Unstructured) map[string]Point {
	marks := map[string]Point{}
	for key, value := range object.GetAnnotations() {
		var mark Point
		if strings.HasSuffix(key, claim.PointSuffix) && json.Unmarshal([]byte(value), &mark) == nil && profile.IsPoint(mark.Point) && len(mark.Base) <= 64 {
			marks[key] = mark
		}
	}
	return marks
}

// WaitsAt reports whether object still has the annotation that a point's run is for.
func WaitsAt(object *unstructured.Unstructured, spec *v1alpha1.HookRunSpec) bool {
	for _, mark := range Points(object) {
		if mark.Point == spec.Event && mark.Base == hookrun.ChangeOf(spec).Base {
			return true
		}
	}
	return false
}

// PointKey is the key of our annotation for point.
func PointKey(point profile.Point) string { return point.AnnotationPrefix + claim.PointSuffix }

// SetPoint makes object wait at point for just those Hooks.
func SetPoint(object *unstructured.Unstructured, point profile.Point, hooks []string) {
	key := PointKey(point)
	value, annotated := Points(object)[key]
	if !annotated {
		value.Base = object.GetResourceVersion()
	}
	value.Point, value.Hooks = v1alpha1.Event(point.Name), hooks
	if len(hooks) > 0 {
		content, _ := json.Marshal(value) // plain text
		kube.Annotate(object, key, string(content))
	} else if annotated {
		kube.Annotate(object, key, "")
	}
}

// Any reports whether object has anything of a Hook's that keeps it waiting.
func Any(object *unstructured.Unstructured) bool {
	return Paused(object) || len(FinalizingHooks(object))+len(Points(object)) > 0
}

// Clear removes all that. An error means that the object stays paused, but its finalizers are gone all the same.
func Clear(object *unstructured.Unstructured, switches claim.Switches) error {
	KeepFinalizers(object, nil)
	for key := range Points(object) {
		kube.Annotate(object, key, "")
	}
	return Record{}.Store(object, nil, switches, time.Time{})
}

// LeavesByMove reports whether a move is deleting object. Tenants can set these annotations, so trust them only for
// finalizers and points, which a tenant can remove anyway.
func LeavesByMove(object *unstructured.Unstructured) bool {
	_, leaving := object.GetAnnotations()[claim.LeavingAnnotation]
	_, moving := object.GetAnnotations()[claim.MoveAnnotation]
	return leaving || moving && object.GetDeletionTimestamp() != nil
}
