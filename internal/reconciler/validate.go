package reconciler

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/lifecycle"
)

const reasonUnsuitable = "UnsuitableKind"

// invalid says what is wrong with r's spec, or returns nil.
func (m *manager) invalid(ctx context.Context, r *v1alpha1.Reconciler) *condition.Problem {
	if problem := invalidKinds(&r.Spec); problem != nil {
		return problem
	}
	sync, finalize, customize := functionsOf(r, m.secrets)
	for _, f := range []*function{&sync, finalize, customize} {
		if f == nil {
			continue
		}
		if problem := f.check(ctx); problem != nil {
			return problem
		}
	}
	return nil
}

func invalidKinds(spec *v1alpha1.ReconcilerSpec) *condition.Problem {
	if slices.Contains(webhook.ExemptGroups, spec.Parent.Group) {
		return condition.Problemf(reasonUnsuitable, "%s is needed to repair Interlock, so it cannot be a parent; choose another kind", groupKind(spec.Parent.KindReference))
	}
	// No CRD has a group without a dot. Report that now, before the user grants rights for nothing.
	if spec.Mode != v1alpha1.ModeDecorator && !strings.Contains(spec.Parent.Group, ".") {
		return condition.Problemf(reasonUnsuitable, "the status of %s is another controller's; choose a kind that has a CRD of your own, and name its group, or set mode: Decorator", groupKind(spec.Parent.KindReference))
	}
	seen := map[schema.GroupKind]bool{}
	for _, child := range spec.Children {
		kind := groupKind(child.KindReference)
		if seen[kind] {
			return condition.Problemf("InvalidChildren", "spec.children names %s twice; remove one", kind)
		}
		seen[kind] = true
	}
	return nil
}

// unsuitable says why the objects of a kind cannot be parents, if so. It returns a NotFound error if the kind needs a CRD and has none.
func (m *manager) unsuitable(ctx context.Context, o role, parents v1alpha1.TargetResource) (*condition.Problem, error) {
	if o.decorator {
		return nil, nil
	}
	crd, err := m.config.Objects.Definition(ctx, schema.GroupResource{Group: parents.Group, Resource: parents.Name})
	if err != nil {
		return nil, err
	}
	for _, v := range crd.Spec.Versions {
		if problem := o.schemaProblem(v); v.Served && (o.parents.Version == "" || o.parents.Version == v.Name) && problem != "" {
			return condition.Problemf(reasonUnsuitable, "version %s of CRD %s %s", v.Name, crd.Name, problem), nil
		}
	}
	return nil, nil
}

// schemaProblem is statusSchemaProblem, for as much of a status as the role needs.
func (o role) schemaProblem(version apiextensionsv1.CustomResourceDefinitionVersion) string {
	if o.decorator {
		return ""
	} else if o.plain {
		version.Schema = nil
	}
	return statusSchemaProblem(version)
}

// keepsNoConditions reports whether the kind's CRD could not store Ready and Paused, as few that were written for Metacontroller can.
func (m *manager) keepsNoConditions(ctx context.Context, kind v1alpha1.KindReference) (bool, error) {
	resource, err := m.config.Objects.Resolve(ctx, groupKind(kind))
	if errors.Is(err, kube.ErrNoSuchKind) {
		return false, nil // the engine reports that
	} else if err != nil {
		return false, err
	}
	problem, err := m.unsuitable(ctx, role{parents: v1alpha1.ParentKind{KindReference: kind}}, v1alpha1.TargetResource{Group: kind.Group, Name: resource.Resource})
	return problem != nil, client.IgnoreNotFound(err)
}

// statusSchemaProblem says why a parent's status could not be stored in this version, and how to fix that. It is empty if it can.
func statusSchemaProblem(version apiextensionsv1.CustomResourceDefinitionVersion) string {
	if version.Subresources == nil || version.Subresources.Status == nil {
		return "has no status subresource, so each status would be a new generation to sync; add `subresources: {status: {}}`"
	}
	if version.Schema == nil {
		return ""
	}
	root := version.Schema.OpenAPIV3Schema
	for _, want := range []struct{ path, cure string }{
		{"status.observedGeneration", "`observedGeneration: {type: integer}` to the properties of status"},
		{"status.conditions", "`conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}` to the properties of status"},
		{"status.conditions.type", "`type: {type: string}` to the properties of a condition"},
		{"status.conditions.status", "`status: {type: string}` to the properties of a condition"},
	} {
		if !keeps(root, strings.Split(want.path, ".")) {
			return fmt.Sprintf("would drop %s; add %s", want.path, want.cure)
		}
	}
	if root == nil {
		return ""
	}
	return conditionSchemaProblem(root.Properties["status"].Properties["conditions"].Items)
}

// conditionSchemaProblem says why the schema of a condition would refuse Ready or Paused, and how to fix that.
func conditionSchemaProblem(items *apiextensionsv1.JSONSchemaPropsOrArray) string {
	if items == nil || items.Schema == nil {
		return ""
	}
	standard := []string{"type", "status", "reason", "message", "observedGeneration", "lastTransitionTime"}
	for _, name := range items.Schema.Required {
		if !slices.Contains(standard, name) && items.Schema.Properties[name].Default == nil {
			return fmt.Sprintf("requires %s in each condition, and Ready and Paused have none; remove it from `required`, or give it a default", name)
		}
	}
	allowed := items.Schema.Properties["type"].Enum
	for _, name := range []string{v1alpha1.ConditionReady, lifecycle.ConditionPaused} {
		if len(allowed) > 0 && !slices.ContainsFunc(allowed, func(v apiextensionsv1.JSON) bool { return string(v.Raw) == strconv.Quote(name) }) {
			return fmt.Sprintf("allows no condition of type %s; add it to the enum of status.conditions.type", name)
		}
	}
	if len(items.Schema.Properties["reason"].Enum) > 0 {
		return "allows only some reasons in a condition, and Ready and Paused have their own; remove the enum of status.conditions.reason"
	}
	return ""
}

// keeps reports whether a field survives pruning. It looks through lists.
func keeps(s *apiextensionsv1.JSONSchemaProps, path []string) bool {
	if s == nil || len(path) == 0 {
		return true
	}
	if s.Items != nil {
		return keeps(s.Items.Schema, path) || ptr.Deref(s.XPreserveUnknownFields, false)
	}
	if inner, named := s.Properties[path[0]]; named {
		return keeps(&inner, path[1:])
	}
	return ptr.Deref(s.XPreserveUnknownFields, false)
}
