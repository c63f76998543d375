package claim

import (
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// mergePatch returns the patch that turns object into next, and applies only to object's resourceVersion.
// The library encodes and decodes all that it is given, and a claim changes little. So it is given only what differs.
func mergePatch(object, next *unstructured.Unstructured) ([]byte, error) {
	from := &unstructured.Unstructured{Object: differing(object.Object, next.Object)}
	to := &unstructured.Unstructured{Object: differing(next.Object, object.Object)}
	from.SetResourceVersion(object.GetResourceVersion())
	return client.MergeFromWithOptions(from, client.MergeFromWithOptimisticLock{}).Data(to)
}

// differing returns the fields of a that b does not share.
func differing(a, b map[string]any) map[string]any {
	fields := map[string]any{}
	for key, value := range a {
		other, has := b[key]
		inner, isMap := value.(map[string]any)
		otherInner, otherIsMap := other.(map[string]any)
		switch {
		case has && reflect.DeepEqual(value, other):
		case isMap && otherIsMap:
			fields[key] = differing(inner, otherInner)
		default:
			fields[key] = value
		}
	}
	return fields
}
