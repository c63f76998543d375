package reconciler

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
)

type object = *unstructured.Unstructured

// childKind is a kind that a parent may own, in the version that is used.
type childKind struct {
	schema.GroupVersionKind
	update        v1alpha1.ChildUpdate
	clusterScoped bool
}

// syncRequest is the input of sync or finalize.
type syncRequest struct {
	parent   object
	kinds    []childKind
	observed []object
}

// grouped gives the observed children by "Kind.apiVersion" and name, as Metacontroller does.
func (req syncRequest) grouped() map[string]any {
	groups := map[string]any{}
	for _, kind := range req.kinds {
		group := map[string]any{}
		for _, child := range req.observed {
			if child.GroupVersionKind().GroupKind() != kind.GroupKind() {
				continue
			}
			name := child.GetName()
			if child.GetNamespace() != req.parent.GetNamespace() {
				name = child.GetNamespace() + "/" + name
			}
			group[name] = child.Object
		}
		groups[kind.Kind+"."+kind.GroupVersion().String()] = group
	}
	return groups
}

func (req syncRequest) kindOf(child object) (childKind, bool) {
	i := slices.IndexFunc(req.kinds, func(kind childKind) bool { return kind.GroupKind() == child.GroupVersionKind().GroupKind() })
	if i < 0 {
		return childKind{}, false
	}
	return req.kinds[i], true
}

// digest covers all that sync sees, except the fields of the parent's status that Interlock writes.
func (req syncRequest) digest() digest {
	parent := maps.Clone(req.parent.Object)
	parent["metadata"] = []any{req.parent.GetLabels(), req.parent.GetAnnotations(), req.parent.GetFinalizers(), req.parent.GetDeletionTimestamp()}
	parent["status"] = withoutOurs(statusOf(req.parent))
	children := make([]string, len(req.observed))
	for i, child := range req.observed {
		children[i] = string(child.GetUID()) + "/" + child.GetResourceVersion()
	}
	return digestOf([]any{parent, children})
}
