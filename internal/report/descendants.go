package report

import (
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/verdict"
)

const (
	// A tenant chooses how many objects name an owner, and how large they are.
	maxOwnership      = 8 << 20
	maxDescendantSize = 8 << 20
	// nodeSize is about what it takes to index one UID.
	nodeSize = 256

	// refusalMemory spares the API server, and its audit log, dozens of forbidden lists for each verdict.
	refusalMemory = 30 * time.Second
)

// descendants returns what hangs from root, as far as the operator may list it. It first finds them by their
// metadata, so that no object but a true descendant is ever held whole.
func (c *cluster) descendants(ctx context.Context, root *unstructured.Unstructured, scope verdict.Scope) ([]*unstructured.Unstructured, error) {
	resources, _, err := c.All(ctx)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(resources, func(r objects.Resource) bool { return !mayHang(r, root, scope) })
	namespace, selector := root.GetNamespace(), selectorFor(root, scope)

	var index graph.Index
	room := maxOwnership
	for _, r := range resources {
		err := c.ifListable(r, namespace, scope, func() error {
			return c.eachMetadata(ctx, r, namespace, selector, func(object *metav1.PartialObjectMetadata) error {
				if node, size := ownership(r, object); node != nil {
					index.Put(node)
					room -= size
				}
				if room < 0 {
					return fmt.Errorf("there are too many owned objects to search, past the limit of %d MiB of references", maxOwnership>>20)
				}
				return nil
			})
		})
		if err != nil {
			return nil, err
		}
	}

	nodes := index.Descendants(root)
	kinds, whole := sets.New[schema.GroupKind](), map[types.UID]*unstructured.Unstructured{}
	for _, node := range nodes {
		kinds.Insert(node.GroupVersionKind().GroupKind())
		whole[node.GetUID()] = nil
	}
	room = maxDescendantSize
	for _, r := range resources {
		if !kinds.Has(kindOf(r)) {
			continue
		}
		err := each(ctx, c.Resource(r.GroupVersionResource).Namespace(namespace).List, selector, func(object *unstructured.Unstructured) error {
			if _, wanted := whole[object.GetUID()]; !wanted {
				return nil
			}
			hideReport(object)
			whole[object.GetUID()] = object
			content, err := object.MarshalJSON()
			if room -= len(content); room < 0 {
				return fmt.Errorf("the descendants pass the limit of %d MiB", maxDescendantSize>>20)
			}
			return err
		})
		if err != nil {
			return nil, fmt.Errorf("listing %s: %w", r.GroupResource(), err)
		}
	}

	var found []*unstructured.Unstructured
	for _, node := range nodes {
		if object := whole[node.GetUID()]; object != nil { // or it has just gone
			found = append(found, object)
		}
	}
	return found, nil
}

// mayHang reports whether scope asks for objects of r below root.
func mayHang(r objects.Resource, root *unstructured.Unstructured, scope verdict.Scope) bool {
	switch kind := kindOf(r); scope {
	case verdict.ReplicaSets:
		return kind == replicaSetKind
	case verdict.Pods:
		return kind == podKind || kind == replicaSetKind && root.GroupVersionKind().GroupKind() == deploymentKind
	default:
		return slices.Contains(r.Verbs, "list") && !slices.Contains(untouched, kind) && (r.Namespaced || root.GetNamespace() == "")
	}
}

// selectorFor spares each workload a search of its whole namespace.
func selectorFor(root *unstructured.Unstructured, scope verdict.Scope) string {
	if scope == verdict.Everything {
		return ""
	}
	matchLabels, _, _ := unstructured.NestedStringMap(root.Object, "spec", "selector", "matchLabels")
	return labels.Set(matchLabels).String()
}

// ownership returns no more of object than places it in the graph, and its size; or nil if it has no owner.
func ownership(r objects.Resource, object *metav1.PartialObjectMetadata) (node *unstructured.Unstructured, size int) {
	if len(object.OwnerReferences) == 0 {
		return nil, 0
	}
	owners, size := make([]metav1.OwnerReference, len(object.OwnerReferences)), nodeSize
	for i, owner := range object.OwnerReferences {
		owners[i].UID = owner.UID
		size += nodeSize + len(owner.UID) // which can be any text
	}
	node = &unstructured.Unstructured{}
	node.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	node.SetNamespace(object.Namespace)
	node.SetName(object.Name)
	node.SetUID(object.UID)
	node.SetOwnerReferences(owners)
	return node, size
}

// ifListable passes over a kind that is gone or forbidden, unless the rule asked for that very kind.
func (c *cluster) ifListable(r objects.Resource, namespace string, scope verdict.Scope, list func() error) error {
	key, needed := namespace+"/"+r.GroupResource().String(), scope == verdict.ReplicaSets
	if _, refused := c.refused.Get(key); refused && !needed {
		return nil
	}
	switch err := list(); {
	case err == nil, apierrors.IsNotFound(err):
	case !apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s: %w", r.GroupResource(), err)
	case needed:
		return fmt.Errorf(`the operator may not list them; add the rule {apiGroups: [%q], resources: [%q], verbs: ["list"]} %s`, r.Group, r.Resource, condition.WhereRightsGo)
	default:
		c.refused.Set(key, nil, refusalMemory)
	}
	return nil
}
