package wait

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
)

// WithLabels keeps the targets of TargetsIn that match selector: by their manifest, which may be applied late, or in the
// cluster now, as kubectl has it.
func WithLabels(ctx context.Context, client *kube.Client, targets []Target, selector labels.Selector) (kept []Target, _ error) {
	type collection struct {
		kind      schema.GroupKind
		namespace string
	}
	live := map[collection]sets.Set[string]{}
	for _, t := range targets {
		in, matches := collection{t.Kind.GroupKind(), t.Namespace}, selector.Matches(labels.Set(t.manifest.GetLabels()))
		if !matches && live[in] == nil {
			names, err := namesWithLabels(ctx, client, in.kind, in.namespace, selector)
			if err != nil {
				return nil, fmt.Errorf("finding the objects of kind %s with the labels %s: %w", in.kind, selector, err)
			}
			live[in] = names
		}
		if matches || live[in].Has(t.Name) {
			kept = append(kept, t)
		}
	}
	return kept, nil
}

func namesWithLabels(ctx context.Context, client *kube.Client, kind schema.GroupKind, namespace string, selector labels.Selector) (sets.Set[string], error) {
	names := sets.New[string]()
	resource, err := client.Resolve(ctx, kind)
	if errors.Is(err, kube.ErrNoSuchKind) {
		return names, nil
	} else if err != nil {
		return nil, err
	} else if !resource.Namespaced {
		namespace = ""
	}
	objects, err := kube.Collect(client.ListMetadata(ctx, resource, namespace, metav1.ListOptions{LabelSelector: selector.String()}))
	for _, object := range objects {
		names.Insert(object.GetName())
	}
	return names, err
}
