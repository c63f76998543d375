// Package lookup reads from the cluster what the pure packages need to be told: the Hooks, the labels of namespaces,
// and what discovery and Profiles say of a kind.
package lookup

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/target"
)

// Hooks keeps the index of Hooks up to date, on every replica.
type Hooks struct {
	// Index is as far as this replica's cache.
	Index match.Index

	live         client.Reader
	informer     toolscache.SharedInformer
	registration toolscache.ResourceEventHandlerRegistration

	mu sync.Mutex
	// started is set once the first list is in, and revision is the resourceVersion that Index has reached.
	started  bool
	revision uint64
	// advanced is closed when revision rises.
	advanced  chan struct{}
	listeners []func(name string)
}

// NewHooks returns an empty index. Watch fills it.
func NewHooks(live client.Reader) *Hooks { return &Hooks{live: live, advanced: make(chan struct{})} }

// Watch feeds the index from c.
func (h *Hooks) Watch(ctx context.Context, c cache.Cache) error {
	informer, err := c.GetInformer(ctx, &v1alpha1.Hook{})
	if err != nil {
		return err
	}
	h.informer = informer.(toolscache.SharedInformer)
	h.registration, err = informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { h.observe(object, false, !initial) },
		UpdateFunc: func(_, object any) { h.observe(object, false, true) },
		DeleteFunc: func(object any) { h.observe(object, true, true) },
	})
	return err
}

// Start is called once all of the manager's caches have synced. The webhook server starts before that.
func (h *Hooks) Start(ctx context.Context) error {
	// The webhooks may name the revision of a Hook that has been deleted since, which only the list's own revision covers.
	listed := h.informer.LastSyncResourceVersion()
	if toolscache.WaitForCacheSync(ctx.Done(), h.registration.HasSynced) {
		h.Listed(listed)
	}
	return nil
}

// Listed notes that Index has the first list, which was made at a resourceVersion.
func (h *Hooks) Listed(resourceVersion string) {
	h.mu.Lock()
	h.started = true
	h.mu.Unlock()
	h.reach(resourceVersion)
}

// NeedLeaderElection is false, since every replica answers admission.
func (*Hooks) NeedLeaderElection() bool { return false }

// ErrBehind means that Index does not have the Hooks yet.
var ErrBehind = errors.New("the operator is still reading Hooks and runs")

// Ready is a readiness check.
func (h *Hooks) Ready(*http.Request) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.started {
		return ErrBehind
	}
	return nil
}

// observe applies one event. The objects of the first list come in no order, so they do not raise the revision.
func (h *Hooks) observe(object any, deleted, inOrder bool) {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	hook := object.(*v1alpha1.Hook)
	changed := deleted || h.Index.Set(hook)
	if deleted {
		h.Index.Delete(hook.Name)
	}
	if inOrder {
		h.reach(hook.ResourceVersion)
	}
	if !changed {
		return
	}
	h.mu.Lock()
	listeners := h.listeners
	h.mu.Unlock()
	for _, listener := range listeners {
		listener(hook.Name)
	}
}

// reach notes that Index has all Hooks up to a resourceVersion.
func (h *Hooks) reach(resourceVersion string) {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64) // the API server's are numbers
	h.mu.Lock()
	defer h.mu.Unlock()
	h.revision = max(h.revision, revision)
	close(h.advanced)
	h.advanced = make(chan struct{})
}

// Await returns once Index has reached revision, and at least the first list. The API server learns of a new Hook
// from the leader, and so may call a replica that has yet to.
func (h *Hooks) Await(ctx context.Context, revision uint64) error {
	for {
		h.mu.Lock()
		reached, advanced := h.started && h.revision >= revision, h.advanced
		h.mu.Unlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ErrBehind
		}
	}
}

// Changes is a source for a controller. It has requests for each Hook that exists, and again once Index has a new generation of one, or has lost it.
func (h *Hooks) Changes(requests func(ctx context.Context, name string) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		enqueue := func(name string) {
			for _, request := range requests(ctx, name) {
				queue.Add(request)
			}
		}
		h.mu.Lock()
		h.listeners = append(h.listeners, enqueue)
		h.mu.Unlock()
		for _, hook := range h.Index.All() {
			enqueue(hook.Name)
		}
		return nil
	})
}

// ErrDeleted means that a run's Hook no longer exists, or has another type of subscriber.
var ErrDeleted = errors.New("the Hook was deleted or replaced")

// Of returns the Hook that has a part in a run.
func (h *Hooks) Of(ctx context.Context, part v1alpha1.RunHook) (*match.Hook, error) {
	if hook := h.Index.Get(part.Name); hook != nil && hookrun.SameHook(part, hook.RunHook) {
		return hook, nil
	}
	return h.Live(ctx, part)
}

// ListLive is Index.For without the cache.
func (h *Hooks) ListLive(ctx context.Context, kind schema.GroupKind, namespace string) ([]*match.Hook, error) {
	var list v1alpha1.HookList
	if err := h.live.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("reading Hooks: %w", err)
	}
	var index match.Index
	for i := range list.Items {
		if target.KindOf(list.Items[i].Spec.Target) == kind {
			index.Set(&list.Items[i])
		}
	}
	return index.For(kind, namespace), nil
}

// Live is Of without the cache. Whatever lets an object go must be confirmed by it, since the cache may be behind.
func (h *Hooks) Live(ctx context.Context, part v1alpha1.RunHook) (*match.Hook, error) {
	var object v1alpha1.Hook
	if err := h.live.Get(ctx, client.ObjectKey{Name: part.Name}, &object); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Hook %s: %w", part.Name, err)
	}
	if hook := match.Compile(&object); hookrun.SameHook(part, hook.RunHook) {
		return hook, nil
	}
	return nil, ErrDeleted
}
