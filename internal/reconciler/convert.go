package reconciler

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes/scheme"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

const (
	metacontrollerGroup = "metacontroller.k8s.io"
	compositeKind       = "CompositeController"
	decoratorKind       = "DecoratorController"
)

// Conversion is what Metacontroller's controllers become.
type Conversion struct {
	Reconcilers []object
	// Warnings say what works in another way, or needs a step by hand.
	Warnings []string
}

// Discovery returns the kinds that a cluster serves.
type Discovery func(context.Context) ([]kube.Resource, error)

// Convert turns the CompositeControllers and DecoratorControllers among objects into Reconcilers, or refuses them all.
// objects may have CRDs, and must have that of the kind Reconciler. discover is called only for a kind that is neither there nor built in.
func Convert(ctx context.Context, objects []object, discover Discovery) (Conversion, error) {
	crds, err := readDefinitions(objects)
	if err != nil {
		return Conversion{}, err
	}
	c := &converter{crds: crds, kinds: crds.catalog(nil), discover: discover, made: map[string]string{}}
	var errs []error
	for _, o := range objects {
		kind := o.GroupVersionKind()
		named := strings.EqualFold(kind.Kind, compositeKind) || strings.EqualFold(kind.Kind, decoratorKind)
		if !named && (kind.Group != metacontrollerGroup || kind.Kind == "ControllerRevision") {
			continue
		}
		c.source = strings.TrimSpace(kind.Kind + " " + o.GetName())
		if err := c.convert(ctx, o); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", c.source, err))
		}
	}
	if len(errs) == 0 && len(c.Reconcilers) == 0 {
		return Conversion{}, errors.New("the files have no CompositeController or DecoratorController; add one with --filename")
	}
	return c.Conversion, errors.Join(errs...)
}

type converter struct {
	Conversion
	crds     definitions
	kinds    catalog
	discover Discovery
	// undiscovered is why the cluster could not be asked.
	undiscovered error
	// source names the controller that is being converted, and made has that of each Reconciler.
	source string
	made   map[string]string
}

func (c *converter) warnf(format string, args ...any) {
	if warning := c.source + ": " + fmt.Sprintf(format, args...); !slices.Contains(c.Warnings, warning) {
		c.Warnings = append(c.Warnings, warning)
	}
}

func decodeSpec[T any](o object) (T, error) {
	var whole struct {
		metav1.TypeMeta
		Metadata metav1.ObjectMeta `json:"metadata"`
		Spec     T                 `json:"spec"`
		Status   struct{}          `json:"status"`
	}
	content, _ := json.Marshal(o.Object) // it came from JSON
	unknown, err := kjson.UnmarshalStrict(content, &whole)
	if mistyped, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		path := slices.DeleteFunc(strings.Split(mistyped.Field, "."), func(step string) bool { return strings.HasPrefix(step, "source") }) // our embedded types
		err = fmt.Errorf("%s cannot be a %s; check its quotes and indentation", strings.Join(path, "."), mistyped.Value)
	} else if err == nil && len(unknown) > 0 {
		err = fmt.Errorf("%w; check its spelling and indentation, or remove it", unknown[0])
	}
	return whole.Spec, err
}

func (c *converter) convert(ctx context.Context, o object) error {
	switch version := metacontrollerGroup + "/v1alpha1"; {
	case o.GetAPIVersion() != version:
		return fmt.Errorf("its apiVersion is %s; only %s can be converted", o.GetAPIVersion(), version)
	case o.GetName() == "":
		return errors.New("it needs metadata.name")
	case len(validation.IsDNS1123Subdomain(o.GetName())) > 0:
		return fmt.Errorf("the name %q is not valid; use only lower-case letters, digits, hyphens and dots", o.GetName())
	case o.GetKind() == compositeKind:
		source, err := decodeSpec[compositeSpec](o)
		if err != nil {
			return err
		}
		spec, err := c.specOf(ctx, o, source.sourceSpec, source.ChildResources, "spec.childResources")
		if err != nil {
			return err
		}
		spec.Metacontroller.GenerateSelector = source.GenerateSelector
		if spec.Parent, err = c.parentOf(ctx, decoratedResource{sourceParent: source.ParentResource.sourceParent}); err != nil {
			return fmt.Errorf("spec.parentResource: %w", err)
		} else if scheme.Scheme.IsGroupRegistered(spec.Parent.Group) {
			return fmt.Errorf("spec.parentResource: the status of %s is Kubernetes' own; make this a DecoratorController", spec.Parent.Kind)
		}
		if version := c.crds.version(groupKind(spec.Parent.KindReference).WithVersion(spec.Parent.Version)); version != nil {
			if problem := (role{plain: true}).schemaProblem(*version); problem != "" {
				return fmt.Errorf("the CRD of %s %s", spec.Parent.Kind, problem)
			} else if problem := statusSchemaProblem(*version); problem != "" {
				c.warnf("its parents get no Ready condition, since the CRD of %s %s", spec.Parent.Kind, problem)
			}
		}
		return c.add(ctx, o, o.GetName(), spec)
	case o.GetKind() == decoratorKind:
		return c.convertDecorator(ctx, o)
	}
	return fmt.Errorf("its kind must be %s or %s; check the spelling", compositeKind, decoratorKind)
}

// convertDecorator makes one Reconciler for each kind that o decorates.
func (c *converter) convertDecorator(ctx context.Context, o object) error {
	source, err := decodeSpec[decoratorSpec](o)
	if err != nil {
		return err
	} else if len(source.Resources) == 0 {
		return errors.New("spec.resources is empty; name the kind to decorate")
	}
	spec, err := c.specOf(ctx, o, source.sourceSpec, source.Attachments, "spec.attachments")
	if err != nil {
		return err
	}
	spec.Mode = v1alpha1.ModeDecorator
	for i, resource := range source.Resources {
		if spec.Parent, err = c.parentOf(ctx, resource); err != nil {
			return fmt.Errorf("spec.resources[%d]: %w", i, err)
		}
		name := o.GetName()
		if len(source.Resources) > 1 {
			name += "-" + resource.Resource
		}
		if c.made[name] == c.source && i > 0 {
			return fmt.Errorf("spec.resources names %s twice; give each a DecoratorController of its own", resource.Resource)
		} else if err := c.add(ctx, o, name, spec); err != nil {
			return err
		}
	}
	return nil
}

// specOf converts all but the parent.
func (c *converter) specOf(ctx context.Context, o object, source sourceSpec, children []sourceChild, childrenPath string) (spec v1alpha1.ReconcilerSpec, err error) {
	controller := &unstructured.Unstructured{Object: map[string]any{"apiVersion": o.GetAPIVersion(), "kind": o.GetKind(), "spec": o.Object["spec"]}}
	controller.SetName(o.GetName())
	controller.SetLabels(o.GetLabels())
	annotations := o.GetAnnotations()
	if delete(annotations, corev1.LastAppliedConfigAnnotation); len(annotations) > 0 {
		controller.SetAnnotations(annotations)
	}
	raw, _ := json.Marshal(controller.Object) // it came from JSON
	spec.Metacontroller = &v1alpha1.Metacontroller{Controller: runtime.RawExtension{Raw: raw}}

	if period := time.Duration(source.ResyncPeriodSeconds) * time.Second; period > maxResync {
		return spec, fmt.Errorf("spec.resyncPeriodSeconds is %d; lower it to at most %.0f", source.ResyncPeriodSeconds, maxResync.Seconds())
	} else if period > 0 {
		spec.ResyncPeriod = &metav1.Duration{Duration: period}
	}
	for i, child := range children {
		kind := v1alpha1.ChildKind{Update: cmp.Or(child.UpdateStrategy.Method, v1alpha1.UpdateOnDelete)}
		if kind.KindReference, err = c.kindOf(ctx, child.sourceResource); err != nil {
			return spec, fmt.Errorf("%s[%d]: %w", childrenPath, i, err)
		} else if !slices.Contains(strings.Fields("OnDelete Recreate InPlace RollingRecreate RollingInPlace"), string(kind.Update)) {
			return spec, fmt.Errorf("%s[%d].updateStrategy.method is %q; use OnDelete, Recreate, InPlace, RollingRecreate or RollingInPlace", childrenPath, i, kind.Update)
		}
		if (childKind{update: kind.Update}).rolls() {
			kind.StatusChecks = &child.UpdateStrategy.StatusChecks // even if empty, since none would mean waiting for Ready
			c.warnf("no revisions are kept, so a %s that is deleted during a rollout comes back as the newest spec has it", kind.Kind)
		}
		spec.Children = append(spec.Children, kind)
	}
	return spec, c.convertHooks(source, &spec)
}

func (c *converter) parentOf(ctx context.Context, source decoratedResource) (parent v1alpha1.ParentKind, err error) {
	parent.IgnoreStatusChanges = source.IgnoreStatusChanges
	if s := source.LabelSelector; s != nil && len(s.MatchLabels)+len(s.MatchExpressions) > 0 {
		parent.LabelSelector = s
	}
	if len(annotationRequirements(source.AnnotationSelector)) > 0 {
		parent.AnnotationSelector = source.AnnotationSelector
	}
	parent.KindReference, err = c.kindOf(ctx, source.sourceResource)
	return parent, err
}

func (c *converter) kindOf(ctx context.Context, source sourceResource) (v1alpha1.KindReference, error) {
	if source.APIVersion == "" || source.Resource == "" {
		return v1alpha1.KindReference{}, errors.New("it needs apiVersion and resource")
	}
	found, err := c.kinds.find(source.APIVersion, source.Resource, "")
	if _, unknown := errors.AsType[unknownKindError](err); unknown && c.discover != nil {
		var served catalog
		served, c.undiscovered = c.discover(ctx)
		c.kinds, c.discover = append(c.kinds, served...), nil
		return c.kindOf(ctx, source)
	} else if unknown && c.undiscovered != nil {
		err = fmt.Errorf("%w to the files (the cluster could not be asked: %s)", err, c.undiscovered.Error())
	}
	return v1alpha1.KindReference{Group: found.Group, Version: found.Version, Kind: found.Kind}, err
}

// add validates a Reconciler as the API server and the operator would.
func (c *converter) add(ctx context.Context, from object, name string, spec v1alpha1.ReconcilerSpec) error {
	if other, taken := c.made[name]; taken {
		return fmt.Errorf("%s also becomes Reconciler %s; convert them apart, and rename one of the Reconcilers", other, name)
	} else if len(name) > 63 {
		return fmt.Errorf("the name %s has more than 63 characters; shorten it, and then put the old one back in spec.metacontroller.controller", name)
	}
	r := &v1alpha1.Reconciler{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: maps.Clone(from.GetLabels())}, Spec: spec}
	r.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("Reconciler"))
	if problem := invalidKinds(&spec); problem != nil {
		return errors.New(problem.Message)
	} else if _, err := roleOf(r); err != nil {
		return err
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(r)
	if err != nil {
		return err
	}
	converted := &unstructured.Unstructured{Object: fields}
	if err := c.crds.admit(ctx, converted.DeepCopy()); err != nil {
		return fmt.Errorf("its Reconciler would be refused: %w", err)
	}
	c.Reconcilers, c.made[name] = append(c.Reconcilers, converted), c.source
	return nil
}
