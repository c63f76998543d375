package pause

import (
	"context"
	"errors"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

// Resume releases holder's claims in scope for roots, which need not exist any more.
// It also returns the roots that do, as they were.
func (s Client) Resume(ctx context.Context, holder string, roots []kube.ID, scope v1alpha1.PauseScope) (Result, []*unstructured.Unstructured, error) {
	var existing []*unstructured.Unstructured
	for _, id := range roots {
		if root, err := s.Get(ctx, id); err == nil {
			existing = append(existing, root)
		} else if !apierrors.IsNotFound(err) && !errors.Is(err, kube.ErrNoSuchKind) {
			return Result{}, nil, err
		}
	}
	claimed, gaps, err := s.FindClaimed(ctx, Search{Fallback: sync.OnceValue(func() []string { return s.namespacesUnder(ctx, roots, existing) })})
	if err != nil {
		return Result{}, nil, err
	}
	// The user may be able to get a root, and not to list its kind.
	asked := sets.New(roots...)
	claimed = append(slices.DeleteFunc(claimed, func(o *unstructured.Unstructured) bool { return asked.Has(kube.IDOf(o)) }), existing...)
	// Another holder's damaged record is not this command's failure, unless it is on a root.
	claimed = slices.DeleteFunc(claimed, func(o *unstructured.Unstructured) bool {
		_, err := claim.Read(o)
		if err != nil && !asked.Has(kube.IDOf(o)) {
			gaps = append(gaps, graph.Gap{Where: kube.IDOf(o).String(), Cause: err})
			return true
		}
		return false
	})
	items := s.ReleaseAll(ctx, claimed, func(c claim.Claim) bool { return c.Holder == holder && asked.Has(c.Root) && scope.Includes(c.Depth) })
	return Result{items, gaps}, existing, ctx.Err()
}

// PausedBelow returns the descendants that holder keeps paused for roots.
func (s Client) PausedBelow(ctx context.Context, holder string, roots []*unstructured.Unstructured) (items []*Item, _ error) {
	ids := make([]kube.ID, len(roots))
	for i, root := range roots {
		ids[i] = kube.IDOf(root)
	}
	claimed, _, err := s.FindClaimed(ctx, Search{Fallback: sync.OnceValue(func() []string { return s.namespacesUnder(ctx, ids, roots) })})
	asked := sets.New(ids...)
	for _, object := range claimed {
		if HasClaim(object, func(c claim.Claim) bool { return c.Holder == holder && asked.Has(c.Root) && c.Depth > 0 }) {
			items = append(items, &Item{Object: object})
		}
	}
	return items, err
}

// Get reads the object that id names.
func (s Client) Get(ctx context.Context, id kube.ID) (*unstructured.Unstructured, error) {
	resource, err := s.Objects.Resolve(ctx, id.GroupKind())
	if err != nil {
		return nil, err
	}
	return s.Objects.Resource(resource.GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
}

func (s Client) namespacesUnder(ctx context.Context, ids []kube.ID, roots []*unstructured.Unstructured) []string {
	namespaces, walker := sets.New[string](), s.walker()
	for _, id := range ids {
		namespaces.Insert(id.Namespace)
	}
	for _, root := range roots {
		nodes, _ := walker.Tree(ctx, root) // what cannot be listed is reported by the search
		for _, node := range nodes {
			namespaces.Insert(node.Object.GetNamespace())
		}
	}
	return sets.List(namespaces.Delete(""))
}
