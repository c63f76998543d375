package pause

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// ReleaseAll removes the claims that match from claimed, deepest first. One object that fails, or whose record cannot
// be read, does not keep the rest paused. The items come by depth, roots first.
func (s Client) ReleaseAll(ctx context.Context, claimed []*unstructured.Unstructured, match func(claim.Claim) bool) []*Item {
	var items []*Item
	for _, object := range claimed {
		item := &Item{Object: object, Depth: -1}
		record, err := claim.Read(object)
		for _, c := range record.Claims(match) {
			if c.Depth > item.Depth {
				item.Root, item.Depth = c.Root, c.Depth
			}
		}
		if err != nil {
			item.Depth = 0
			item.fail(err)
		}
		if item.Depth >= 0 {
			items = append(items, item)
		}
	}
	slices.SortStableFunc(items, func(a, b *Item) int { return cmp.Compare(a.Depth, b.Depth) })

	for rest := items; len(rest) > 0; {
		first := slices.IndexFunc(rest, func(i *Item) bool { return i.Depth == rest[len(rest)-1].Depth })
		level := rest[first:]
		workqueue.ParallelizeUntil(ctx, WritesAtOnce, len(level), func(i int) {
			if level[i].State == "" {
				s.Release(ctx, level[i], match)
			}
		})
		rest = rest[:first]
	}
	items = slices.DeleteFunc(items, func(i *Item) bool { return i.State == "" }) // not reached before an interrupt
	s.removeCopiedRecords(ctx, items)
	return items
}

// removeCopiedRecords removes the copies of a Deployment's record that its controller has put on its ReplicaSets, and would
// leave there. They are harmless, so this is only tried.
func (s Client) removeCopiedRecords(ctx context.Context, items []*Item) {
	free, namespaces := sets.New[kube.ID](), sets.New[string]()
	for _, item := range items {
		if id := kube.IDOf(item.Object); id.Group == "apps" && id.Kind == "Deployment" && !claim.Labelled(item.Object) {
			free.Insert(id)
			namespaces.Insert(id.Namespace)
		}
	}
	replicaSets := kube.Resource{GroupVersionResource: appsv1.SchemeGroupVersion.WithResource("replicasets"), Kind: "ReplicaSet"}
	for namespace := range namespaces {
		for set, err := range s.Objects.ListMetadata(ctx, replicaSets, namespace, metav1.ListOptions{}) {
			if err != nil {
				break
			}
			_, _ = s.Writer.Update(ctx, set, func(set *unstructured.Unstructured) error {
				if original, isCopy := claim.CopyOf(set); isCopy && free.Has(original) {
					unstructured.RemoveNestedField(set.Object, "metadata", "annotations", claim.Annotation)
				}
				return nil
			})
		}
	}
}
