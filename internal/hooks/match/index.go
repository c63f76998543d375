package match

import (
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
)

// Index has the compiled Hooks by kind and namespace, so that a request costs the same however many others there are.
// The zero Index is empty. It is safe for concurrent use. It returns Hooks in the order of a run, and none that is unusable,
// except from Get and All.
type Index struct {
	mu     sync.RWMutex
	byName map[string]*Hook
	// byNamespace has the Hooks that name no namespace under "".
	byNamespace map[string]map[schema.GroupKind][]*Hook
}

// Set adds or replaces a Hook. It compiles each generation once, and reports whether this one is new.
func (x *Index) Set(object *v1alpha1.Hook) bool {
	if known := x.Get(object.Name); known != nil && known.UID == object.UID && known.Generation == object.Generation {
		return false
	}
	hook := Compile(object)
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.byName == nil {
		x.byName, x.byNamespace = map[string]*Hook{}, map[string]map[schema.GroupKind][]*Hook{}
	}
	x.remove(hook.Name)
	x.byName[hook.Name] = hook
	if hook.Unusable != nil {
		return true
	}
	namespace := hook.Target.Namespace
	if x.byNamespace[namespace] == nil {
		x.byNamespace[namespace] = map[schema.GroupKind][]*Hook{}
	}
	x.byNamespace[namespace][hook.Kind] = append(x.byNamespace[namespace][hook.Kind], hook)
	return true
}

// Delete removes a Hook.
func (x *Index) Delete(name string) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.remove(name)
}

func (x *Index) remove(name string) {
	hook := x.byName[name]
	delete(x.byName, name)
	if hook == nil || hook.Unusable != nil {
		return
	}
	kinds := x.byNamespace[hook.Target.Namespace]
	kinds[hook.Kind] = slices.DeleteFunc(kinds[hook.Kind], func(h *Hook) bool { return h == hook })
	if len(kinds[hook.Kind]) == 0 {
		delete(kinds, hook.Kind)
	}
	if len(kinds) == 0 {
		delete(x.byNamespace, hook.Target.Namespace)
	}
}

// Get returns nil if there is no such Hook.
func (x *Index) Get(name string) *Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return x.byName[name]
}

// All returns every Hook.
func (x *Index) All() []*Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	return inOrder(slices.Collect(maps.Values(x.byName)))
}

// For returns the Hooks that could select an object of kind in namespace, which is empty for a cluster-scoped kind.
func (x *Index) For(kind schema.GroupKind, namespace string) []*Hook {
	x.mu.RLock()
	defer x.mu.RUnlock()
	hooks := slices.Clone(x.byNamespace[""][kind])
	if namespace != "" {
		hooks = append(hooks, x.byNamespace[namespace][kind]...)
	}
	return inOrder(hooks)
}

// KindsIn returns the kinds whose Hooks could select an object in namespace.
func (x *Index) KindsIn(namespace string) []schema.GroupKind {
	x.mu.RLock()
	defer x.mu.RUnlock()
	kinds := sets.KeySet(x.byNamespace[""]).Union(sets.KeySet(x.byNamespace[namespace])).UnsortedList()
	slices.SortFunc(kinds, func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
	return kinds
}

// OfKind returns the Hooks of kind in all namespaces.
func (x *Index) OfKind(kind schema.GroupKind) (hooks []*Hook) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for _, kinds := range x.byNamespace {
		hooks = append(hooks, kinds[kind]...)
	}
	return inOrder(hooks)
}

func inOrder(hooks []*Hook) []*Hook {
	slices.SortFunc(hooks, func(a, b *Hook) int { return hookrun.ByOrder(a.RunHook, b.RunHook) })
	return hooks
}
