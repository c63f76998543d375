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

// jsonPage is one page of a list.
type jsonPage[T any] struct {
	Metadata metav1.ListMeta `json:"metadata"`
	Items    []T             `json:"items"`
}

// readPage requests one page, and decodes it in one pass. The dynamic client makes several, which is much slower.
func readPage[T any](ctx context.Context, api rest.Interface, r Resource, namespace string, options metav1.ListOptions) (page jsonPage[T], err error) {
	root := "/apis"
	if r.Group == "" {
		root = "/api"
	}
	result := api.Get().AbsPath(root, r.Group, r.Version).NamespaceIfScoped(namespace, namespace != "").Resource(r.Resource).
		SpecificallyVersionedParams(&options, metav1.ParameterCodec, metav1.SchemeGroupVersion).
		SetHeader("Accept", runtime.ContentTypeJSON).Do(ctx)
	if err := result.Error(); err != nil {
		return page, err
	}
	data, _ := result.Raw() // its error is that of Error
	err = json.Unmarshal(data, &page)
	return page, err
}

// ListJSON lists page by page, decodes each item into a T and passes it to visit. It returns the list's resourceVersion.
func ListJSON[T any](ctx context.Context, api rest.Interface, r Resource, namespace string, options metav1.ListOptions, visit func(T)) (string, error) {
	read := func(options metav1.ListOptions) (jsonPage[T], error) {
		return readPage[T](ctx, api, r, namespace, options)
	}
	var version string
	for page, err := range pages(options, read) {
		if err != nil {
			return "", err
		}
		for _, item := range page.Items {
			visit(item)
		}
		version = page.Metadata.ResourceVersion
	}
	return version, nil
}

// pages yields what read returns, until the list ends. An error is the last thing yielded.
func pages[T any](options metav1.ListOptions, read func(metav1.ListOptions) (jsonPage[T], error)) iter.Seq2[jsonPage[T], error] {
	return func(yield func(jsonPage[T], error) bool) {
		for {
			page, err := read(options)
			if !yield(page, err) || err != nil || page.Metadata.Continue == "" {
				return
			}
			options.Continue = page.Metadata.Continue
		}
	}
}

// List yields a collection page by page, so that memory does not grow with it. An error is the last thing yielded.
func (c *Client) List(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) iter.Seq2[*unstructured.Unstructured, error] {
	return pagedObjects(r, options, func(options metav1.ListOptions) (jsonPage[map[string]any], error) {
		return readPage[map[string]any](ctx, c.rest, r, namespace, options)
	})
}

// ListMetadata is List, for objects that have only apiVersion, kind and metadata.
func (c *Client) ListMetadata(ctx context.Context, r Resource, namespace string, options metav1.ListOptions) iter.Seq2[*unstructured.Unstructured, error] {
	return pagedObjects(r, options, func(options metav1.ListOptions) (page jsonPage[map[string]any], err error) {
		partial, err := c.metadata.Resource(r.GroupVersionResource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return page, err
		}
		page.Metadata, page.Items = partial.ListMeta, make([]map[string]any, len(partial.Items))
		for i := range partial.Items {
			if page.Items[i], err = runtime.DefaultUnstructuredConverter.ToUnstructured(&partial.Items[i]); err != nil {
				return page, err
			}
		}
		return page, nil
	})
}

// pagedObjects yields the items of all pages, as objects of r.
func pagedObjects(r Resource, options metav1.ListOptions, read func(metav1.ListOptions) (jsonPage[map[string]any], error)) iter.Seq2[*unstructured.Unstructured, error] {
	options.Limit = cmp.Or(options.Limit, pageSize)
	return func(yield func(*unstructured.Unstructured, error) bool) {
		for page, err := range pages(options, read) {
			if err != nil {
				yield(nil, err)
				return
			}
			for _, fields := range page.Items {
				if !yield(r.object(fields), nil) {
					return
				}
			}
		}
	}
}

// object makes an object of a list's item. The items of a built-in kind's list do not say what they are.
func (r Resource) object(fields map[string]any) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: fields}
	object.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	return object
}
