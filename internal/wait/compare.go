package wait

import (
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

	"interlock.dev/interlock/internal/expr"
)

// difference is a field of a manifest that an object lacks, or has with another value.
type difference struct {
	path string
	// got is nil if the object lacks the field.
	want, got any
}

// differences yields what got lacks of want. What got has besides, such as defaults and sidecars, is no difference.
func differences(want, got map[string]any) iter.Seq[difference] {
	return func(yield func(difference) bool) { compare(place{path: "$"}, want, got, yield) }
}

// place is where a value is: its JSONPath, its own key, and that of the map above.
type place struct{ path, parent, key string }

// compare returns false once yield has.
func compare(at place, want, got any, yield func(difference) bool) bool {
	switch want := want.(type) {
	case nil:
		return true
	case map[string]any:
		fields, _ := got.(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(want)) {
			if !compare(place{expr.Child(at.path, key), at.key, key}, want[key], fields[key], yield) {
				return false
			}
		}
		return true
	case []any:
		items, _ := got.([]any)
		return compareLists(at, want, items, yield)
	}
	return sameValue(at, want, got) || yield(difference{at.path, want, got})
}

func compareLists(at place, want, got []any, yield func(difference) bool) bool {
	if len(want) == 0 {
		return true // mostly left for a controller to fill, as an aggregated ClusterRole's rules
	}
	if _, ofMaps := want[0].(map[string]any); !ofMaps {
		return reflect.DeepEqual(want, got) || yield(difference{at.path, want, orNil(got)})
	}
	next := 0
	for i, item := range want {
		itemAt := place{fmt.Sprintf("%s[%d]", at.path, i), at.parent, at.key}
		matches := func(other any) bool { return compare(itemAt, item, other, func(difference) bool { return false }) }
		// Admission may put items before, between and after the manifest's.
		if found := slices.IndexFunc(got[next:], matches); found >= 0 {
			next += found + 1
		} else if nameOf(item) != nil && slices.ContainsFunc(got[:next], matches) {
			continue // a merge by name keeps the stored order
		} else if nearest := counterpart(item, i, got); matches(nearest) {
			if !yield(difference{itemAt.path, item, nil}) { // it is there, but out of order
				return false
			}
		} else if !compare(itemAt, item, nearest, yield) {
			return false
		}
	}
	return true
}

func orNil(items []any) any {
	if items == nil {
		return nil
	}
	return items
}

func nameOf(item any) any {
	fields, _ := item.(map[string]any)
	if name, ok := fields["name"].(string); ok {
		return name
	}
	return nil
}

// counterpart is the stored item that the manifest's item number i stands for, or nil.
func counterpart(item any, i int, stored []any) any {
	if name := nameOf(item); name != nil {
		i = slices.IndexFunc(stored, func(other any) bool { return nameOf(other) == name })
	}
	if i < 0 || i >= len(stored) {
		return nil
	}
	return stored[i]
}

// quantityMaps hold quantities, which the API server stores in a spelling of its own.
var quantityMaps = []string{"limits", "requests", "hard", "capacity", "overhead", "min", "max", "default", "defaultRequest", "emptyDir", "target"}

func sameValue(at place, want, got any) bool {
	wanted, _ := expr.Scalar(want)
	stored, isScalar := expr.Scalar(got)
	switch isData := at.parent == "data"; {
	case got == nil:
		return reflect.ValueOf(want).IsZero() && !isData // which is not stored
	case !isScalar:
		return false
	case wanted == stored:
		return true
	case isData:
		return false
	case wanted == "", at.key == "caBundle": // left for a default, or for a controller to fill
		return true
	case slices.Contains(quantityMaps, at.parent) && expr.CheckQuantity(wanted) == nil && expr.CheckQuantity(stored) == nil:
		a, errA := resource.ParseQuantity(wanted)
		b, errB := resource.ParseQuantity(stored)
		return errA == nil && errB == nil && a.Cmp(b) == 0
	}
	a, errA := time.ParseDuration(wanted) // a controller writes 1h back as 1h0m0s
	b, errB := time.ParseDuration(stored)
	return errA == nil && errB == nil && a == b
}
