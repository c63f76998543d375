package kube

import (
	"cmp"
	"context"
	"iter"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/rest"
)

// ListJSON lists page by page, decodes each item into a T and passes it to visit. It returns the list's resourceVersion.
// It makes one pass over the JSON. The dynamic client makes several, which would be most of a wait's time.
func ListJSON[T any](ctx context.Context, api rest.Interface, r Resource, namespace string, options metav1.ListOptions, visit func(T)) (string, error) {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	for {
		result := api.Get().AbsPath(root, r.Group, r.Version).NamespaceIfScoped(namespace, namespace != "").Resource(r.Resource).
			SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
			SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
		if err := result.Error(); err != nil {
			return "", err
		}
		var page struct {
			Metadata metav1.ListMeta `json:"metadata"`
			Items    []T             `json:"items"`
		}
		data, _ := result.Raw() // its error is that of Error
		if err := json.Unmarshal(data, &page); err != nil {
			return "", err
		}
		for _, item := range page.Items {
			visit(item)
		}
		if page.Metadata.Continue == "" {
			return page.Metadata.ResourceVersion, nil
		}
		options.Continue = page.Metadata.Continue
	}
}

// List yields a collection page by page, so that memory does not grow with it. An error is the last thing yielded.
func (c *Client) List(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) iter.Seq2[*unstructured.Unstructured, error] {
	return paged(options, func(options metav1.ListOptions) (*unstructured.UnstructuredList, error) {
		return c.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
	})
}

func paged(options metav1.ListOptions, list func(metav1.ListOptions) (*unstructured.UnstructuredList, error)) iter.Seq2[*unstructured.Unstructured, error] {
	options.Limit = cmp.Or(options.Limit, pageSize)
	return func(yield func(*unstructured.Unstructured, error) bool) {
		for {
			page, err := list(options)
			if err != nil {
				yield(nil, err)
				return
			}
			for i := range page.Items {
				if !yield(&page.Items[i], nil) {
					return
				}
			}
			options.Continue = page.GetContinue()
			if options.Continue == "" {
				return
			}
		}
	}
}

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
