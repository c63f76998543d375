package pause

import (
	"context"
	"errors"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

// await waits until the controllers have acknowledged level's switches, or patience has run out.
// Each look costs one request for each kind and namespace, however many objects there are.
func (p *Pauser) await(ctx context.Context, level []*Item) {
	ctx, cancel := context.WithDeadline(ctx, p.impatientAt)
	defer cancel()
	for pause := (wait.Backoff{Duration: 20 * time.Millisecond, Factor: 1.5, Steps: 20, Cap: time.Second}); ; {
		level = slices.DeleteFunc(slices.Clone(level), func(i *Item) bool { return !i.Awaited() })
		if len(level) == 0 || ctx.Err() != nil {
			return
		}
		if p.Progress != nil {
			p.Progress(level)
		}
		select {
		case <-time.After(pause.Step()):
		case <-ctx.Done():
			return
		}
		type collection struct {
			kind      schema.GroupKind
			namespace string
		}
		groups := map[collection][]*Item{}
		for _, item := range level {
			key := collection{item.Object.GroupVersionKind().GroupKind(), item.Object.GetNamespace()}
			groups[key] = append(groups[key], item)
		}
		for _, items := range groups {
			p.refresh(ctx, items)
		}
	}
}

// refresh looks at items, which are of one kind and namespace. If it cannot, they stay Set, which is true.
func (p *Pauser) refresh(ctx context.Context, items []*Item) {
	first := items[0].Object
	resource, err := p.Objects.Resolve(ctx, first.GroupVersionKind().GroupKind())
	if err != nil {
		return
	}
	current := map[types.UID]*unstructured.Unstructured{}
	if len(items) > 1 {
		for object, err := range p.Objects.List(ctx, resource, first.GetNamespace(), metav1.ListOptions{LabelSelector: claim.Label}) {
			if err != nil {
				return
			}
			current[object.GetUID()] = object
		}
	}
	for _, item := range items {
		// One that is not in the list is gone, or has lost its hold. A lone one may be all that the user can read.
		object, err := current[item.Object.GetUID()], error(nil)
		if object == nil {
			object, err = p.Objects.Get(ctx, kube.Reference(item.Object, resource.Resource))
		}
		if err == nil {
			item.observe(ctx, object)
		} else if errors.Is(err, kube.ErrGone) {
			item.fail(err)
		}
	}
}
