package match

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Index has the compiled Hooks, or the LocalHooks, by namespace and kind, so that a request costs the same however many
// others there are. The zero Index is empty. It is safe for concurrent use.
//
// It returns Hooks in the order of a run. All but Get, All and PerRelease return each Hook as it applies to the kind, and none that
// is unusable or beyond its namespace's limit.
type Index struct {
	mu   sync.RWMutex
	byID map[types.NamespacedName]*Hook
	// byNamespace has the Hooks that name no namespace under "". Those with wildcards are also under AnyKind.
	byNamespace map[string]map[schema.GroupKind][]*Hook
	// local has each namespace's LocalHooks, oldest first.
	local map[string][]*Hook
	// perRelease has those with `per: Release` once more, by namespace alone.
	perRelease map[string][]*Hook
}

// Set adds or replaces a Hook, or a LocalHook in the form of one. It compiles each version once, and reports whether this one is new.
func (x *Index) Set(object *v1alpha1.Hook) bool {
	id := types.NamespacedName{Namespace: object.Namespace, Name: object.Name}
	if known := x.Get(id); known != nil && known.IsVersion(object) {
		return false
	}
	hook := Compile(object)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byID == nil {
		x.byID, x.byNamespace, x.local = map[types.NamespacedName]*Hook{}, map[string]map[schema.GroupKind][]*Hook{}, map[string][]*Hook{}
		x.perRelease = map[string][]*Hook{}
	}
	x.remove(id)
	x.byID[id] = hook
	if hook.IsLocal() {
		x.local[id.Namespace] = append(x.local[id.Namespace], hook)
		slices.SortFunc(x.local[id.Namespace], func(a, b *Hook) int { return cmp.Or(a.created.Compare(b.created), strings.Compare(a.Name, b.Name)) })
	}
	namespace := hook.Target.Namespace
	if hook.PerRelease && hook.Unusable == nil {
		x.perRelease[namespace] = append(x.perRelease[namespace], hook)
	}
	for _, kind := range hook.indexedKinds() {
		if x.byNamespace[namespace] == nil {
			x.byNamespace[namespace] = map[schema.GroupKind][]*Hook{}
		}
		x.byNamespace[namespace][kind] = append(x.byNamespace[namespace][kind], hook.As(kind))
	}
	return true
}

func (h *Hook) indexedKinds() []schema.GroupKind {
	switch {
	case h.Unusable != nil:
		return nil
	case len(h.Wildcards) > 0:
		return append(slices.Clone(h.Kinds), AnyKind)
	}
	return h.Kinds
}

// Delete removes a Hook.
func (x *Index) Delete(id types.NamespacedName) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(id)
}

func (x *Index) remove(id types.NamespacedName) {
	hook := x.byID[id]
	if hook == nil {
		return
	}
	delete(x.byID, id)
	removeFrom(x.local, id.Namespace, id)
	removeFrom(x.perRelease, hook.Target.Namespace, id)
	kinds := x.byNamespace[hook.Target.Namespace]
	for _, kind := range hook.indexedKinds() {
		removeFrom(kinds, kind, id)
	}
	if len(kinds) == 0 {
		delete(x.byNamespace, hook.Target.Namespace)
	}
}

func removeFrom[K comparable](lists map[K][]*Hook, key K, id types.NamespacedName) {
	lists[key] = slices.DeleteFunc(lists[key], func(h *Hook) bool { return h.ID() == id })
	if len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// Get returns nil if there is no such Hook.
func (x *Index) Get(id types.NamespacedName) *Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byID[id]
}

// All returns every Hook.
func (x *Index) All() []*Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return inOrder(slices.Collect(maps.Values(x.byID)))
}

// HasRoom reports whether a LocalHook is, or would be, among the oldest MaxLocalHooks of its namespace. Only those count:
// writes that race, or that are made while Interlock is disarmed, can get past the check on write.
func (x *Index) HasRoom(id types.NamespacedName) bool {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.hasRoom(id)
}

func (x *Index) hasRoom(id types.NamespacedName) bool {
	siblings := x.local[id.Namespace]
	return len(siblings) < MaxLocalHooks || slices.ContainsFunc(siblings[:MaxLocalHooks], func(h *Hook) bool { return h.Name == id.Name })
}

// For returns the Hooks that could select an object of kind in namespace, which is empty for a cluster-scoped kind.
// For AnyKind, it returns those that have wildcards.
func (x *Index) For(kind schema.GroupKind, namespace string) []*Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	hooks := x.appendFor(nil, kind, "", namespace != "")
	if namespace != "" {
		hooks = x.appendFor(hooks, kind, namespace, true)
	}
	return inOrder(hooks)
}

// PerRelease returns the Hooks with `per: Release` that could select an object in namespace, of whatever kind.
func (x *Index) PerRelease(namespace string) []*Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	hooks := x.perRelease[""]
	if namespace != "" {
		hooks = slices.Concat(hooks, x.perRelease[namespace])
	}
	return inOrder(Filter(hooks, func(hook *Hook) bool { return x.hasRoom(hook.ID()) }))
}

// OfKind returns the Hooks of kind in all namespaces.
func (x *Index) OfKind(kind schema.GroupKind, namespaced bool) (hooks []*Hook) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for namespace := range x.byNamespace {
		hooks = x.appendFor(hooks, kind, namespace, namespaced)
	}
	return inOrder(hooks)
}

func (x *Index) appendFor(hooks []*Hook, kind schema.GroupKind, namespace string, namespaced bool) []*Hook {
	for _, hook := range x.byNamespace[namespace][kind] {
		if x.hasRoom(hook.ID()) {
			hooks = append(hooks, hook)
		}
	}
	for _, hook := range x.byNamespace[namespace][AnyKind] {
		if namespaced && kind != AnyKind && hook.MatchesByWildcard(kind) && x.hasRoom(hook.ID()) {
			hooks = append(hooks, hook.As(kind))
		}
	}
	return hooks
}

// KindsIn returns the kinds whose Hooks could select an object in namespace. AnyKind is among them if a Hook has wildcards.
func (x *Index) KindsIn(namespace string) []schema.GroupKind {
	x.mu.RLock()
	defer x.mu.RUnlock()
	kinds := sets.KeySet(x.byNamespace[""]).Union(sets.KeySet(x.byNamespace[namespace])).UnsortedList()
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return kinds
}

func inOrder(hooks []*Hook) []*Hook {
	slices.SortFunc(hooks, func(a, b *Hook) int {
		return cmp.Or(hookrun.ByOrder(a.RunHook, b.RunHook), strings.Compare(a.Namespace, b.Namespace))
	})
	return hooks
}
