package query

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/fields"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/install"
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
			return nil, listError("runs", err)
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
	case s.GroupKind() == kube.NamespaceKind:
		return []fields.Set{own, {"spec.object.namespace": s.Name}}
	case s.GroupKind() == kube.CRDKind: // a run's resource is not selectable
		return []fields.Set{nil}
	}
	return []fields.Set{own}
}

// CanList returns the error that List would, without reading every run.
func CanList(ctx context.Context, c client.Reader) error {
	return listError("runs", c.List(ctx, &v1alpha1.HookRunList{}, client.Limit(1)))
}

// Hooks returns all Hooks.
func Hooks(ctx context.Context, c client.Reader) ([]v1alpha1.Hook, error) {
	var list v1alpha1.HookList
	err := c.List(ctx, &list)
	return list.Items, listError("Hooks", err)
}

func listError(what string, err error) error {
	switch {
	case meta.IsNoMatchError(err), apierrors.IsNotFound(err):
		return install.ErrNotInstalled
	case apierrors.IsForbidden(err):
		return WithRoleHint(err)
	case err != nil:
		return fmt.Errorf("listing %s: %w", what, err)
	}
	return nil
}

// WithRoleHint adds to a Forbidden error the role that lets a user read Hooks and runs.
func WithRoleHint(forbidden error) error {
	return fmt.Errorf("%w; ask for a ClusterRoleBinding to the ClusterRole interlock-user", forbidden)
}

// Filter selects the runs of some subjects, or else those of a namespace.
type Filter struct {
	BySubject bool
	Subjects  []Subject

	// Namespace is empty for all. The runs of cluster-scoped objects count as in every namespace.
	Namespace string
	// Finished also selects the runs that hold nothing any more.
	Finished bool
}

func (f Filter) Matches(run *v1alpha1.HookRun, now time.Time) bool {
	if f.BySubject {
		return slices.ContainsFunc(f.Subjects, func(s Subject) bool { return s.Covers(run) })
	}
	inScope := f.Namespace == "" || run.Spec.Object.Namespace == "" || run.Spec.Object.Namespace == f.Namespace
	return inScope && (f.Finished || hookrun.Holding(run, now))
}

// Apply returns the runs that match.
func (f Filter) Apply(runs []v1alpha1.HookRun, now time.Time) []v1alpha1.HookRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.HookRun) bool { return !f.Matches(&run, now) })
}
