package wait

import (
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/internal/expr"
)

// filledIn are the fields that an applier which uses Go's types, as Flux does, sends though the manifest lacks them.
var filledIn = strings.Fields("creationTimestamp metadata protocol resources status strategy targetPort updateStrategy")

// leftOver finds a field that an earlier manifest has set, and that applying want would remove. It returns its path, or "".
// Only an applier's record tells such a field from a default. Metadata is left out, since appliers add their own.
func leftOver(want, lastApplied map[string]any, object *unstructured.Unstructured) string {
	want, lastApplied = withoutMetadata(want), withoutMetadata(lastApplied)
	if len(want) == 0 {
		return "" // the manifest only names the object
	}
	notStored := byPath(lastApplied, object.Object)
	for d := range differences(lastApplied, want) {
		if _, gone := notStored[d.path]; (d.got == nil || d.got == "") && !gone {
			return d.path
		}
	}
	for _, entry := range object.GetManagedFields() {
		var owned map[string]any
		if entry.Operation != metav1.ManagedFieldsOperationApply || entry.Subresource != "" || entry.FieldsV1 == nil {
			continue
		}
		if fields, err := entry.FieldsV1.MarshalJSON(); err != nil || json.Unmarshal(fields, &owned) != nil || !ownsAll(owned, want) {
			continue // another manager, such as a controller that applies one field
		}
		for _, field := range []string{"f:metadata", "f:status", "f:stringData"} {
			delete(owned, field)
		}
		if path := ownedButAbsent("$", owned, want); path != "" {
			return path
		}
	}
	return ""
}

func withoutMetadata(content map[string]any) map[string]any {
	content = maps.Clone(content)
	delete(content, "metadata")
	return content
}

// ownsAll reports whether a field manager has all that content sets outside lists.
func ownsAll(owned, content map[string]any) bool {
	for key, value := range content {
		childItems, has := owned["f:"+key].(map[string]any)
		fields, isMap := value.(map[string]any)
		if value == nil || isMap && len(fields) == 0 {
			continue
		}
		if !has || len(childItems) > 0 && !ownsAll(childItems, fields) {
			return false
		}
	}
	return true
}

// ownedButAbsent walks a set of managedFields, in which "f:" leads a field's name and "k:" the keys of a list's item.
func ownedButAbsent(path string, owned map[string]any, content any) string {
	fields, _ := content.(map[string]any)
	items, _ := content.([]any)
	for _, step := range slices.Sorted(maps.Keys(owned)) {
		childItems, _ := owned[step].(map[string]any)
		var at string
		var value any
		var found bool
		switch form, name, _ := strings.Cut(step, ":"); form {
		case "f":
			at = expr.Child(path, name)
			value, found = fields[name]
			found = found || len(childItems) == 0 && slices.Contains(filledIn, name)
		case "k":
			at = path + "[" + name + "]"
			value, found = itemWithKeys(items, name)
		default:
			continue
		}
		if !found {
			return at
		}
		if absent := ownedButAbsent(at, childItems, value); absent != "" {
			return absent
		}
	}
	return ""
}

// itemWithKeys prefers an item that spells out all keys to one that leaves some to their defaults, as a port's protocol.
func itemWithKeys(items []any, keysJSON string) (match any, found bool) {
	var keys map[string]any
	_ = json.Unmarshal([]byte(keysJSON), &keys) // the API server wrote it
	for _, item := range items {
		fields, _ := item.(map[string]any)
		unequal := slices.Collect(differences(keys, fields))
		if len(unequal) == 0 {
			return item, true
		}
		if len(unequal) < len(keys) && !slices.ContainsFunc(unequal, func(d difference) bool { return d.got != nil }) {
			match, found = item, true
		}
	}
	return match, found
}
