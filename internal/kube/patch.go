package kube

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// MergePatch returns the patch that turns object into next. The API server refuses it if object has changed since it was read.
func MergePatch(object, next *unstructured.Unstructured) (client.Patch, error) {
	// controller-runtime encodes and decodes both objects whole, so it is given only the fields that differ.
	from := &unstructured.Unstructured{Object: differing(object.Object, next.Object)}
	to := &unstructured.Unstructured{Object: differing(next.Object, object.Object)}
	from.SetResourceVersion(object.GetResourceVersion())
	data, err := client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{}).Data(to)
	if err != nil {
		return nil, err
	}
	return client.RawPatch(types.MergePatchType, data), nil
}

// differing returns the fields of a that b does not share.
func differing(a, b map[string]any) map[string]any {
	fields := map[string]any{}
	for key, value := range a {
		other, has := b[key]
		inner, _ := value.(map[string]any)
		otherInner, _ := other.(map[string]any)
		switch {
		case has && reflect.DeepEqual(value, other):
		case inner != nil && otherInner != nil:
			fields[key] = differing(inner, otherInner)
		default:
			fields[key] = value
		}
	}
	return fields
}
