package kube

import (
	"context"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// NewObject returns an object that has only its kind, and its namespace and name if those are not empty.
func NewObject(kind schema.GroupVersionKind, namespace, name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(namespace)
	object.SetName(name)
	return object
}

// NamespaceOf returns object's namespace. As in a namespaceSelector, a Namespace is in itself.
func NamespaceOf(object *unstructured.Unstructured) string {
	if object.GroupVersionKind().GroupKind() == NamespaceKind {
		return object.GetName()
	}
	return object.GetNamespace()
}

// Collect gathers what List or ListMetadata yields. With an error, it returns the objects that came before it.
func Collect(list iter.Seq2[*unstructured.Unstructured, error]) (objects []*unstructured.Unstructured, _ error) {
	for object, err := range list {
		if err != nil {
			return objects, err
		}
		objects = append(objects, object)
	}
	return objects, nil
}

// PatchMetadata sends a merge patch, and has the API server answer with metadata alone.
func (c *Client) PatchMetadata(ctx context.Context, r Resource, object metav1.Object, patch []byte, options metav1.PatchOptions, subresources ...string) error {
	_, err := c.metadata.Resource(r.GroupVersionResource).Namespace(object.GetNamespace()).Patch(ctx, object.GetName(), types.MergePatchType, patch, options, subresources...)
	return err
}
