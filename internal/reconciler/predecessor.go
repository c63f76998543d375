package reconciler

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/internal/kube"
)

// These are what Metacontroller puts on children.
const (
	oldDecoratorAnnotation = "metacontroller.k8s.io/decorator-controller"
	generatedLabel         = "controller-uid"
)

// predecessor is the CompositeController or DecoratorController that a Reconciler was converted from.
type predecessor struct {
	name             string
	generateSelector bool
}

func (o role) oldFinalizer() string {
	if o.decorator {
		return "metacontroller.io/decoratorcontroller-" + o.predecessor.name
	}
	return "metacontroller.io/compositecontroller-" + o.predecessor.name
}

func (o role) hasOldFinalizer(parent object) bool {
	return o.predecessor != nil && controllerutil.ContainsFinalizer(parent, o.oldFinalizer())
}

func (o role) dropOldFinalizer(parent object) {
	if o.predecessor != nil {
		controllerutil.RemoveFinalizer(parent, o.oldFinalizer())
	}
}

func (o role) markAsBefore(parent, child object) {
	if o.decorator {
		kube.Annotate(child, oldDecoratorAnnotation, o.predecessor.name)
	}
	if o.predecessor.generateSelector {
		child.SetLabels(labels.Merge(labels.Set{generatedLabel: string(parent.GetUID())}, child.GetLabels()))
	}
}

// mayAdopt reports whether Metacontroller would adopt the object: it has no controller, and the parent's selector matches it.
func (o role) mayAdopt(parent, orphan object) bool {
	if o.predecessor == nil || o.decorator || metav1.GetControllerOf(orphan) != nil || isDeleting(orphan) {
		return false
	} else if o.predecessor.generateSelector {
		return orphan.GetLabels()[generatedLabel] == string(parent.GetUID())
	}
	var given metav1.LabelSelector
	fields, _, _ := unstructured.NestedMap(parent.Object, "spec", "selector")
	if runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(fields, &given, true) != nil {
		return false
	}
	selector, err := metav1.LabelSelectorAsSelector(&given)
	return err == nil && !selector.Empty() && selector.Matches(labels.Set(orphan.GetLabels()))
}

// adoptOrphan makes the parent the controller of orphan.
func (f *childSet) adoptOrphan(ctx context.Context, orphan object) error {
	// The cache may not show yet that an orphaning delete of this parent is what made the orphan.
	live := kube.NewObject(f.parent.GroupVersionKind(), f.parent.GetNamespace(), f.parent.GetName())
	if err := f.env.APIReader.Get(ctx, client.ObjectKeyFromObject(live), live); err != nil {
		return fmt.Errorf("reading the parent, to adopt %s: %w", kube.IDOf(orphan), err)
	} else if live.GetUID() != f.parent.GetUID() || isDeleting(live) {
		return notOurs(kube.IDOf(orphan))
	}
	patch := lockedPatch(orphan)
	orphan.SetOwnerReferences(append(orphan.GetOwnerReferences(), *metav1.NewControllerRef(f.parent, f.parent.GroupVersionKind())))
	// Under another name than ours, so that the first update still takes over the fields of whoever made it.
	if err := f.env.Client.Patch(ctx, orphan, patch, client.FieldOwner("interlock-adopter")); err != nil {
		return fmt.Errorf("adopting %s: %w", kube.IDOf(orphan), err)
	}
	orphan.SetManagedFields(nil)
	return nil
}

// lenient lets the API server drop a child's unknown fields, as it does for Metacontroller.
type lenient struct{ client.Client }

const leniently = client.FieldValidation(metav1.FieldValidationIgnore)

func (c lenient) Create(ctx context.Context, o client.Object, options ...client.CreateOption) error {
	return c.Client.Create(ctx, o, append(options, leniently)...)
}

func (c lenient) Patch(ctx context.Context, o client.Object, patch client.Patch, options ...client.PatchOption) error {
	return c.Client.Patch(ctx, o, patch, append(options, leniently)...)
}
