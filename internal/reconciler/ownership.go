package reconciler

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/managedfields"
	"k8s.io/client-go/applyconfigurations"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/typed"
	"sigs.k8s.io/structured-merge-diff/v6/value"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// earlierManagers write whole objects, so we take over their fields instead of keeping them as another manager's.
var earlierManagers = []string{
	"metacontroller", "kubectl", "kubectl-client-side-apply", "kubectl-last-applied", "kubectl-create", "kubectl-replace", "before-first-apply",
}

// lastApplied are the annotations in which those keep a copy of the object, a Secret's data included.
var lastApplied = []string{"metacontroller.k8s.io/last-applied-configuration", corev1.LastAppliedConfigAnnotation}

// ownership says which field managers own the fields of a stored child.
//
// Children are written by create and patch. The API server records ownership after defaulting, and before admission and
// allocation. So the defaults that a response causes are ours, and a cluster IP or a sidecar has no owner.
type ownership struct {
	all, ours, theirs *fieldpath.Set
	// inherited is set for a child that was made in another way. Its earlier managers' fields are then among ours.
	inherited bool
	// others are the entries of managedFields that make up theirs.
	others []metav1.ManagedFieldsEntry
}

func ownershipOf(child object, parent types.UID) ownership {
	reference := referenceTo(parent)
	entries := child.GetManagedFields()
	o := ownership{all: fieldsOf(child), ours: fieldpath.NewSet(), theirs: fieldpath.NewSet()}
	o.inherited = !slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager == fieldManager && e.Operation == metav1.ManagedFieldsOperationUpdate && setOf(e).Has(reference)
	})
	for _, entry := range entries {
		fields := setOf(entry)
		madeIt := fields.Has(reference) && entry.Manager != claim.FieldManager
		switch {
		case entry.Manager == fieldManager:
			o.ours = o.ours.Union(fields)
		case o.inherited && entry.Subresource == "" && (madeIt || slices.Contains(earlierManagers, entry.Manager)):
			o.ours = o.ours.Union(filter(fields, canInherit))
		default:
			o.theirs, o.others = o.theirs.Union(fields), append(o.others, entry)
		}
	}
	if !o.inherited {
		return o
	}
	o.ours.Insert(reference)
	for _, name := range lastApplied {
		o.ours.Insert(fieldpath.MakePathOrDie("metadata", "annotations", name))
	}
	if kube.IsSecret(child) {
		// An apply is recorded under stringData, and the keys that it made under nobody.
		for path := range o.unowned().All() {
			if len(path) == 2 && nameAt(path, 0) == "data" && !o.theirs.Has(fieldpath.MakePathOrDie("stringData", path[1])) {
				o.ours.Insert(path)
			}
		}
	}
	o.ours = o.ours.Intersection(o.all)
	return o
}

func referenceTo(owner types.UID) fieldpath.Path {
	return fieldpath.MakePathOrDie("metadata", "ownerReferences", fieldpath.KeyByFields("uid", string(owner)))
}

// canInherit is false for what an earlier manager may have written for another controller, or copied in a restore.
func canInherit(path fieldpath.Path) bool {
	if nameAt(path, 0) != "metadata" {
		return nameAt(path, 0) != "status"
	}
	return nameAt(path, 1) != "finalizers" && nameAt(path, 1) != "ownerReferences" && !strings.HasPrefix(nameAt(path, 2), "interlock.dev/")
}

// unowned returns the fields that may be defaults. Replicas may be an autoscaler's, if managedFields were lost.
func (o ownership) unowned() *fieldpath.Set {
	return filter(o.all.Difference(o.ours).Difference(o.theirs), func(path fieldpath.Path) bool {
		isContent := !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, nameAt(path, 0))
		return isContent && (nameAt(path, 0) != "spec" || nameAt(path, 1) != "replicas")
	})
}

// managedFields records an inherited child as if we had made it.
func (o ownership) managedFields(apiVersion string) []metav1.ManagedFieldsEntry {
	fields, _ := o.ours.ToJSON() // it came from JSON
	return append(slices.Clone(o.others), metav1.ManagedFieldsEntry{
		Manager: fieldManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: apiVersion, Time: new(metav1.Now()),
		FieldsType: "FieldsV1", FieldsV1: metav1.NewFieldsV1(string(fields)),
	})
}

func setOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	set := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = set.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // the API server stores only what it can read
	}
	return set
}

var builtInSchemas = sync.OnceValue(func() managedfields.TypeConverter { return applyconfigurations.NewTypeConverter(scheme.Scheme) })

// fieldsOf returns every field of child. Its managedFields show the keys of lists, and which maps are replaced whole.
// A built-in kind's schema adds what they cannot show: that a map such as resources was empty until admission filled it.
func fieldsOf(child object) *fieldpath.Set {
	known := fieldpath.NewSet(referenceTo("any"), fieldpath.MakePathOrDie("metadata", "finalizers", value.NewValueInterface("any")))
	for _, entry := range child.GetManagedFields() {
		known = known.Union(setOf(entry))
	}
	if scheme.Scheme.Recognizes(child.GroupVersionKind()) {
		// It fails for a field that is newer than this program.
		if content, err := builtInSchemas().ObjectToTyped(child, typed.AllowDuplicates); err == nil {
			if set, err := content.ToFieldSet(); err == nil {
				known = known.Union(set)
			}
		}
	}
	all := fieldpath.NewSet()
	addFields(all, nil, known, child.Object)
	return all
}

func addFields(all *fieldpath.Set, path fieldpath.Path, known *fieldpath.Set, content any) {
	add := func(step fieldpath.PathElement, content any) {
		at, inner := extend(path, step), known.WithPrefix(step)
		all.Insert(at)
		if whole := known.Members.Has(step) && inner.Empty(); !whole {
			addFields(all, at, inner, content)
		}
	}
	switch content := content.(type) {
	case map[string]any:
		for name, field := range content {
			add(fieldpath.FieldNameElement(name), field)
		}
	case []any:
		steps := stepsIn(known)
		for _, item := range content {
			if step, found := stepTo(item, steps); found {
				add(step, item)
			}
		}
	}
}

func filter(set *fieldpath.Set, keep func(fieldpath.Path) bool) *fieldpath.Set {
	kept := fieldpath.NewSet()
	for path := range set.All() {
		if keep(path) {
			kept.Insert(path.Copy())
		}
	}
	return kept
}

func nameAt(path fieldpath.Path, i int) string {
	if i >= len(path) || path[i].FieldName == nil {
		return ""
	}
	return *path[i].FieldName
}
