package graph

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// Cluster finds descendants in a cluster. It reads a kind in a namespace when first asked, and once for all roots.
// It is safe for concurrent use.
type Cluster struct {
	ctx    context.Context
	client *kube.Client
	watch  bool
	signal chan struct{}

	mu sync.Mutex
	// indexes has one for each namespace, and "" for all, so that no object has two writers.
	indexes   map[string]*Index
	informers map[informerKey]*informer
	changes   Changes
}

type informerKey struct {
	kind      schema.GroupKind
	namespace string
}

// informer reads one kind into an index. answered is closed after its first list, whether or not that worked.
type informer struct {
	answered chan struct{}
	listed   bool
	err      error
}

var errRelisting = errors.New("its watch has ended")

// List returns a Cluster that reads each kind once.
func List(ctx context.Context, client *kube.Client) *Cluster {
	return &Cluster{
		ctx: ctx, client: client, signal: make(chan struct{}, 1),
		indexes: map[string]*Index{}, informers: map[informerKey]*informer{}, changes: Changes{Owners: sets.New[types.UID]()},
	}
}

// Watch returns a Cluster that stays current until ctx ends.
func Watch(ctx context.Context, client *kube.Client) *Cluster {
	c := List(ctx, client)
	c.watch = true
	return c
}

// Ownable returns those of resources in which descendants are worth looking for. Events are many, and have no owners.
func Ownable(resources []kube.Resource) []kube.Resource {
	return slices.DeleteFunc(slices.Clone(resources), func(r kube.Resource) bool {
		return kube.IsEvent(r.GroupKind()) || !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "watch")
	})
}

// Found is the descendants of an object.
type Found struct {
	// Objects come nearest first, without their managedFields. They must not be changed.
	Objects []*unstructured.Unstructured
	// Unlisted has the kinds that could never be listed, with the cause.
	Unlisted map[schema.GroupKind]error
	// Listed counts the other kinds.
	Listed int
	// Stale is set while a kind that was listed cannot be kept current.
	Stale error
}

// Descendants looks for root's descendants among kinds. It reads them in namespace, which is root's, or "" for all.
func (c *Cluster) Descendants(ctx context.Context, root *unstructured.Unstructured, namespace string, kinds []kube.Resource) (Found, error) {
	informers := make([]*informer, len(kinds))
	for i, kind := range kinds {
		if kind.Namespaced || root.GetNamespace() == "" { // a namespaced object cannot own a cluster-scoped one
			informers[i] = c.informer(kind, namespace)
		}
	}
	for _, in := range informers {
		if in == nil {
			continue
		}
		select {
		case <-in.answered:
		case <-ctx.Done():
			return Found{}, ctx.Err()
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	found := Found{Objects: c.index(namespace).Descendants(root), Unlisted: map[schema.GroupKind]error{}}
	for i, in := range informers {
		switch {
		case in == nil:
		case !in.listed:
			found.Unlisted[kinds[i].GroupKind()] = in.err
		case in.err != nil:
			found.Stale = fmt.Errorf("listing %s again: %w", kinds[i].GroupResource(), in.err)
			fallthrough
		default:
			found.Listed++
		}
	}
	return found, nil
}

// Changes says whose descendants have changed.
type Changes struct {
	Owners sets.Set[types.UID]
	// All is set if a kind has become stale or current.
	All bool
}

// Changed signals that TakeChanges has something.
func (c *Cluster) Changed() <-chan struct{} { return c.signal }

// TakeChanges returns the changes since its last call.
func (c *Cluster) TakeChanges() Changes {
	c.mu.Lock()
	defer c.mu.Unlock()
	taken := c.changes
	c.changes = Changes{Owners: sets.New[types.UID]()}
	return taken
}

func (c *Cluster) index(namespace string) *Index {
	if c.indexes[namespace] == nil {
		c.indexes[namespace] = &Index{}
	}
	return c.indexes[namespace]
}

func (c *Cluster) informer(kind kube.Resource, namespace string) *informer {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := informerKey{kind.GroupKind(), namespace}
	if c.informers[key] == nil {
		c.informers[key] = &informer{answered: make(chan struct{})}
		go c.follow(c.informers[key], c.index(namespace), kube.Query{Resource: kind, Namespace: namespace})
	}
	return c.informers[key]
}

func (c *Cluster) follow(in *informer, index *Index, q kube.Query) {
	answered := false
	for change := range c.client.Follow(c.ctx, q) {
		switch change.Type {
		case kube.Put, kube.Removed:
			c.apply(index, change, answered)
		case kube.Synced, kube.Unserved, kube.Lost:
			c.setSynced(in, change, answered)
			if !answered {
				close(in.answered)
				answered = true
				if !c.watch || apierrors.IsForbidden(change.Err) {
					return
				}
			}
		}
	}
}

// apply updates the index. notify is false during the first list, since no caller has seen an earlier state.
func (c *Cluster) apply(index *Index, change kube.Change, notify bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, after := sets.New[types.UID](), sets.New[types.UID]()
	index.addAncestors(change.UID, before)
	if change.Type == kube.Put {
		change.Object.SetManagedFields(nil) // they are half of a Pod's size
		index.Put(change.Object)
	} else {
		index.Remove(change.UID)
	}
	index.addAncestors(change.UID, after)
	if owners := before.Union(after); notify && len(owners) > 0 {
		c.changes.Owners.Insert(owners.UnsortedList()...)
		c.notify()
	}
}

func (c *Cluster) setSynced(in *informer, change kube.Change, notify bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasCurrent, current := in.err == nil, change.Type != kube.Lost
	in.listed, in.err = in.listed || current, change.Err
	if !current && in.err == nil {
		in.err = errRelisting
	}
	if notify && current != wasCurrent {
		c.changes.All = true
		c.notify()
	}
}

func (c *Cluster) notify() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}
