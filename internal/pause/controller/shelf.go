package controller

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
)

// shelf is one kind's objects. Unlike an informer's cache it shows our own writes at once, so that no pass
// takes an object for held that the last one let go. Its objects are shared, and never changed.
type shelf struct {
	kind  schema.GroupVersionKind
	whole bool
	ended func() error

	mu          sync.RWMutex
	byNamespace map[string]map[string]object
	// marked are those with the label of a hold, or with our block on moving them.
	marked map[client.ObjectKey]object
}

func newShelf(kind schema.GroupVersionKind, whole bool) *shelf {
	return &shelf{kind: kind, whole: whole, byNamespace: map[string]map[string]object{}, marked: map[client.ObjectKey]object{}}
}

func (s *shelf) convert(o client.Object) object {
	if whole, ok := o.(object); ok {
		return whole
	}
	content, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(o) // metadata always converts
	converted := &unstructured.Unstructured{Object: content}
	converted.SetGroupVersionKind(s.kind)
	return converted
}

// put keeps the newer of o and what it has, and returns the latter. Only the watch can add an object:
// the answer to a write may come after the event of its deletion.
func (s *shelf) put(o object, fromWatch bool) (old object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(o)
	old = s.byNamespace[key.Namespace][key.Name]
	take := fromWatch
	if old != nil && old.GetUID() == o.GetUID() {
		if order, err := resourceversion.CompareResourceVersion(o.GetResourceVersion(), old.GetResourceVersion()); err == nil {
			take = order > 0 || order == 0 && fromWatch
		}
	}
	if !take {
		return old
	}
	if s.byNamespace[key.Namespace] == nil {
		s.byNamespace[key.Namespace] = map[string]object{}
	}
	s.byNamespace[key.Namespace][key.Name] = o
	if delete(s.marked, key); claim.Labelled(o) || len(blockers(o)) > 0 {
		s.marked[key] = o
	}
	return old
}

func (s *shelf) remove(o client.Object) (old object) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := client.ObjectKeyFromObject(o)
	old = s.byNamespace[key.Namespace][key.Name]
	delete(s.marked, key)
	if delete(s.byNamespace[key.Namespace], key.Name); len(s.byNamespace[key.Namespace]) == 0 {
		delete(s.byNamespace, key.Namespace)
	}
	return old
}

func (s *shelf) get(namespace, name string) object {
	s.mu.RLock()
	defer s.mu.RUnlock()
	return s.byNamespace[namespace][name]
}

// list takes the empty namespace for all.
func (s *shelf) list(namespace string) (found []object) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	add := func(byName map[string]object) {
		for _, o := range byName {
			found = append(found, o)
		}
	}
	if namespace != "" {
		add(s.byNamespace[namespace])
		return found
	}
	for _, byName := range s.byNamespace {
		add(byName)
	}
	return found
}

func (s *shelf) listMarked() (found []object) {
	s.mu.RLock()
	defer s.mu.RUnlock()
	for _, o := range s.marked {
		found = append(found, o)
	}
	return found
}
