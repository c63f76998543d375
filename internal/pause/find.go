package pause

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/errgroup"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

// Search says where to look for held objects.
type Search struct {
	// Namespace, if set, is the only one. Cluster-scoped objects are looked at too.
	Namespace string
	// Fallback gives the namespaces to look in, for the kinds that the user may not list in all.
	Fallback func() []string
}

// FindClaimed returns the objects that carry the label of a hold, whole. It asks no tree, so it finds them wherever they now are.
func (s Client) FindClaimed(ctx context.Context, search Search) ([]*unstructured.Unstructured, []graph.Gap, error) {
	resources, gaps, err := graph.Live{Objects: s.Objects}.Resources(ctx)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	var held []*unstructured.Unstructured
	list := func(r kube.Resource, namespace string) error {
		for object, err := range s.Objects.List(ctx, r, namespace, metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				return client.IgnoreNotFound(err)
			}
			mu.Lock()
			held = append(held, object)
			mu.Unlock()
		}
		return nil
	}
	var group errgroup.Group
	group.SetLimit(8)
	for _, r := range resources {
		group.Go(func() error {
			namespace := ""
			if r.Namespaced {
				namespace = search.Namespace
			}
			err := list(r, namespace)
			if apierrors.IsForbidden(err) && r.Namespaced && search.Fallback != nil {
				for i, namespace := range search.Fallback() {
					if failed := list(r, namespace); i == 0 || failed != nil {
						err = failed
					}
				}
			}
			if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
				mu.Lock()
				defer mu.Unlock()
				gaps = append(gaps, graph.Gap{Where: r.GroupResource().String(), Cause: err})
			} else if err != nil {
				return fmt.Errorf("listing %s: %w", r.GroupResource(), err)
			}
			return nil
		})
	}
	err = group.Wait()
	slices.SortFunc(gaps, func(a, b graph.Gap) int { return strings.Compare(a.Where, b.Where) })
	slices.SortFunc(held, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(kube.IDOf(a).String(), kube.IDOf(b).String())
	})
	return held, gaps, err
}
