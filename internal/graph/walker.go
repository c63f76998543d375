package graph

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

const listsAtOnce = 8

// Source is where a Walker gets objects.
type Source interface {
	// Resources are the kinds in which to look. Gaps are those that cannot even be named.
	Resources(ctx context.Context) ([]kube.Resource, []Gap, error)
	// List returns a kind's objects in a namespace, or in all if that is empty. They are not changed.
	// They must be whole if Profiles.NeedsWhole says so, and may otherwise be metadata alone.
	List(ctx context.Context, resource kube.Resource, namespace string) ([]*unstructured.Unstructured, error)
}

// Gap is a place in which descendants may have been missed.
type Gap struct {
	// Where is a resource, an API group or an object.
	Where string
	Cause error
}

func (g Gap) String() string { return fmt.Sprintf("%s: %v", g.Where, g.Cause) }

// Summarize names every gap in one line. Most users may not list dozens of kinds, so those share a cause.
func Summarize(gaps []Gap) string {
	var forbidden, parts []string
	for _, gap := range gaps {
		if apierrors.IsForbidden(gap.Cause) {
			forbidden = append(forbidden, gap.Where)
		} else {
			parts = append(parts, gap.String())
		}
	}
	if len(forbidden) > 0 {
		parts = append(parts, "these kinds cannot be listed everywhere with your rights: "+strings.Join(forbidden, ", "))
	}
	return strings.Join(parts, "; ")
}

// Walker finds trees by ownerReferences and by Profiles' children. It keeps what it has listed,
// so it sees the cluster at one time. It is not safe for concurrent use.
type Walker struct {
	Source   Source
	Profiles *profile.Set
	Kinds    profile.Kinds
	// Confined keeps the children of a namespaced object in its namespace. It is for those who act with more rights
	// than whoever wrote the object, and may have named another tenant's objects in it.
	Confined bool
	// ListsAtOnce, if set, replaces the default of 8.
	ListsAtOnce int

	resources     []kube.Resource
	clusterScoped sets.Set[schema.GroupKind]
	// listed has the namespaces that have been listed. The empty one stands for the whole cluster.
	listed sets.Set[string]
	// refused are the resources that could not be listed in the whole cluster, and so go namespace by namespace.
	refused sets.Set[string]
	gaps    map[string]Gap

	owned       Index
	named       map[profile.Ref]*unstructured.Unstructured
	inNamespace map[string]map[types.UID]*unstructured.Unstructured
}

// Gaps returns the places that the walks so far could not look into.
func (w *Walker) Gaps() []Gap {
	gaps := make([]Gap, 0, len(w.gaps))
	for _, where := range slices.Sorted(maps.Keys(w.gaps)) {
		gaps = append(gaps, w.gaps[where])
	}
	return gaps
}

func (w *Walker) start(ctx context.Context) error {
	if w.listed != nil {
		return nil
	}
	resources, gaps, err := w.Source.Resources(ctx)
	if err != nil {
		return err
	}
	w.resources, w.listed, w.refused, w.gaps = resources, sets.New[string](), sets.New[string](), map[string]Gap{}
	w.named, w.inNamespace = map[profile.Ref]*unstructured.Unstructured{}, map[string]map[types.UID]*unstructured.Unstructured{}
	w.clusterScoped = sets.New[schema.GroupKind]()
	for _, r := range resources {
		if !r.Namespaced {
			w.clusterScoped.Insert(r.GroupKind())
		}
	}
	for _, gap := range gaps {
		w.gaps[gap.Where] = gap
	}
	return nil
}

// Load lists a namespace as Tree would, for a Source that wants to see it although no root is there.
func (w *Walker) Load(ctx context.Context, namespace string) error {
	if err := w.start(ctx); err != nil {
		return err
	}
	return w.load(ctx, sets.New(namespace))
}

// load makes sure that the objects of namespaces are known. One namespace is listed alone. For more, one list
// of each kind in the whole cluster is cheaper than one in each.
func (w *Walker) load(ctx context.Context, namespaces sets.Set[string]) error {
	if !w.Confined && namespaces.Union(w.listed).Len() > 1 {
		namespaces.Insert("")
	}
	for _, namespace := range sets.List(namespaces.Difference(w.listed)) { // the empty one first
		if err := w.listAll(ctx, namespace); err != nil {
			return err
		}
		w.listed.Insert(namespace)
	}
	return nil
}

func (w *Walker) listAll(ctx context.Context, namespace string) error {
	due := slices.DeleteFunc(slices.Clone(w.resources), func(r kube.Resource) bool {
		return namespace != "" && (!r.Namespaced || w.listed.Has("") && !w.refused.Has(r.GroupResource().String()))
	})
	found, gaps, err := listEach(due, cmp.Or(w.ListsAtOnce, listsAtOnce), func(r kube.Resource) ([]*unstructured.Unstructured, error) {
		return w.Source.List(ctx, r, namespace)
	})
	w.add(found)
	for _, gap := range gaps {
		w.gaps[gap.Where] = gap
		if namespace == "" {
			w.refused.Insert(gap.Where)
		}
	}
	return err
}

// ListEach lists several resources at a time. One that the API server refuses becomes a Gap, and one that is gone has no objects.
func ListEach(resources []kube.Resource, list func(kube.Resource) ([]*unstructured.Unstructured, error)) (all []*unstructured.Unstructured, gaps []Gap, err error) {
	return listEach(resources, listsAtOnce, list)
}

func listEach(resources []kube.Resource, atOnce int, list func(kube.Resource) ([]*unstructured.Unstructured, error)) (all []*unstructured.Unstructured, gaps []Gap, err error) {
	var mu sync.Mutex
	var group errgroup.Group
	group.SetLimit(atOnce)
	for _, r := range resources {
		group.Go(func() error {
			found, err := list(r)
			mu.Lock()
			defer mu.Unlock()
			all = append(all, found...)
			switch _, answered := errors.AsType[*apierrors.StatusError](err); {
			case err == nil, apierrors.IsNotFound(err):
			case answered:
				gaps = append(gaps, Gap{r.GroupResource().String(), err})
			default:
				return fmt.Errorf("listing %s: %w", r.GroupResource(), err)
			}
			return nil
		})
	}
	err = group.Wait()
	return all, gaps, err
}

func (w *Walker) add(found []*unstructured.Unstructured) {
	for _, object := range found {
		w.owned.Put(object)
		namespace := object.GetNamespace()
		w.named[profile.Ref{Kind: object.GroupVersionKind().GroupKind(), Namespace: namespace, Name: object.GetName()}] = object
		if w.inNamespace[namespace] == nil {
			w.inNamespace[namespace] = map[types.UID]*unstructured.Unstructured{}
		}
		w.inNamespace[namespace][object.GetUID()] = object
	}
}
