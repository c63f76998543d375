package query

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

// maxSubjects is how many lists are still quicker than one list of all runs.
const maxSubjects = 8

// List returns the runs that any of subjects covers, or all runs if there are no subjects, oldest first.
// The API server does the filtering, so the cost does not grow with the runs of other objects.
func List(ctx context.Context, c client.Reader, subjects ...Subject) ([]v1alpha1.HookRun, error) {
	var selectors []fields.Set
	for _, s := range subjects {
		selectors = append(selectors, s.selectors()...)
	}
	if len(subjects) == 0 || len(subjects) > maxSubjects {
		selectors = []fields.Set{nil}
	}
	found := map[string]v1alpha1.HookRun{}
	for _, selector := range selectors {
		var list v1alpha1.HookRunList
		if err := c.List(ctx, &list, client.MatchingFields(selector)); err != nil {
			return nil, err
		}
		for _, run := range list.Items {
			if len(subjects) == 0 || slices.ContainsFunc(subjects, func(s Subject) bool { return s.Covers(&run) }) {
				found[run.Name] = run
			}
		}
	}
	return slices.SortedFunc(maps.Values(found), func(a, b v1alpha1.HookRun) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), hookrun.Compare(a, b))
	}), nil
}

// selectors together select at least the runs that s covers.
func (s Subject) selectors() []fields.Set {
	own := fields.Set{"spec.object.kind": s.Kind, "spec.object.namespace": s.Namespace, "spec.object.name": s.Name}
	switch {
	case s.IsRun():
		return []fields.Set{{"metadata.name": s.Name}}
	case s.GroupKind == kube.NamespaceKind:
		return []fields.Set{own, {"spec.object.namespace": s.Name}}
	case s.GroupKind == kube.CRDKind: // a run's resource is not selectable
		return []fields.Set{nil}
	}
	return []fields.Set{own}
}
