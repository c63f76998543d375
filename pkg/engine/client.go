package engine

import (
	"context"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// cachingClient reads from an informer where one has what is asked for, and live otherwise.
type cachingClient struct {
	client.Client
	informers map[schema.GroupKind]*sharedInformer
}

func (c *cachingClient) Get(ctx context.Context, key client.ObjectKey, obj client.Object, opts ...client.GetOption) error {
	return c.readerFor(obj.GetObjectKind().GroupVersionKind(), obj).Get(ctx, key, obj, opts...)
}

func (c *cachingClient) List(ctx context.Context, list client.ObjectList, opts ...client.ListOption) error {
	gvk := list.GetObjectKind().GroupVersionKind()
	gvk.Kind = strings.TrimSuffix(gvk.Kind, "List")
	return c.readerFor(gvk, list).List(ctx, list, opts...)
}

func (c *cachingClient) readerFor(gvk schema.GroupVersionKind, into runtime.Object) client.Reader {
	f, ok := c.informers[gvk.GroupKind()]
	if !ok || f.gvk != gvk {
		return c.Client
	}
	switch into.(type) {
	case runtime.Unstructured:
		if !f.metadataOnly {
			return f.reader
		}
	case *metav1.PartialObjectMetadata, *metav1.PartialObjectMetadataList:
		if f.metadataOnly {
			return f.reader
		}
	}
	return c.Client
}
