package claim

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// missingParents counts the maps that set would have to make.
func missingParents(object *unstructured.Unstructured, path []string) int {
	fields := object.Object
	for i, name := range path[:len(path)-1] {
		fields, _ = fields[name].(map[string]any)
		if fields == nil {
			return len(path) - 1 - i
		}
	}
	return 0
}

func set(object *unstructured.Unstructured, path []string, value any) error {
	fields := object.Object
	for i, name := range path[:len(path)-1] {
		if fields[name] == nil {
			fields[name] = map[string]any{}
		}
		fields, _ = fields[name].(map[string]any)
		if fields == nil {
			return fmt.Errorf("%s cannot be set, since %s is not a map; correct the Profile", strings.Join(path, "."), strings.Join(path[:i+1], "."))
		}
	}
	fields[path[len(path)-1]] = runtime.DeepCopyJSONValue(value)
	return nil
}

// unset removes a field, and up to parents maps above it that this leaves empty.
func unset(object *unstructured.Unstructured, path []string, parents int) {
	unstructured.RemoveNestedField(object.Object, path...)
	for ; parents > 0 && len(path) > 1; parents-- {
		path = path[:len(path)-1]
		value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		if fields, isMap := value.(map[string]any); !isMap || len(fields) > 0 {
			return
		}
		unstructured.RemoveNestedField(object.Object, path...)
	}
}

// managers names the field managers that own path. It is empty for an object that came without managedFields.
func managers(object *unstructured.Unstructured, path []string) []string {
	return managersBy(object, path, metav1.ManagedFieldsOperationApply, metav1.ManagedFieldsOperationUpdate)
}

// managersBy names the field managers that own path by one of operations.
func managersBy(object *unstructured.Unstructured, path []string, operations ...metav1.ManagedFieldsOperationType) []string {
	prefixed := make([]string, len(path))
	for i, name := range path {
		prefixed[i] = "f:" + name
	}
	var names []string
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, "metadata", "managedFields")
	entries, _ := value.([]any)
	for _, item := range entries {
		entry, _ := item.(map[string]any)
		owned, _ := entry["fieldsV1"].(map[string]any)
		name, _ := entry["manager"].(string)
		operation, _ := entry["operation"].(string)
		_, owns, _ := unstructured.NestedFieldNoCopy(owned, prefixed...)
		if owns && slices.Contains(operations, metav1.ManagedFieldsOperationType(operation)) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

// formatValue shows a switch's value.
func formatValue(value any) string {
	if value == nil {
		return "absent"
	}
	text, _ := json.Marshal(value) // it came from JSON
	return string(text)
}
