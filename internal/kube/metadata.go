package kube

import (
	"context"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// ListMetadata is List, for objects that have only apiVersion, kind and metadata.
func (c *Client) ListMetadata(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) iter.Seq2[*unstructured.Unstructured, error] {
	return paged(options, func(options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		partial, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, err
		}
		page := &unstructured.UnstructuredList{Items: make([]unstructured.Unstructured, len(partial.Items))}
		page.SetContinue(partial.Continue)
		for i := range partial.Items {
			if page.Items[i].Object, err = runtime.DefaultUnstructuredConverter.ToUnstructured(&partial.Items[i]); err != nil {
				return nil, err
			}
			page.Items[i].SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
		}
		return page, nil
	})
}
