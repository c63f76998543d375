package release

import (
	"errors"
	"fmt"
	"slices"
	"time"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
)

// ErrNotMember is why a plan does not cover a write to an object that it does not have.
var ErrNotMember = errors.New("the release does not write this object")

// Write is a create, an update or a delete, as admission sees it.
type Write struct {
	// Old is nil for a create, and Next for a delete.
	Old, Next *unstructured.Unstructured
	// Schema is that of a custom kind.
	Schema *apiextensionsv1.JSONSchemaProps
	// Ignore selects the values that may differ from the manifest's.
	Ignore []*expr.Query
}

// Covers returns nil if w is part of the plan, or of Helm's undoing it after a failure. Otherwise it says why not.
func (p Plan) Covers(w Write) error {
	if w.Next == nil {
		if slices.ContainsFunc(p.Previous.find(w.Old), p.prunes) || w.Old.GetAnnotations()[HookAnnotation] != "" && len(p.hooksFor(w.Old)) > 0 {
			return nil
		}
		return ErrNotMember
	}
	id, first := kube.IDOf(w.Next), ErrNotMember
	next, previous := p.Next.object(id), p.Previous.object(id)
	type pair struct{ manifest, earlier *unstructured.Unstructured }
	candidates := []pair{{next, previous}}
	if p.Operation == v1alpha1.OperationUpgrade {
		candidates = append(candidates, pair{previous, next})
	}
	for _, hook := range p.hooksFor(w.Next) {
		candidates = append(candidates, pair{manifest: hook.Object})
	}
	for _, c := range slices.DeleteFunc(candidates, func(c pair) bool { return c.manifest == nil }) {
		if len(w.Next.GetManagedFields()) == 0 {
			return errors.New("the write has no managedFields, which say what it sets")
		}
		path := firstDifference(w, c.manifest, c.earlier)
		if path == "" {
			return nil
		} else if errors.Is(first, ErrNotMember) {
			first = fmt.Errorf("the write differs from the manifest in %s", path)
		}
	}
	return first
}

// hooksFor returns the hooks that object could be, of those that the plan or its undoing runs.
func (p Plan) hooksFor(object *unstructured.Unstructured) (hooks []Member) {
	add := func(m *Manifest, operation v1alpha1.Operation) {
		hooks = append(hooks, slices.DeleteFunc(m.find(object), func(m Member) bool { return !m.RunsIn(operation) })...)
	}
	add(p.Next, p.Operation)
	switch p.Operation {
	case v1alpha1.OperationInstall:
		add(p.Next, v1alpha1.OperationUninstall)
	case v1alpha1.OperationUpgrade:
		add(p.Previous, v1alpha1.OperationRollback)
	case v1alpha1.OperationUninstall:
		add(p.Previous, v1alpha1.OperationUninstall)
	}
	return hooks
}

// HasCreated reports whether the plan has made object, so that its undoing may delete that. A manifest can also
// name an object that exists already, whose delete nobody has been asked about.
func (p Plan) HasCreated(object *unstructured.Unstructured, runCreated time.Time) bool {
	id := kube.IDOf(object)
	return p.Next.object(id) != nil && p.Previous.object(id) == nil && !object.GetCreationTimestamp().Time.Before(runCreated)
}
