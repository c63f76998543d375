package controller

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/pkg/engine"
)

// startTimeout is how long a watch that is starting delays the Pauses. With a kind missing, a tree would be paused in the wrong order.
const startTimeout = 10 * time.Second

// view is the cluster as one pass sees it. A kind with no cache is unknown, which is not the same as empty.
type view struct {
	*plan
	caches map[schema.GroupKind]*kindCache
	// stalled says why a watched kind has no cache.
	stalled map[schema.GroupKind]engine.Status
	// settlesAt is set while a watch is still worth waiting for.
	settlesAt time.Time

	mu sync.Mutex
	// searched are the namespaces in which children were looked for. The empty one stands for all.
	searched sets.Set[string]
}

func newView(p *plan) *view {
	return &view{plan: p, caches: map[schema.GroupKind]*kindCache{}, stalled: map[schema.GroupKind]engine.Status{}, searched: sets.New[string]()}
}

func (w *watches) view(p *plan) *view {
	v := newView(p)
	for kind, whole := range p.watched {
		cache, status, since := w.open(kind, whole)
		if cache != nil {
			v.caches[kind] = cache
			continue
		}
		v.stalled[kind] = status
		if until := since.Add(startTimeout); status.State == engine.Starting && until.After(v.settlesAt) {
			v.settlesAt = until
		}
	}
	return v
}

// Resources implements graph.Source.
func (v *view) Resources(context.Context) (resources []kube.Resource, _ []graph.Gap, _ error) {
	for kind := range v.caches {
		if r, ok := v.kinds[kind]; ok {
			resources = append(resources, r)
		}
	}
	return resources, nil, nil
}

// List implements graph.Source.
func (v *view) List(_ context.Context, r kube.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	v.mu.Lock()
	v.searched.Insert(namespace)
	v.mu.Unlock()
	return v.caches[r.GroupKind()].list(namespace), nil
}

// sees reports whether the objects of kind are known, and take part in trees.
func (v *view) sees(kind schema.GroupKind) bool {
	_, discovered := v.kinds[kind]
	return discovered && v.caches[kind] != nil
}

// whyUnseen gives the cause and the cure for a kind that it does not see.
func (v *view) whyUnseen(kind schema.GroupKind) *condition.Problem {
	r, discovered := v.kinds[kind]
	switch status, watched := v.stalled[kind]; {
	case discovered && (!watched || status.State == engine.Forbidden):
		return missingRights(r)
	case status.State == engine.KindMissing:
		return condition.Problemf("NoSuchKind", "%s", status.Message)
	case watched:
		return condition.Problemf(string(status.State), "%s is not watched: %s", kind, status.Message)
	}
	return condition.Problemf("DiscoveryFailed", "%s is not among the kinds that a Pause can look into; check that its API is available, and that it is no Event or Secret", kind)
}

// pausable reports whether a Profile gives kind a pause switch.
func (v *view) pausable(ctx context.Context, kind schema.GroupKind) bool {
	sample := kube.NewObject(kind.WithVersion(v.kinds[kind].Version), "", "")
	p, _ := v.profiles.Lookup(ctx, v.kinds, profile.Pause, sample) // v.kinds cannot fail
	return p != nil
}

// namespaceOf returns nil for a cluster-scoped object, and if the namespace is not known.
func (v *view) namespaceOf(o object) object {
	if cache := v.caches[kube.NamespaceKind]; cache != nil {
		return cache.get("", o.GetNamespace())
	}
	return nil
}

// terminating reports whether o or its namespace is being deleted. The namespace controller may never reach o while
// another object there is paused.
func (v *view) terminating(o object) bool {
	namespace := v.namespaceOf(o)
	return o.GetDeletionTimestamp() != nil || namespace != nil && namespace.GetDeletionTimestamp() != nil
}

// latest returns o, or a newer state of it.
func (v *view) latest(o object) object {
	if now := v.caches[kindOf(o)].get(o.GetNamespace(), o.GetName()); now != nil && now.GetUID() == o.GetUID() {
		return now
	}
	return o
}

// remember caches the response to a write, so that the next pass sees it before its event arrives.
func (v *view) remember(stored object) {
	if stored.GetManagedFields() != nil {
		stored = stored.DeepCopy()
		stored.SetManagedFields(nil)
	}
	v.caches[kindOf(stored)].put(stored, false)
}

func (v *view) claimed() (found []object) {
	for _, cache := range v.caches {
		found = append(found, cache.byIndex(claimedIndex, "true")...)
	}
	slices.SortFunc(found, byID)
	return found
}

func kindOf(o object) schema.GroupKind { return o.GroupVersionKind().GroupKind() }

func byID(a, b object) int { return strings.Compare(kube.IDOf(a).String(), kube.IDOf(b).String()) }
