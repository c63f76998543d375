package change

import (
	"encoding/json"
	"errors"
	"fmt"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/internal/kube"
)

// maxPatch leaves room for the rest of a run in etcd's 1.5 MiB.
const maxPatch = 1280 << 10

// ErrTooLarge is the error of a write past that limit.
var ErrTooLarge = fmt.Errorf("the change is larger than the %d KiB that a run can record; make it in smaller steps", maxPatch>>10)

// Patch returns what the write asks for, as a run records it.
func (e Event) Patch() (*runtime.RawExtension, error) {
	patch, err := json.Marshal(Redacted(e.Object))
	if err == nil && e.Old != nil {
		patch, err = MergePatch(Redacted(e.Old).Object, Redacted(e.Object).Object)
	}
	if len(patch) > maxPatch {
		return nil, ErrTooLarge
	}
	return &runtime.RawExtension{Raw: patch}, err
}

// Redacted is a copy of object that may leave the operator.
func Redacted(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	kube.Redact(object)
	object.SetManagedFields(nil)
	return object
}

// MergePatch is the merge patch that turns one object into another.
func MergePatch(from, to map[string]any) ([]byte, error) {
	a, _ := json.Marshal(from) // both came from JSON
	b, _ := json.Marshal(to)
	return jsonpatch.CreateMergePatch(a, b)
}

// Patched returns object with a merge patch applied.
func Patched(object *unstructured.Unstructured, patch *runtime.RawExtension) (*unstructured.Unstructured, error) {
	content, err := object.MarshalJSON()
	if err == nil {
		content, err = jsonpatch.MergePatch(content, patch.Raw)
	}
	if err != nil {
		return nil, fmt.Errorf("applying the change: %w", err)
	}
	return Decode(runtime.RawExtension{Raw: content})
}

// Decode reads an object from an admission review or a run.
func Decode(raw runtime.RawExtension) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	if object.UnmarshalJSON(raw.Raw) != nil {
		// The decoder's error quotes the object, which may be a Secret.
		return nil, errors.New("the admission review holds no readable object")
	}
	return object, nil
}
