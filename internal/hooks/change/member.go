package change

import (
	"slices"

	"github.com/theory/jsonpath/spec"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// MemberFields is Fields for an object as two manifests of a release give it. Either may be nil. It returns no fields
// if they are too many to record. digest is a fingerprint of the change without the values that may differ.
func (s Shape) MemberFields(release v1alpha1.ObjectReference, old, next map[string]any, ignores [][]*expr.Query) (fields []v1alpha1.ChangedField, ignored sets.Set[string], digest string) {
	fields = fieldDigests{s.Fingerprint, release}.changed(old, next)
	if fields == nil {
		return nil, nil, s.Digest([]any{release, old, next})
	}
	ignored, compared := ignoredFields(fields, next, ignores), slices.Clone(fields)
	for i, field := range compared {
		if ignored.Has(field.Path) && field.To != "" {
			compared[i].To = "ignored"
		}
	}
	return fields, ignored, s.Digest(compared)
}

// Without returns a copy of object that lacks what queries select. An item of a list becomes null.
func Without(object map[string]any, queries []*expr.Query) map[string]any {
	rest := runtime.DeepCopyJSON(object)
	for _, query := range queries {
		locations, _ := query.Locate(object) // past a limit, it ignores nothing
		for _, location := range locations {
			remove(rest, location)
		}
	}
	return rest
}

func remove(value any, location spec.NormalizedPath) {
	if len(location) == 0 {
		return
	}
	fields, _ := value.(map[string]any)
	items, _ := value.([]any)
	switch step := location[0].(type) {
	case spec.Name:
		remove(fields[string(step)], location[1:])
		if len(location) == 1 {
			delete(fields, string(step))
		}
	case spec.Index:
		if int(step) >= len(items) { // an earlier query has removed the list
			return
		}
		remove(items[step], location[1:])
		if len(location) == 1 {
			items[step] = nil
		}
	}
}
