package lifecycle

import (
	"cmp"
	"errors"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/predicate"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/profile"
)

// Switch is the place in an object that pauses it. Set one field at most.
// The zero value is Cluster API's annotation, cluster.x-k8s.io/paused.
type Switch struct {
	// Annotation pauses by being there, whatever its value.
	Annotation string
	// Field, such as "spec.paused", pauses by being true.
	Field string
}

func (s Switch) setting() profile.Setting {
	if s.Field != "" {
		return profile.Setting{Path: strings.Split(s.Field, "."), Value: true}
	}
	return profile.Setting{Path: []string{"metadata", "annotations", cmp.Or(s.Annotation, pausedAnnotation)}, Value: "", AnyValue: true}
}

func (s Switch) validate() error {
	if s.Annotation != "" && s.Field != "" {
		return errors.New("set Annotation or Field, not both")
	}
	return s.setting().Validate()
}

// PauseChanged passes the updates in which s turns on or off, or its holders change, and all other kinds of event.
// An annotation does not raise the generation, so join it by [predicate.Or] to a predicate that looks only at that.
//
// For a Cluster, s is Switch{Field: "spec.paused"}.
func PauseChanged(s Switch) predicate.Predicate {
	setting := s.setting()
	on := func(object client.Object) bool {
		content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // it was decoded from JSON
		return setting.On(content)
	}
	return predicate.Funcs{UpdateFunc: func(e event.UpdateEvent) bool {
		return on(e.ObjectOld) != on(e.ObjectNew) ||
			e.ObjectOld.GetAnnotations()[claim.Annotation] != e.ObjectNew.GetAnnotations()[claim.Annotation]
	}}
}
