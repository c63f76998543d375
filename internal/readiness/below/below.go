// Package below finds, live and within bounds, the descendants that a verdict of the operator's needs.
package below

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

const (
	// A tenant chooses how many objects name an owner, and how large they are.
	pageSize          = 100
	maxOwnership      = 8 << 20
	maxDescendantSize = 8 << 20
	listsAtOnce       = 8
	// nodeSize is about what it takes to index one UID.
	nodeSize = 256

	// forbiddenTTL is how long a forbidden list is not tried again. Each verdict could otherwise add dozens to the audit log.
	forbiddenTTL = 30 * time.Second
)

var (
	deploymentKind = schema.GroupKind{Group: "apps", Kind: "Deployment"}
	replicaSetKind = schema.GroupKind{Group: "apps", Kind: "ReplicaSet"}

	// unread kinds are never descendants.
	unread = []schema.GroupKind{kube.SecretKind, {Kind: "Event"}, {Group: "events.k8s.io", Kind: "Event"}}
)

// Finder searches for descendants. It is safe for concurrent use.
type Finder struct {
	client *kube.Client
	// refused has the lists that were forbidden a moment ago.
	refused *cache.Expiring
}

// NewFinder returns a Finder that sees what c may list.
func NewFinder(c *kube.Client) *Finder {
	return &Finder{client: c, refused: cache.NewExpiring()}
}

// Of returns a function that finds root's descendants. Published verdicts are removed from them.
func (f *Finder) Of(root *unstructured.Unstructured) readiness.Descendants {
	return func(ctx context.Context, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
		return f.find(ctx, root, scope)
	}
}

// find goes by metadata first, so that no object but a true descendant is ever kept whole.
func (f *Finder) find(ctx context.Context, root *unstructured.Unstructured, scope readiness.Scope) ([]*unstructured.Unstructured, error) {
	resources, _, err := f.client.All(ctx)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(resources, func(r kube.Resource) bool { return !inScope(r, root, scope) })
	namespace, options := root.GetNamespace(), metav1.ListOptions{LabelSelector: selectorFor(root, scope), Limit: pageSize}

	index, err := f.indexOwned(ctx, resources, namespace, options, scope)
	if err != nil {
		return nil, err
	}
	nodes := index.Descendants(root)
	kinds, whole := sets.New[schema.GroupKind](), map[types.UID]*unstructured.Unstructured{}
	for _, node := range nodes {
		kinds.Insert(node.GroupVersionKind().GroupKind())
		whole[node.GetUID()] = nil
	}
	room := maxDescendantSize
	for _, r := range resources {
		if !kinds.Has(r.GroupKind()) {
			continue
		}
		err := each(f.client.List(ctx, r, namespace, options), func(object *unstructured.Unstructured) error {
			if _, wanted := whole[object.GetUID()]; !wanted {
				return nil
			}
			readiness.HideReport(object)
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

// indexOwned lists several kinds at once: a large cluster has hundreds, and a verdict has seconds.
func (f *Finder) indexOwned(ctx context.Context, resources []kube.Resource, namespace string, options metav1.ListOptions, scope readiness.Scope) (*graph.Index, error) {
	var mu sync.Mutex
	index, room := &graph.Index{}, maxOwnership
	add := func(object *unstructured.Unstructured) error {
		node, size := ownership(object)
		mu.Lock()
		defer mu.Unlock()
		if node != nil {
			index.Put(node)
		}
		if room -= size; room < 0 {
			return fmt.Errorf("there are too many owned objects to search, past the limit of %d MiB of references", maxOwnership>>20)
		}
		return nil
	}
	lists, ctx := errgroup.WithContext(ctx)
	lists.SetLimit(listsAtOnce)
	for _, r := range resources {
		lists.Go(func() error {
			return f.ifListable(r, namespace, scope, func() error { return each(f.client.ListMetadata(ctx, r, namespace, options), add) })
		})
	}
	return index, lists.Wait()
}

func each(list iter.Seq2[*unstructured.Unstructured, error], visit func(*unstructured.Unstructured) error) error {
	for object, err := range list {
		if err == nil {
			err = visit(object)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// inScope reports whether objects of r can be among the descendants of root that scope asks for.
func inScope(r kube.Resource, root *unstructured.Unstructured, scope readiness.Scope) bool {
	switch kind := r.GroupKind(); scope {
	case readiness.ReplicaSets:
		return kind == replicaSetKind
	case readiness.Pods:
		return kind == kube.PodKind || kind == replicaSetKind && root.GroupVersionKind().GroupKind() == deploymentKind
	default:
		return slices.Contains(r.Verbs, "list") && !slices.Contains(unread, kind) && (r.Namespaced || root.GetNamespace() == "")
	}
}

// selectorFor returns a workload's selector, so that its whole namespace need not be listed.
func selectorFor(root *unstructured.Unstructured, scope readiness.Scope) string {
	if scope == readiness.Everything {
		return ""
	}
	matchLabels, _, _ := unstructured.NestedStringMap(root.Object, "spec", "selector", "matchLabels")
	return labels.Set(matchLabels).String()
}

// ownership returns a copy of object with only its identity and owners, and the size of that. It is nil if there is no owner.
func ownership(object *unstructured.Unstructured) (node *unstructured.Unstructured, size int) {
	references := object.GetOwnerReferences()
	if len(references) == 0 {
		return nil, 0
	}
	owners, size := make([]metav1.OwnerReference, len(references)), nodeSize
	for i, owner := range references {
		owners[i].UID = owner.UID
		size += nodeSize + len(owner.UID) // which can be any text
	}
	node = &unstructured.Unstructured{}
	node.SetGroupVersionKind(object.GroupVersionKind())
	node.SetNamespace(object.GetNamespace())
	node.SetName(object.GetName())
	node.SetUID(object.GetUID())
	node.SetOwnerReferences(owners)
	return node, size
}

// ifListable passes over a kind that is gone or forbidden, unless the rule asked for that very kind.
func (f *Finder) ifListable(r kube.Resource, namespace string, scope readiness.Scope, list func() error) error {
	key, needed := namespace+"/"+r.GroupResource().String(), scope == readiness.ReplicaSets
	if _, refused := f.refused.Get(key); refused && !needed {
		return nil
	}
	switch err := list(); {
	case err == nil, apierrors.IsNotFound(err):
	case !apierrors.IsForbidden(err):
		return fmt.Errorf("listing %s: %w", r.GroupResource(), err)
	case needed:
		return fmt.Errorf(`the operator may not list them; add the rule {apiGroups: [%q], resources: [%q], verbs: ["list"]} %s`, r.Group, r.Resource, condition.WhereRightsGo)
	default:
		f.refused.Set(key, nil, forbiddenTTL)
	}
	return nil
}
