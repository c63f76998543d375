package release

import (
	"fmt"
	"maps"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
)

// field is one place in an object, with the value that it has in each version of the object, or nil.
type field struct {
	path string
	// name is the last two names of the path, as in "ports.protocol".
	name, last string
	// old and next are the write's. manifest is what the release gives, and earlier what its other revision does.
	old, next, manifest, earlier any
	owned                        ownership
}

// comparison compares one write with one manifest.
type comparison struct {
	manifest *unstructured.Unstructured
	builtIn  bool
}

// firstDifference returns the path of a value that w sets and manifest does not give, or that w leaves out, if there is one.
// What w does not change counts for nothing, and neither does what a mutating webhook or the API server adds: nobody owns that.
func firstDifference(w Write, manifest, earlier *unstructured.Unstructured) string {
	view := func(object *unstructured.Unstructured) any {
		if object == nil {
			return nil
		}
		return change.Without(compared(object), w.Ignore)
	}
	c := comparison{asStored(manifest, w.Schema), isBuiltIn(manifest)}
	root := field{path: "$", old: view(w.Old), next: view(w.Next), manifest: view(c.manifest), owned: ownershipOf(w.Next, "")}
	if w.Old != nil && earlier != nil {
		root.earlier = view(asStored(earlier, w.Schema))
	}
	return c.compare(root, nil)
}

// compared is object without what the API server keeps, and without Helm's marks. It shares memory with object.
func compared(object *unstructured.Unstructured) map[string]any {
	view := maps.Clone(object.Object)
	stored, _ := view["metadata"].(map[string]any)
	without := func(field string, marks ...string) any {
		values, _ := stored[field].(map[string]any)
		values = maps.Clone(values)
		for _, key := range marks {
			delete(values, key)
		}
		if len(values) == 0 {
			return nil
		}
		return values
	}
	view["metadata"] = map[string]any{
		"labels": without("labels", "app.kubernetes.io/managed-by"), "annotations": without("annotations", NameAnnotation, NamespaceAnnotation),
		"ownerReferences": stored["ownerReferences"], "finalizers": stored["finalizers"],
	}
	delete(view, "status")
	delete(view, "apiVersion")
	delete(view, "kind")
	return view
}

// compare takes the manifest's map that f is in, since some defaults come from a field beside theirs.
func (c comparison) compare(f field, siblings map[string]any) string {
	nextFields, isMap := f.next.(map[string]any)
	nextItems, isList := f.next.([]any)
	unchanged := reflect.DeepEqual(f.old, f.next)
	switch {
	case f.manifest == anyValue:
		return ""
	case f.next == nil:
		// A client-side update of a custom kind does not bring back a field that someone has removed.
		if isEmpty(f.manifest) || f.old == nil && f.earlier != nil {
			return ""
		}
		return f.path
	case unchanged && (!isMap && !isList || reflect.DeepEqual(f.manifest, f.earlier)):
		return ""
	case f.manifest == nil && (unchanged || f.owned == nil || c.builtIn && c.isDefault(f, siblings)):
		return ""
	case isMap && (len(nextFields) > 0 || f.manifest != nil): // an empty one can mean something, as a selector does
		return c.compareFields(f)
	case isList && f.owned.hasItems():
		return c.compareItems(f)
	case isList:
		return c.compareInOrder(f, nextItems)
	case reflect.DeepEqual(f.next, f.manifest):
		return ""
	}
	return f.path
}

func (c comparison) compareFields(f field) string {
	old, next, manifest, earlier := asMap(f.old), asMap(f.next), asMap(f.manifest), asMap(f.earlier)
	owned := f.owned.ofMap(f.last, c.builtIn)
	for _, name := range sets.List(sets.KeySet(next).Union(sets.KeySet(manifest))) {
		inner := field{expr.Child(f.path, name), f.last + "." + name, name, old[name], next[name], manifest[name], earlier[name], owned.field(name)}
		if path := c.compare(inner, manifest); path != "" {
			return path
		}
	}
	return ""
}

// compareItems is for a list whose items have owners of their own, such as containers.
func (c comparison) compareItems(f field) string {
	list := f.owned.list()
	old, next, manifest, earlier := list.byKey(f.old), list.byKey(f.next), list.byKey(f.manifest), list.byKey(f.earlier)
	for _, key := range sets.List(sets.KeySet(next).Union(sets.KeySet(manifest))) {
		inner := field{f.path + list.selector(key), f.name, f.last, old[key], next[key], manifest[key], earlier[key], list.ownerOf(key)}
		if path := c.compare(inner, nil); path != "" {
			return path
		}
	}
	return ""
}

// compareInOrder is for a list that is written as a whole, such as a command.
func (c comparison) compareInOrder(f field, next []any) string {
	manifest, _ := f.manifest.([]any)
	if len(next) != len(manifest) {
		return f.path
	}
	for i := range next {
		inner := field{path: fmt.Sprintf("%s[%d]", f.path, i), name: f.name, last: f.last, next: next[i], manifest: manifest[i], owned: f.owned}
		if path := c.compare(inner, nil); path != "" {
			return path
		}
	}
	return ""
}

func asMap(value any) map[string]any {
	fields, _ := value.(map[string]any)
	return fields
}

// isEmpty reports whether value has no scalar and no item of a list.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, inner := range value {
			if !isEmpty(inner) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil
}
