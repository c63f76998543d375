package move

import (
	"cmp"
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
)

// This file finds the objects that name or select an entry. A Profile can only follow the entry's own fields.

// attachedTo names the object that this one belongs to without an owner reference. Once that is gone, a controller
// deletes this one, or it has no use.
func attachedTo(object *unstructured.Unstructured) kube.ID {
	switch {
	case isOneOf(object, "HorizontalPodAutoscaler.autoscaling") && metav1.GetControllerOf(object) == nil:
		ref := func(field string) string { return stringAt(object, "spec", "scaleTargetRef", field) }
		return kube.ID{Group: schema.FromAPIVersionAndKind(ref("apiVersion"), "").Group, Kind: ref("kind"), Namespace: object.GetNamespace(), Name: ref("name")}
	case isOneOf(object, resourceSetBinding):
		return kube.ID{Group: clusterKind.Group, Kind: clusterKind.Kind, Namespace: object.GetNamespace(), Name: cmp.Or(stringAt(object, "spec", "clusterName"), object.GetName())}
	}
	return accountOf(object)
}

// walkAttached adds such objects as children.
func (s *survey) walkAttached(ctx context.Context) error {
	for {
		var found []*unstructured.Unstructured
		for _, object := range s.listed.objects {
			if s.entries[attachedTo(object)] != nil && s.entries[kube.IDOf(object)] == nil {
				found = append(found, object)
			}
		}
		if len(found) == 0 {
			return nil
		}
		for _, object := range found {
			parent := s.entries[attachedTo(object)]
			if err := s.walk(ctx, object, parent.Depth+1); err != nil {
				return err
			}
			e := s.entries[kube.IDOf(object)]
			e.parent, e.root = parent, parent.root
			e.note("it names %s", parent.ID)
		}
	}
}

// noteSelectors lists what selects the Pods of a workload that moves. None of it is taken unasked: at the target it
// could select other Pods too.
func (s *survey) noteSelectors(ctx context.Context) error {
	workloads := map[string][]*Entry{}
	for _, e := range where(s.plan.Entries, func(e *Entry) bool { return e.moves() && isWorkload(e.source) }) {
		workloads[e.Namespace] = append(workloads[e.Namespace], e)
	}
	for namespace, entries := range workloads {
		podLabels := make([]labels.Labels, len(entries))
		for i, e := range entries {
			podLabels[i] = labels.Set(podOf(e.source).GetLabels())
		}
		for _, kind := range []schema.GroupKind{{Kind: "Service"}, {Group: "policy", Kind: "PodDisruptionBudget"}, {Group: "networking.k8s.io", Kind: "NetworkPolicy"}} {
			found, err := s.list(ctx, kind, namespace, metav1.ListOptions{})
			if err != nil && !isDenial(err) { // the walker has recorded that gap
				return err
			}
			for _, object := range found {
				selector, id := podSelectorOf(object), kube.IDOf(object)
				if i := slices.IndexFunc(podLabels, selector.Matches); i >= 0 && s.entries[id] == nil {
					s.entries[id] = &Entry{ID: id, Version: object.GroupVersionKind().Version, Action: Leave, Depth: entries[i].Depth}
					s.entries[id].note("it selects the Pods of %s; name it as a root to move it too", entries[i].ID)
				}
			}
		}
	}
	return nil
}

func podSelectorOf(object *unstructured.Unstructured) labels.Selector {
	if isOneOf(object, "Service") {
		if set, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector"); len(set) > 0 {
			return labels.SelectorFromSet(set)
		}
		return labels.Nothing()
	}
	var typed struct {
		Spec struct {
			Selector    *metav1.LabelSelector `json:"selector"`
			PodSelector *metav1.LabelSelector `json:"podSelector"`
		} `json:"spec"`
	}
	_ = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed) // the API server has validated it
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(typed.Spec.Selector, typed.Spec.PodSelector))
	if err != nil {
		return labels.Nothing()
	}
	return selector
}
