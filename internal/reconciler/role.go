package reconciler

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

const (
	// holderAnnotation names, on a parent, the Reconciler with a selector that has it.
	holderAnnotation = "interlock.dev/reconciler"
	// decoratorAnnotation names, on a child, the decorator that made it.
	decoratorAnnotation = "interlock.dev/decorator"
	// decoratorPrefix and a decorator's name are its finalizer, and the annotation that lists its conditions.
	decoratorPrefix = "decorator.interlock.dev/"
)

// role is which parents and children are a Reconciler's. The zero value is the only controller of a kind.
type role struct {
	name      string
	decorator bool
	parents   v1alpha1.ParentKind
	// plain is set if parents get no Ready, no Paused and no Profile: their status is another controller's, or has no room.
	plain bool
	// anyNamespace lets a namespaced parent have related objects outside its namespace.
	anyNamespace bool
	predecessor  *predecessor
}

// roleOf fails for a spec that is invalid.
func roleOf(r *v1alpha1.Reconciler) (role, error) {
	o := role{name: r.Name, decorator: decorates(r), plain: decorates(r), parents: r.Spec.Parent, anyNamespace: r.Spec.RelatedScope == v1alpha1.RelatedInCluster}
	if from := r.Spec.Metacontroller; from != nil {
		var controller metav1.PartialObjectMetadata
		if err := json.Unmarshal(from.Controller.Raw, &controller); err != nil || controller.Name == "" {
			return o, errors.New("spec.metacontroller.controller needs metadata.name; make it with `interlock convert`")
		}
		o.predecessor = &predecessor{controller.Name, from.GenerateSelector}
	}
	if _, err := metav1.LabelSelectorAsSelector(o.parents.LabelSelector); err != nil {
		return o, fmt.Errorf("spec.parent.labelSelector: %w", err)
	}
	for i, e := range annotationRequirements(o.parents.AnnotationSelector) {
		withValues := e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpNotIn
		if !withValues && e.Operator != metav1.LabelSelectorOpExists && e.Operator != metav1.LabelSelectorOpDoesNotExist || withValues != (len(e.Values) > 0) {
			return o, fmt.Errorf("spec.parent.annotationSelector.matchExpressions[%d] needs In or NotIn with values, or Exists or DoesNotExist with none", i)
		} else if problems := validation.IsQualifiedName(strings.ToLower(e.Key)); len(problems) > 0 {
			return o, fmt.Errorf("spec.parent.annotationSelector: key %q: %s", e.Key, problems[0])
		}
	}
	return o, nil
}

func decorates(r *v1alpha1.Reconciler) bool { return r.Spec.Mode == v1alpha1.ModeDecorator }

func hasSelector(parents v1alpha1.ParentKind) bool {
	return parents.LabelSelector != nil || parents.AnnotationSelector != nil
}

func annotationRequirements(selector *v1alpha1.AnnotationSelector) []metav1.LabelSelectorRequirement {
	if selector == nil {
		return nil
	}
	all := slices.Clone(selector.MatchExpressions)
	for key, value := range selector.MatchAnnotations {
		all = append(all, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	return all
}

// selects does not use package labels for annotations, since that refuses values which no label could have.
func (o role) selects(parent object) bool {
	if o.parents.LabelSelector != nil {
		if selector, err := metav1.LabelSelectorAsSelector(o.parents.LabelSelector); err != nil || !selector.Matches(labels.Set(parent.GetLabels())) {
			return false
		}
	}
	return !slices.ContainsFunc(annotationRequirements(o.parents.AnnotationSelector), func(e metav1.LabelSelectorRequirement) bool {
		value, present := parent.GetAnnotations()[e.Key]
		found := present && (len(e.Values) == 0 || slices.Contains(e.Values, value))
		return found != (e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpExists)
	})
}

// shares reports whether other Reconcilers may have other objects of the kind.
func (o role) shares() bool { return !o.decorator && hasSelector(o.parents) }

func (o role) finalizer() string {
	if o.decorator {
		return decoratorPrefix + o.name
	}
	return finalizer
}

// owesFinalize reports whether parent has our finalizer, or that of the controller which we succeed.
func (o role) owesFinalize(parent object) bool {
	return controllerutil.ContainsFinalizer(parent, o.finalizer()) || o.hasOldFinalizer(parent)
}

// letGo removes what makes parent ours.
func (o role) letGo(parent object) {
	controllerutil.RemoveFinalizer(parent, o.finalizer())
	o.dropOldFinalizer(parent)
	if !o.decorator {
		unannotate(parent, holderAnnotation)
	}
}

func unannotate(o object, key string) {
	if annotations := o.GetAnnotations(); annotations[key] != "" {
		delete(annotations, key)
		o.SetAnnotations(annotations)
	}
}

// owns reports whether child is parent's, and ours rather than that of another controller of the same parent.
func (o role) owns(parent, child object) bool {
	maker := child.GetAnnotations()[decoratorAnnotation]
	if !metav1.IsControlledBy(child, parent) {
		return false
	} else if old := child.GetAnnotations()[oldDecoratorAnnotation]; maker == "" && old != "" && o.predecessor != nil {
		return o.decorator && old == o.predecessor.name
	}
	return o.decorator && maker == o.name || !o.decorator && maker == ""
}

// mark gives a wanted child what owns, and a server, look for.
func (o role) mark(parent, child object) {
	unannotate(child, holderAnnotation) // if it was copied from the parent, the child's own Reconciler would undo it for ever
	if o.decorator {
		kube.Annotate(child, decoratorAnnotation, o.name)
	} else {
		unannotate(child, decoratorAnnotation)
	}
	if o.predecessor != nil {
		o.markAsBefore(parent, child)
	}
}

// holderOf returns the name of the Reconciler that has parent or is to get it, among those of its kind, oldest first.
// One keeps a parent until it has let it go. A parent that none has goes to the oldest that selects it.
func holderOf(parent object, all []role) string {
	for _, has := range []func(role) bool{
		func(o role) bool { return o.name == parent.GetAnnotations()[holderAnnotation] },
		func(o role) bool { return o.hasOldFinalizer(parent) },
		func(o role) bool { return o.shares() && o.selects(parent) },
	} {
		if i := slices.IndexFunc(all, has); i >= 0 {
			return all[i].name
		}
	}
	return ""
}
