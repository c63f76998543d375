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
	checks        *v1alpha1.StatusChecks
}

// syncRequest is the input of sync or finalize.
type syncRequest struct {
	parent   object
	kinds    []childKind
	observed []object
	related  relatedObjects
	role     role
}

// grouped gives the observed children by "Kind.apiVersion" and name, as Metacontroller does in that version of its keys.
func (req syncRequest) grouped(keys string) map[string]any {
	children := relatedObjects{}
	for _, kind := range req.kinds {
		children[kind.GroupVersionKind] = slices.DeleteFunc(slices.Clone(req.observed), func(child object) bool { return child.GroupVersionKind().GroupKind() != kind.GroupKind() })
	}
	return req.keyed(children, keys)
}

func (req syncRequest) keyed(objects relatedObjects, keys string) map[string]any {
	groups := map[string]any{}
	for kind, all := range objects {
		group := map[string]any{}
		for _, o := range all {
			name := o.GetName()
			if o.GetNamespace() != "" && (keys == "v2" || o.GetNamespace() != req.parent.GetNamespace()) {
				name = o.GetNamespace() + "/" + name
			}
			group[name] = o.Object
		}
		groups[kind.Kind+"."+kind.GroupVersion().String()] = group
	}
	return groups
}

func (req syncRequest) owns(child object) bool { return req.role.owns(req.parent, child) }

func (req syncRequest) kindOf(child object) (childKind, bool) {
	i := slices.IndexFunc(req.kinds, func(kind childKind) bool { return kind.GroupKind() == child.GroupVersionKind().GroupKind() })
	if i < 0 {
		return childKind{}, false
	}
	return req.kinds[i], true
}

// parentDigest covers the parent, except the fields of its status that Interlock writes.
func (req syncRequest) parentDigest() digest {
	parent := maps.Clone(req.parent.Object)
	parent["metadata"] = []any{req.parent.GetLabels(), req.parent.GetAnnotations(), req.parent.GetFinalizers(), req.parent.GetDeletionTimestamp()}
	if req.role.parents.IgnoreStatusChanges {
		delete(parent, "status")
	} else if !req.role.plain {
		parent["status"] = withoutOurs(statusOf(req.parent))
	}
	return digestOf(parent)
}

// digest covers all that sync sees.
func (req syncRequest) digest() digest {
	var versions []string
	for _, objects := range append(slices.Collect(maps.Values(req.related)), req.observed) {
		for _, o := range objects {
			versions = append(versions, string(o.GetUID())+"/"+o.GetResourceVersion())
		}
	}
	slices.Sort(versions)
	return digestOf([]any{req.parentDigest(), versions})
}
