package pause

import (
	"context"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

// Search says where to look for claimed objects.
type Search struct {
	// Namespace, if set, is the only one. Cluster-scoped objects are looked at too.
	Namespace string
	// Fallback gives the namespaces to look in, for the kinds that the user may not list in all.
	Fallback func() []string
}

// FindClaimed returns the objects that carry the label of a claim, whole. It walks no tree, so it also finds those that have left theirs.
func (s Client) FindClaimed(ctx context.Context, search Search) ([]*unstructured.Unstructured, []graph.Gap, error) {
	resources, gaps, err := graph.Live{Objects: s.Objects}.Resources(ctx)
	if err != nil {
		return nil, nil, err
	}
	claimed, refused, err := graph.ListEach(resources, func(r kube.Resource) (found []*unstructured.Unstructured, err error) {
		list := func(namespace string) error {
			objects, err := kube.Collect(s.Objects.List(ctx, r, namespace, metav1.ListOptions{LabelSelector: claim.Label}))
			found = append(found, objects...)
			return client.IgnoreNotFound(err)
		}
		if !r.Namespaced {
			err = list("")
		} else if err = list(search.Namespace); apierrors.IsForbidden(err) && search.Fallback != nil {
			for i, namespace := range search.Fallback() {
				if failed := list(namespace); i == 0 || failed != nil {
					err = failed
				}
			}
		}
		return found, err
	})
	gaps = append(gaps, refused...)
	slices.SortFunc(gaps, func(a, b graph.Gap) int { return strings.Compare(a.Where, b.Where) })
	slices.SortFunc(claimed, func(a, b *unstructured.Unstructured) int {
		return strings.Compare(kube.IDOf(a).String(), kube.IDOf(b).String())
	})
	return claimed, gaps, err
}
