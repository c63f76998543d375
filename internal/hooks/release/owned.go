package release

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
)

// ownership is a node of managedFields' fieldsV1. Nil owns nothing, and an empty one the whole value.
type ownership map[string]any

// ownershipOf merges what manager owns in object, or all managers if that is empty. A requester can choose their manager's
// name, and can have its entry merged into another, so only the merged set is sure to have all that a write changes.
func ownershipOf(object *unstructured.Unstructured, manager string) ownership {
	merged := ownership{".": map[string]any{}}
	entries, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	list, _ := entries.([]any)
	for _, entry := range list {
		if entry := asMap(entry); manager == "" || entry["manager"] == manager {
			merge(merged, asMap(entry["fieldsV1"]))
		}
	}
	// A server-side apply owns stringData, which is stored as data.
	if stringData := asMap(merged["f:stringData"]); kube.IsSecret(object) && stringData != nil {
		merge(merged, map[string]any{"f:data": stringData})
	}
	return merged
}

func merge(into, from map[string]any) {
	for key, inner := range from {
		if into[key] == nil {
			into[key] = map[string]any{}
		}
		merge(asMap(into[key]), asMap(inner))
	}
}

func (o ownership) isWhole() bool { return o != nil && len(o) == 0 }

func (o ownership) field(name string) ownership {
	if o.isWhole() {
		return o
	}
	return asMap(o["f:"+name])
}

// ofMap is o for a map of that name. managedFields does not tell a map that is owned as a whole from one that was written
// empty, and that a mutating webhook has filled. Of these, in a built-in kind, each field has an owner of its own.
func (o ownership) ofMap(name string, builtIn bool) ownership {
	if o.isWhole() && builtIn && slices.Contains([]string{"resources", "securityContext", "labels", "annotations", "strategy", "updateStrategy"}, name) {
		return nil
	}
	return o
}

// hasItems reports whether the items of a list have owners of their own.
func (o ownership) hasItems() bool {
	return slices.ContainsFunc(slices.Collect(maps.Keys(o)), func(key string) bool { return strings.HasPrefix(key, "k:") || strings.HasPrefix(key, "v:") })
}

// ownedList is the ownership of a list's items.
type ownedList struct {
	// keyFields tell the items apart. A list of scalars has none.
	keyFields []string
	owners    map[string]ownership
}

func (o ownership) list() ownedList {
	l, keys := ownedList{owners: map[string]ownership{}}, map[string]any{}
	for name := range o {
		var key any
		if len(name) > len("k:") && utiljson.Unmarshal([]byte(name[len("k:"):]), &key) == nil {
			keys[name], l.keyFields = key, slices.AppendSeq(l.keyFields, maps.Keys(asMap(key)))
		}
	}
	l.keyFields = slices.Compact(slices.Sorted(slices.Values(l.keyFields)))
	for name, key := range keys {
		l.owners[l.keyOf(key)] = asMap(o[name])
	}
	return l
}

func (l ownedList) keyOf(item any) string {
	if fields, ok := item.(map[string]any); ok {
		var values []any
		for _, name := range l.keyFields {
			if name == "protocol" && fields[name] == nil { // the one key field of a built-in kind that manifests leave to its default
				values = append(values, "TCP")
			} else {
				values = append(values, fields[name])
			}
		}
		item = values
	}
	key, _ := json.Marshal(item) // it came from JSON
	return string(key)
}

// byKey numbers each key, after a newline, since a client-side write can have the same one twice.
func (l ownedList) byKey(list any) map[string]any {
	items, _ := list.([]any)
	byKey, seen := map[string]any{}, map[string]int{}
	for _, item := range items {
		key := l.keyOf(item)
		byKey[fmt.Sprint(key, "\n", seen[key])] = item
		seen[key]++
	}
	return byKey
}

func (l ownedList) ownerOf(key string) ownership {
	key, _, _ = strings.Cut(key, "\n")
	return l.owners[key]
}

// selector is the JSONPath of an item, as far as a message needs it.
func (l ownedList) selector(key string) string {
	key, _, _ = strings.Cut(key, "\n")
	var name []string
	if slices.Equal(l.keyFields, []string{"name"}) && json.Unmarshal([]byte(key), &name) == nil && len(name) == 1 {
		return "[?@.name==" + expr.QuoteInQuery(name[0]) + "]"
	}
	return "[*]"
}

// Applied returns the fields of object that manager owns, which is what its server-side apply has asked for.
func Applied(object *unstructured.Unstructured, manager string) map[string]any {
	return asMap(extract(object.Object, "", ownershipOf(object, manager), isBuiltIn(object)))
}

func extract(value any, name string, owned ownership, builtIn bool) any {
	switch value := value.(type) {
	case map[string]any:
		owned, fields := owned.ofMap(name, builtIn), map[string]any{}
		for name, inner := range value {
			if owner := owned.field(name); owner != nil {
				fields[name] = extract(inner, name, owner, builtIn)
			}
		}
		return fields
	case []any:
		if !owned.hasItems() {
			return value
		}
		// By key, since others can add items anywhere.
		list, items := owned.list(), map[string]any{}
		for key, item := range list.byKey(value) {
			if owner := list.ownerOf(key); owner != nil {
				items[key] = extract(item, name, owner, builtIn)
			}
		}
		return items
	}
	return value
}
