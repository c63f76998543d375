package reconciler

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	structural "k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/pruning"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/internal/kube"
)

var crdKind = apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition")

// clusterKinds are the built-in kinds without a namespace that a parent might own. No library has the scopes.
var clusterKinds = strings.Fields(`Namespace Node PersistentVolume CustomResourceDefinition.apiextensions.k8s.io APIService.apiregistration.k8s.io
	ClusterRole.rbac.authorization.k8s.io ClusterRoleBinding.rbac.authorization.k8s.io PriorityClass.scheduling.k8s.io RuntimeClass.node.k8s.io
	IngressClass.networking.k8s.io StorageClass.storage.k8s.io CSIDriver.storage.k8s.io VolumeAttributesClass.storage.k8s.io DeviceClass.resource.k8s.io
	CertificateSigningRequest.certificates.k8s.io FlowSchema.flowcontrol.apiserver.k8s.io PriorityLevelConfiguration.flowcontrol.apiserver.k8s.io
	ValidatingWebhookConfiguration.admissionregistration.k8s.io MutatingWebhookConfiguration.admissionregistration.k8s.io
	ValidatingAdmissionPolicy.admissionregistration.k8s.io ValidatingAdmissionPolicyBinding.admissionregistration.k8s.io
	MutatingAdmissionPolicy.admissionregistration.k8s.io MutatingAdmissionPolicyBinding.admissionregistration.k8s.io`)

// definitions are CRDs from files. They replace the API server's discovery, defaulting and validation.
type definitions map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinition

func readDefinitions(objects []object) (definitions, error) {
	d := definitions{}
	for _, o := range objects {
		if o.GroupVersionKind() != crdKind {
			continue
		}
		crd := &apiextensionsv1.CustomResourceDefinition{}
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, crd); err != nil {
			return nil, fmt.Errorf("CRD %s is malformed: %w", o.GetName(), err)
		}
		d[schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind}] = crd
	}
	return d, nil
}

func (d definitions) clusterScoped(kind schema.GroupKind) bool {
	return d[kind] != nil && d[kind].Spec.Scope == apiextensionsv1.ClusterScoped || slices.Contains(clusterKinds, kind.String())
}

// catalog has the kinds that are defined or built in, and then those of objects.
func (d definitions) catalog(objects []object) (c catalog) {
	add := func(kind schema.GroupVersionKind, plural string) {
		guess, _ := meta.UnsafeGuessKindToResource(kind)
		c = append(c, kube.Resource{
			GroupVersionResource: kind.GroupVersion().WithResource(cmp.Or(plural, guess.Resource)),
			Kind:                 kind.Kind, Namespaced: !d.clusterScoped(kind.GroupKind()), Versions: []string{kind.Version},
		})
	}
	for kind, crd := range d {
		for _, v := range crd.Spec.Versions {
			if v.Served {
				add(kind.WithVersion(v.Name), crd.Spec.Names.Plural)
			}
		}
	}
	for kind, goType := range scheme.Scheme.AllKnownTypes() {
		if _, hasMetadata := goType.FieldByName("ObjectMeta"); hasMetadata {
			add(kind, "")
		}
	}
	add(crdKind, "")
	add(schema.GroupVersionKind{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}, "")
	for _, o := range objects {
		add(o.GroupVersionKind(), "")
	}
	return c
}

// preferred is empty for a kind that is neither defined nor built in.
func (d definitions) preferred(kind schema.GroupKind) string {
	versions := []string{""}
	for _, v := range scheme.Scheme.VersionsForGroupKind(kind) {
		versions = append(versions, v.Version)
	}
	if crd := d[kind]; crd != nil {
		for _, v := range crd.Spec.Versions {
			if v.Served {
				versions = append(versions, v.Name)
			}
		}
	}
	return slices.MaxFunc(versions, version.CompareKubeAwareVersionStrings)
}

func (d definitions) version(kind schema.GroupVersionKind) *apiextensionsv1.CustomResourceDefinitionVersion {
	if crd := d[kind.GroupKind()]; crd != nil {
		for i, v := range crd.Spec.Versions {
			if v.Name == kind.Version && v.Served {
				return &crd.Spec.Versions[i]
			}
		}
	}
	return nil
}

// schemaOf returns nil for a kind that is not defined.
func (d definitions) schemaOf(o object) (*structural.Structural, error) {
	crd, v := d[o.GroupVersionKind().GroupKind()], d.version(o.GroupVersionKind())
	if crd == nil {
		return nil, nil
	} else if v == nil || v.Schema == nil || v.Schema.OpenAPIV3Schema == nil {
		return nil, fmt.Errorf("CRD %s serves no schema for %s; check the apiVersion", crd.Name, o.GetAPIVersion())
	}
	var props apiextensions.JSONSchemaProps
	err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, &props, nil)
	s, notStructural := structural.NewStructural(&props)
	if err = errors.Join(err, notStructural); err != nil {
		return nil, fmt.Errorf("the schema of CRD %s is malformed: %w", crd.Name, err)
	}
	return s, nil
}

// prune removes the fields that o's schema lacks, and names them.
func (d definitions) prune(o object) ([]string, error) {
	s, err := d.schemaOf(o)
	if s == nil {
		return nil, err
	}
	return pruning.PruneWithOptions(o.Object, s, true, structural.UnknownFieldPathOptions{TrackUnknownFieldPaths: true}), nil
}

// admit gives o its defaults, and refuses what `kubectl apply` would.
func (d definitions) admit(ctx context.Context, o object) error {
	metadata, _ := o.Object["metadata"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(metadata, &metav1.ObjectMeta{}, true); err != nil {
		return fmt.Errorf("its metadata is malformed: %w", err)
	} else if o.GetName() == "" {
		return errors.New("it needs metadata.name")
	}
	s, err := d.schemaOf(o)
	if s == nil {
		return err
	}
	if unknown, _ := d.prune(o); len(unknown) > 0 {
		return fmt.Errorf("unknown field %s; check its spelling and indentation", strings.Join(unknown, ", "))
	}
	defaulting.PruneNonNullableNullsWithoutDefaults(o.Object, s)
	defaulting.Default(o.Object, s)
	errs := validation.ValidateCustomResource(nil, o.Object, validation.NewSchemaValidatorFromOpenAPI(s.ToKubeOpenAPI()))
	if len(errs) == 0 { // CEL rules assume that the types are valid
		errs, _ = cel.NewValidator(s, true, celconfig.PerCallLimit).Validate(ctx, nil, s, o.Object, nil, celconfig.RuntimeCELCostBudget)
	}
	return errs.ToAggregate()
}
