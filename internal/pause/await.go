package pause

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// await waits until the controllers have acknowledged level's switches, or Timeout is over.
// Each poll costs one request for each kind and namespace, however many objects there are.
func (p *Pauser) await(ctx context.Context, level []*Item) {
	ctx, cancel := context.WithDeadline(ctx, p.deadline)
	defer cancel()
	var awaited []*Item
	backoff := wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: time.Second}
	_ = backoff.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) { // after a timeout, the items stay Set
		groups := map[kube.ID][]*Item{}
		for _, item := range awaited {
			key := kube.IDOf(item.Object)
			key.Name = ""
			groups[key] = append(groups[key], item)
		}
		for _, items := range groups {
			p.refresh(ctx, items)
		}
		awaited = slices.DeleteFunc(slices.Clone(level), func(i *Item) bool { return !i.Awaited() })
		if len(awaited) > 0 && ctx.Err() == nil && p.Progress != nil {
			p.Progress(awaited)
		}
		return len(awaited) == 0, nil
	})
}

// refresh reads items, which are of one kind and namespace, again. If that fails, they stay Set.
func (p *Pauser) refresh(ctx context.Context, items []*Item) {
	first := items[0].Object
	resource, err := p.Client.Objects.Resolve(ctx, first.GroupVersionKind().GroupKind())
	if err != nil {
		return
	}
	current := map[types.UID]*unstructured.Unstructured{}
	if len(items) > 1 {
		for object, err := range p.Client.Objects.List(ctx, resource, first.GetNamespace(), metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				return
			}
			current[object.GetUID()] = object
		}
	}
	for _, item := range items {
		// An object that is not in the list is gone or has lost its claim. A single one is not listed, since the user may lack that right.
		object, err := current[item.Object.GetUID()], error(nil)
		if object == nil {
			object, err = p.Client.Objects.Get(ctx, kube.Reference(item.Object, resource.Resource))
		}
		if err == nil {
			item.observe(ctx, object)
		} else if errors.Is(err, kube.ErrGone) {
			item.fail(err)
		}
	}
}
