package readiness

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Definitions is Kinds with no cluster: it knows only the kinds whose CRDs it was given.
type Definitions map[schema.GroupKind]node

// DefinitionsIn takes the CRDs among objects.
func DefinitionsIn(objects []*unstructured.Unstructured) Definitions {
	d := Definitions{}
	for _, object := range objects {
		if spec := node(object.Object).child("spec"); object.GetKind() == "CustomResourceDefinition" {
			d[schema.GroupKind{Group: spec.text("group"), Kind: spec.text("names", "kind")}] = spec
		}
	}
	return d
}

// Categories implements Kinds.
func (d Definitions) Categories(_ context.Context, kind schema.GroupKind) ([]string, error) {
	categories, _, _ := unstructured.NestedStringSlice(d[kind], "names", "categories")
	return categories, nil
}

// Statusless implements Kinds.
func (d Definitions) Statusless(_ context.Context, kind schema.GroupVersionKind) (bool, error) {
	for _, version := range d[kind.GroupKind()].list("versions") {
		if version.text("name") == kind.Version {
			return !version.has("subresources", "status") && !version.has("schema", "openAPIV3Schema", "properties", "status"), nil
		}
	}
	return false, nil
}
