// Package graph finds the descendants of an object, by owner references and by the children that Profiles name.
package graph

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
)

// Index finds objects by their owners. Its zero value is empty. It is not safe for concurrent use.
type Index struct {
	objects  map[types.UID]*unstructured.Unstructured
	children map[types.UID]sets.Set[types.UID]
}

// Put adds object, or replaces its earlier state. One with no owner is not kept.
func (x *Index) Put(object *unstructured.Unstructured) {
	x.Remove(object.GetUID())
	if x.objects == nil {
		x.objects, x.children = map[types.UID]*unstructured.Unstructured{}, map[types.UID]sets.Set[types.UID]{}
	}
	uid := object.GetUID()
	for _, owner := range object.GetOwnerReferences() {
		if uid == "" || owner.UID == "" {
			continue
		}
		if x.children[owner.UID] == nil {
			x.children[owner.UID] = sets.New[types.UID]()
		}
		x.objects[uid] = object
		x.children[owner.UID].Insert(uid)
	}
}

// Remove forgets the object with that UID.
func (x *Index) Remove(uid types.UID) {
	object, ok := x.objects[uid]
	if !ok {
		return
	}
	delete(x.objects, uid)
	for _, owner := range object.GetOwnerReferences() {
		if x.children[owner.UID].Delete(uid).Len() == 0 {
			delete(x.children, owner.UID)
		}
	}
}

// Children returns the objects that name owner, by kind and name. As for the garbage collector, a namespaced
// owner has none in other namespaces: anyone there could claim to be one.
func (x *Index) Children(owner *unstructured.Unstructured) []*unstructured.Unstructured {
	var children []*unstructured.Unstructured
	for uid := range x.children[owner.GetUID()] {
		if child := x.objects[uid]; owner.GetNamespace() == "" || child.GetNamespace() == owner.GetNamespace() {
			children = append(children, child)
		}
	}
	slices.SortFunc(children, byKindAndName)
	return children
}

func byKindAndName(a, b *unstructured.Unstructured) int {
	return cmp.Or(strings.Compare(a.GetKind(), b.GetKind()), strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
}

// Descendants returns root's descendants, nearest first. Each object comes once, and root never.
func (x *Index) Descendants(root *unstructured.Unstructured) []*unstructured.Unstructured {
	found, seen := []*unstructured.Unstructured{root}, sets.New(root.GetUID())
	for i := 0; i < len(found); i++ {
		for _, child := range x.Children(found[i]) {
			if !seen.Has(child.GetUID()) {
				seen.Insert(child.GetUID())
				found = append(found, child)
			}
		}
	}
	return found[1:]
}

// addAncestors adds to found the owners of the object with that UID, and theirs. It goes no further from one that is there.
func (x *Index) addAncestors(uid types.UID, found sets.Set[types.UID]) {
	object, ok := x.objects[uid]
	if !ok {
		return
	}
	for _, owner := range object.GetOwnerReferences() {
		if !found.Has(owner.UID) {
			x.addAncestors(owner.UID, found.Insert(owner.UID))
		}
	}
}
