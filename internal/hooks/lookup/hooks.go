// Package lookup reads from the cluster what the pure packages need to be told: the Hooks, the labels of namespaces,
// and what discovery and Profiles say of a kind.
package lookup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/target"
)

// Hooks has the Hooks and the LocalHooks, on every replica.
type Hooks struct {
	Cluster, Local *Watched
	live           client.Reader
}

// NewHooks returns empty indexes. Watch fills them.
func NewHooks(live client.Reader) *Hooks {
	return &Hooks{Cluster: newWatched(), Local: newWatched(), live: live}
}

// Watch feeds the indexes from the manager's cache.
func (h *Hooks) Watch(ctx context.Context, mgr manager.Manager) error {
	return errors.Join(h.Cluster.watch(ctx, mgr, &v1alpha1.Hook{}), h.Local.watch(ctx, mgr, &v1alpha1.LocalHook{}))
}

// In returns the LocalHooks, or else the Hooks.
func (h *Hooks) In(local bool) *Watched {
	if local {
		return h.Local
	}
	return h.Cluster
}

// Get returns nil if there is no such Hook or LocalHook.
func (h *Hooks) Get(id types.NamespacedName) *match.Hook {
	return h.In(id.Namespace != "").Index.Get(id)
}

// All returns the Hooks, and then the LocalHooks, once both have been listed.
func (h *Hooks) All(ctx context.Context) ([]*match.Hook, error) {
	err := cmp.Or(h.Cluster.Await(ctx, 0), h.Local.Await(ctx, 0))
	return slices.Concat(h.Cluster.Index.All(), h.Local.Index.All()), err
}

// Ready is a readiness check.
func (h *Hooks) Ready(r *http.Request) error {
	now, cancel := context.WithCancel(r.Context())
	cancel()
	return cmp.Or(h.Cluster.Await(now, 0), h.Local.Await(now, 0))
}

// Changes is a source for a controller. It has requests for each Hook and LocalHook that exists, and again once an index
// has a new version of one, or has lost it.
func (h *Hooks) Changes(requests func(context.Context, types.NamespacedName) []reconcile.Request) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		for _, watched := range []*Watched{h.Cluster, h.Local} {
			watched.listen(func(id types.NamespacedName) {
				for _, request := range requests(ctx, id) {
					queue.Add(request)
				}
			})
		}
		return nil
	})
}

// ErrDeleted means that a run's Hook no longer exists, or has another type of subscriber.
var ErrDeleted = errors.New("the Hook was deleted or replaced")

// Of returns the Hook that has a part in run.
func (h *Hooks) Of(ctx context.Context, run *v1alpha1.HookRunSpec, part v1alpha1.RunHook) (*match.Hook, error) {
	if hook := h.Get(hookrun.HookID(run, part.Name)); hook != nil && hookrun.SameHook(part, hook.RunHook) {
		return hook, nil
	}
	return h.Live(ctx, run, part)
}

// Live is Of without the cache. Whatever lets an object go must be confirmed by it, since the cache may be behind.
func (h *Hooks) Live(ctx context.Context, run *v1alpha1.HookRunSpec, part v1alpha1.RunHook) (*match.Hook, error) {
	id, object := hookrun.HookID(run, part.Name), &v1alpha1.Hook{}
	if err := h.live.Get(ctx, id, Stored(id, object)); client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading Hook %s: %w", part.Name, err)
	}
	if hook := match.Compile(object); hookrun.SameHook(part, hook.RunHook) && !isGone(object) {
		return hook, nil
	}
	return nil, ErrDeleted
}

// Stored returns hook as the kind that id names, for a client to read into or to write. Both share their memory.
func Stored(id types.NamespacedName, hook *v1alpha1.Hook) client.Object {
	if id.Namespace != "" {
		return (*v1alpha1.LocalHook)(hook)
	}
	return hook
}

// isGone is true of a LocalHook that is being deleted. A tenant's finalizer must not keep it in effect in a terminating namespace.
func isGone(hook *v1alpha1.Hook) bool { return hook.Namespace != "" && hook.DeletionTimestamp != nil }

// ListLive is Index.For of the Hooks, without the cache.
func (h *Hooks) ListLive(ctx context.Context, kind schema.GroupKind, namespace string) ([]*match.Hook, error) {
	var list v1alpha1.HookList
	if err := h.live.List(ctx, &list); err != nil {
		return nil, fmt.Errorf("reading Hooks: %w", err)
	}
	var index match.Index
	for i, hook := range list.Items {
		if target.KindOf(hook.Spec.Target) == kind || hook.Spec.Target.Kinds != nil {
			index.Set(&list.Items[i])
		}
	}
	return index.For(kind, namespace), nil
}
