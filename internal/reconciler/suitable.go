package reconciler

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
)

// invalid says what is wrong with r itself.
func (m *manager) invalid(ctx context.Context, r *v1alpha1.Reconciler) *condition.Problem {
	if problem := invalidKinds(&r.Spec); problem != nil {
		return problem
	}
	sync, finalize := functionsOf(r, m.secrets)
	if problem := sync.check(ctx); problem != nil || finalize == nil {
		return problem
	}
	return finalize.check(ctx)
}

func invalidKinds(spec *v1alpha1.ReconcilerSpec) *condition.Problem {
	// No CRD has a group without a dot. Saying so now spares the user granting rights in vain.
	if slices.Contains(admission.ExemptGroups, spec.Parent.Group) || !strings.Contains(spec.Parent.Group, ".") {
		return condition.Problemf("UnsuitableKind", "the status of %s is another controller's; choose a kind that has a CRD of your own, and name its group", groupKind(spec.Parent))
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

// unsuitable says why the objects of a kind cannot be parents, if so. version may be empty.
// It returns a NotFound error if the kind has no CRD.
func (m *manager) unsuitable(ctx context.Context, parents v1alpha1.TargetResource, version string) (*condition.Problem, error) {
	crd, err := m.objects.Definition(ctx, schema.GroupResource{Group: parents.Group, Resource: parents.Name})
	if err != nil {
		return nil, err
	}
	for _, v := range crd.Spec.Versions {
		if lacks := lack(v); v.Served && (version == "" || version == v.Name) && lacks != "" {
			return condition.Problemf("UnsuitableKind", "version %s of CRD %s %s", v.Name, crd.Name, lacks), nil
		}
	}
	return nil, nil
}

// lack says what keeps the status of a parent from being stored, and how to mend that.
func lack(version apiextensionsv1.CustomResourceDefinitionVersion) string {
	if version.Subresources == nil || version.Subresources.Status == nil {
		return "has no status subresource, so each status would be a new generation to sync; add `subresources: {status: {}}`"
	}
	if version.Schema == nil {
		return ""
	}
	paths := [][]string{{"status", "observedGeneration"}}
	for _, name := range []string{"type", "status", "reason", "message", "observedGeneration", "lastTransitionTime"} {
		paths = append(paths, []string{"status", "conditions", name})
	}
	for _, path := range paths {
		if !keeps(version.Schema.OpenAPIV3Schema, path) {
			return fmt.Sprintf("would drop %s; add observedGeneration and standard conditions to the schema of status, or `x-kubernetes-preserve-unknown-fields: true`", strings.Join(path, "."))
		}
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
