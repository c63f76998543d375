package change

import (
	"reflect"
	"strings"

	udiff "github.com/aymanbagabas/go-udiff"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/kube"
)

// Diff returns the hunks of a unified diff of two objects' YAML, of which either may be nil. It leaves out what the
// API server keeps. Of a Secret it shows only which keys are added, changed or removed.
func Diff(old, next *unstructured.Unstructured) string {
	from, to := shown(old), shown(next)
	if old != nil && kube.IsSecret(old) || next != nil && kube.IsSecret(next) {
		hideValues(from, to, "data", "stringData")
		metadata := func(object map[string]any) map[string]any { m, _ := object["metadata"].(map[string]any); return m }
		hideValues(metadata(from), metadata(to), "annotations")
	}
	before, after := asYAML(from), asYAML(to)
	diff, _ := udiff.ToUnified("", "", before, udiff.Lines(before, after), udiff.DefaultContextLines) // the edits are its own
	_, hunks, _ := strings.Cut(diff, "+++ \n")
	return hunks
}

// shown is a copy of object with only what a requester decides on.
func shown(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	view := (&unstructured.Unstructured{Object: selectable(object)}).DeepCopy()
	delete(view.Object, "status")
	annotations := view.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation) // which repeats the other fields
	view.SetAnnotations(withoutOurs(annotations))
	return view.Object
}

// hideValues replaces the values under fields in both objects.
func hideValues(from, to map[string]any, fields ...string) {
	for _, field := range fields {
		old, _ := from[field].(map[string]any)
		next, _ := to[field].(map[string]any)
		hiddenOld, hiddenNext := map[string]any{}, map[string]any{}
		for key := range old {
			hiddenOld[key] = "(hidden)"
		}
		for key, value := range next {
			hiddenNext[key] = "(hidden)"
			if was, had := old[key]; had && !reflect.DeepEqual(was, value) {
				hiddenNext[key] = "(hidden, changed)"
			}
		}
		// A manifest may have text in place of the map, and that goes too.
		if from[field] != nil {
			from[field] = hiddenOld
		}
		if to[field] != nil {
			to[field] = hiddenNext
		}
	}
}

func asYAML(object map[string]any) string {
	if object == nil {
		return ""
	}
	text, _ := yaml.Marshal(object) // it came from JSON
	return string(text)
}
