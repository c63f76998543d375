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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
)

// maxSubjects is how many lists are still quicker than one list of all runs.
const maxSubjects = 8

// Source is where a user reads runs: the HookRuns if they may, and else LocalRuns.
type Source struct {
	Local bool
	// Namespaces are those of the LocalRuns. An empty one stands for all.
	Namespaces []string

	// lists are those that were made, each with the version at which a watch can go on.
	lists []*client.ListOptions
}

// List returns the runs that any of subjects covers, or all runs if there are no subjects, oldest first. For a user who may
// not read HookRuns, it returns LocalRuns in that form: those of the subjects' namespaces, or else of namespace.
// The API server does the filtering, so the cost does not grow with the runs of other objects.
func List(ctx context.Context, c client.Reader, namespace string, subjects ...Subject) ([]v1alpha1.HookRun, Source, error) {
	var source Source
	found, err := source.list(ctx, c, subjects)
	if namespaces := namespacesOf(subjects, namespace); apierrors.IsForbidden(err) && len(namespaces) > 0 {
		source = Source{Local: true, Namespaces: namespaces}
		found, err = source.list(ctx, c, subjects)
	}
	return slices.SortedFunc(maps.Values(found), func(a, b v1alpha1.HookRun) int {
		return cmp.Or(a.CreationTimestamp.Compare(b.CreationTimestamp.Time), hookrun.Compare(a, b))
	}), source, listError("runs", err)
}

// namespacesOf returns none if only HookRuns can have the runs of subjects.
func namespacesOf(subjects []Subject, current string) []string {
	if len(subjects) == 0 {
		return []string{current}
	}
	namespaces := sets.New[string]()
	for _, s := range subjects {
		switch {
		case s.IsRun():
			namespaces.Insert(cmp.Or(s.Namespace, current))
		case s.GroupKind() == kube.NamespaceKind:
			namespaces.Insert(s.Name)
		case s.Namespace != "":
			namespaces.Insert(s.Namespace)
		}
	}
	return sets.List(namespaces)
}

func (s *Source) list(ctx context.Context, c client.Reader, subjects []Subject) (map[string]v1alpha1.HookRun, error) {
	var selectors []fields.Set
	for _, subject := range subjects {
		selectors = append(selectors, subject.selectors()...)
	}
	if len(subjects) == 0 || len(subjects) > maxSubjects {
		selectors = []fields.Set{nil}
	}
	found := map[string]v1alpha1.HookRun{}
	for _, namespace := range s.namespaces() {
		for _, selector := range selectors {
			list := s.NewList()
			options := &client.ListOptions{Namespace: namespace, Raw: &metav1.ListOptions{}}
			if selector["spec.object.namespace"]+selector["spec.object.name"] != "" {
				// From the API server's cache. With an older etcd, it would otherwise read every run to find these.
				options.Raw.ResourceVersion = "0"
			}
			if err := c.List(ctx, list, options, client.MatchingFields(selector)); err != nil {
				return nil, err
			}
			s.lists = append(s.lists, &client.ListOptions{
				Namespace: namespace, FieldSelector: selector.AsSelector(), Raw: &metav1.ListOptions{ResourceVersion: list.GetResourceVersion()},
			})
			_ = meta.EachListItem(list, func(item runtime.Object) error {
				if run := AsHookRun(item); len(subjects) == 0 || slices.ContainsFunc(subjects, func(s Subject) bool { return s.Covers(run) }) {
					found[run.Name] = *run
				}
				return nil
			})
		}
	}
	return found, nil
}

func (s Source) namespaces() []string {
	if s.Local {
		return s.Namespaces
	}
	return []string{""}
}

// NewList returns an empty list of the source's kind.
func (s Source) NewList() client.ObjectList {
	if s.Local {
		return &v1alpha1.LocalRunList{}
	}
	return &v1alpha1.HookRunList{}
}

// AsHookRun takes a HookRun or a LocalRun. A LocalRun keeps its namespace, which tells it from the other.
func AsHookRun(object runtime.Object) *v1alpha1.HookRun {
	if local, ok := object.(*v1alpha1.LocalRun); ok {
		return (*v1alpha1.HookRun)(local)
	}
	return object.(*v1alpha1.HookRun)
}

// stored undoes AsHookRun, for a client to read into or to write.
func stored(run *v1alpha1.HookRun) client.Object {
	if run.Namespace != "" {
		return (*v1alpha1.LocalRun)(run)
	}
	return run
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

// CheckInstalled returns install.ErrNotInstalled, or nil.
func CheckInstalled(ctx context.Context, c client.Reader) error {
	if isNotInstalled(c.List(ctx, &v1alpha1.HookRunList{}, client.Limit(1))) {
		return install.ErrNotInstalled
	}
	return nil
}

func listError(what string, err error) error {
	switch {
	case isNotInstalled(err):
		return install.ErrNotInstalled
	case apierrors.IsForbidden(err):
		return WithRoleHint(err)
	case err != nil:
		return fmt.Errorf("listing %s: %w", what, err)
	}
	return nil
}

// WithRoleHint adds to a Forbidden error the roles that let a user read runs.
func WithRoleHint(forbidden error) error {
	return fmt.Errorf("%w; name the object's namespace with -n, and ask for the role edit or interlock-approver there, or for interlock-approver cluster-wide", forbidden)
}

// Filter selects the runs of some subjects, or else those of a namespace.
type Filter struct {
	BySubject bool
	Subjects  []Subject

	// Namespace is empty for all. The runs of cluster-scoped objects count as in every namespace.
	Namespace string
	// Finished also selects the runs that hold nothing any more.
	Finished bool
	// Requester, if set, is the user whose runs are selected.
	Requester string
}

func (f Filter) Matches(run *v1alpha1.HookRun, now time.Time) bool {
	if f.Requester != "" && run.Spec.Requester != f.Requester {
		return false
	}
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
