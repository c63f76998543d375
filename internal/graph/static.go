package graph

import (
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
)

// Static is a Source of objects that are at hand, such as those of a file.
type Static []*unstructured.Unstructured

// Resources implements Source. A kind counts as namespaced if one of its objects has a namespace.
func (s Static) Resources(context.Context) ([]kube.Resource, []Gap, error) {
	kinds := map[schema.GroupKind]kube.Resource{}
	for _, object := range s {
		kind := object.GroupVersionKind()
		kinds[kind.GroupKind()] = kube.Resource{
			GroupVersionResource: kind.GroupVersion().WithResource(kind.Kind), Kind: kind.Kind,
			Namespaced: kinds[kind.GroupKind()].Namespaced || object.GetNamespace() != "",
		}
	}
	return slices.Collect(maps.Values(kinds)), nil, nil
}

// List implements Source.
func (s Static) List(_ context.Context, r kube.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	return slices.DeleteFunc(slices.Clone(s), func(object *unstructured.Unstructured) bool {
		return object.GroupVersionKind().GroupKind() != r.GroupKind() || namespace != "" && object.GetNamespace() != namespace
	}), nil
}
