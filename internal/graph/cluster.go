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
	indexes map[string]*Index
	feeds   map[feedKey]*feed
	changes Changes
}

type feedKey struct {
	kind      schema.GroupKind
	namespace string
}

// feed is the reading of one kind into an index.
type feed struct {
	answered chan struct{}
	listed   bool
	err      error
}

var errRelisting = errors.New("its watch has ended")

// List returns a Cluster that reads each kind once.
func List(ctx context.Context, client *kube.Client) *Cluster {
	return &Cluster{
		ctx: ctx, client: client, signal: make(chan struct{}, 1),
		indexes: map[string]*Index{}, feeds: map[feedKey]*feed{}, changes: Changes{Owners: sets.New[types.UID]()},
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
		isEvent := r.Kind == "Event" && (r.Group == "" || r.Group == "events.k8s.io")
		return isEvent || !slices.Contains(r.Verbs, "list") || !slices.Contains(r.Verbs, "watch")
	})
}

// Found is what hangs from an object.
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

// Descendants looks for root's among kinds. It reads them in namespace, which is root's, or "" for all.
func (c *Cluster) Descendants(ctx context.Context, root *unstructured.Unstructured, namespace string, kinds []kube.Resource) (Found, error) {
	feeds := make([]*feed, len(kinds))
	for i, kind := range kinds {
		if kind.Namespaced || root.GetNamespace() == "" { // a namespaced object cannot own a cluster-scoped one
			feeds[i] = c.feed(kind, namespace)
		}
	}
	for _, f := range feeds {
		if f == nil {
			continue
		}
		select {
		case <-f.answered:
		case <-ctx.Done():
			return Found{}, ctx.Err()
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	found := Found{Objects: c.index(namespace).Descendants(root), Unlisted: map[schema.GroupKind]error{}}
	for i, f := range feeds {
		switch {
		case f == nil:
		case !f.listed:
			found.Unlisted[kinds[i].GroupKind()] = f.err
		case f.err != nil:
			found.Stale = fmt.Errorf("listing %s again: %w", kinds[i].GroupResource(), f.err)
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

func (c *Cluster) feed(kind kube.Resource, namespace string) *feed {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := feedKey{kind.GroupKind(), namespace}
	if c.feeds[key] == nil {
		c.feeds[key] = &feed{answered: make(chan struct{})}
		go c.follow(c.feeds[key], c.index(namespace), kube.Query{Resource: kind, Namespace: namespace})
	}
	return c.feeds[key]
}

func (c *Cluster) follow(f *feed, index *Index, q kube.Query) {
	answered := false
	for change := range c.client.Follow(c.ctx, q) {
		switch change.Type {
		case kube.Put, kube.Removed:
			c.apply(index, change, answered)
		case kube.Synced, kube.Unserved, kube.Lost:
			c.settle(f, change, answered)
			if !answered {
				close(f.answered)
				if answered = true; !c.watch || apierrors.IsForbidden(change.Err) {
					return
				}
			}
		}
	}
}

// apply and settle announce only what a caller may have seen otherwise.
func (c *Cluster) apply(index *Index, change kube.Change, announce bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	before, after := sets.New[types.UID](), sets.New[types.UID]()
	index.addAncestors(change.UID, before)
	if change.Type == kube.Put {
		change.Object.SetManagedFields(nil) // half of a Pod
		index.Put(change.Object)
	} else {
		index.Remove(change.UID)
	}
	index.addAncestors(change.UID, after)
	if owners := before.Union(after); announce && len(owners) > 0 {
		c.changes.Owners.Insert(owners.UnsortedList()...)
		c.announce()
	}
}

func (c *Cluster) settle(f *feed, change kube.Change, announce bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	wasCurrent, current := f.err == nil, change.Type != kube.Lost
	f.listed, f.err = f.listed || current, change.Err
	if !current && f.err == nil {
		f.err = errRelisting
	}
	if announce && current != wasCurrent {
		c.changes.All = true
		c.announce()
	}
}

func (c *Cluster) announce() {
	select {
	case c.signal <- struct{}{}:
	default:
	}
}
