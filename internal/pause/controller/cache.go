package controller

import (
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
)

// kindCache has one kind's objects. Unlike the engine's cache it shows our own writes at once: otherwise a pass could
// skip an object as paused that the last pass has just released. Its objects are shared, and never changed.
type kindCache struct {
	kind  schema.GroupVersionKind
	whole bool
	ended func() error

	// mu is held by writers, so that an older version cannot overwrite a newer one.
	mu      sync.Mutex
	objects toolscache.ThreadSafeStore
}

// claimedIndex lists, under "true", the objects with the label of a claim or with our block-move annotation.
const claimedIndex = "claimed"

func newKindCache(kind schema.GroupVersionKind, whole bool) *kindCache {
	return &kindCache{kind: kind, whole: whole, objects: toolscache.NewThreadSafeStore(toolscache.Indexers{
		toolscache.NamespaceIndex: toolscache.MetaNamespaceIndexFunc,
		claimedIndex: func(o any) ([]string, error) {
			return []string{strconv.FormatBool(claim.Labelled(o.(object)) || len(blockers(o.(object))) > 0)}, nil
		},
	}, toolscache.Indices{})}
}

func (c *kindCache) convert(o client.Object) object {
	if whole, ok := o.(object); ok {
		return whole
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(o) // metadata always converts
	converted := &unstructured.Unstructured{Object: content}
	converted.SetGroupVersionKind(c.kind)
	return converted
}

// put keeps the newer of o and the cached version, and returns the latter. Only the watch can add an object:
// the response to a write may come after the event of its deletion.
func (c *kindCache) put(o object, fromWatch bool) object {
	c.mu.Lock()
	defer c.mu.Unlock()
	old, newer := c.get(o.GetNamespace(), o.GetName()), fromWatch
	if old != nil && old.GetUID() == o.GetUID() {
		if order, err := resourceversion.CompareResourceVersion(o.GetResourceVersion(), old.GetResourceVersion()); err == nil {
			newer = order > 0 || order == 0 && fromWatch
		}
	}
	if newer {
		c.objects.Update(toolscache.MetaObjectToName(o).String(), o)
	}
	return old
}

func (c *kindCache) remove(o client.Object) object {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.get(o.GetNamespace(), o.GetName())
	c.objects.Delete(toolscache.MetaObjectToName(o).String())
	return old
}

func (c *kindCache) get(namespace, name string) object {
	found, _ := c.objects.Get(toolscache.NewObjectName(namespace, name).String())
	o, _ := found.(object)
	return o
}

// list takes the empty namespace for all.
func (c *kindCache) list(namespace string) []object {
	if namespace == "" {
		return asObjects(c.objects.List())
	}
	return c.byIndex(toolscache.NamespaceIndex, namespace)
}

func (c *kindCache) byIndex(index, value string) []object {
	items, _ := c.objects.ByIndex(index, value) // both indexes exist
	return asObjects(items)
}

func asObjects(items []any) (objects []object) {
	for _, item := range items {
		objects = append(objects, item.(object))
	}
	return objects
}
