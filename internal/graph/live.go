package graph

import (
	"context"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Live is a Source that asks the API server.
type Live struct {
	Objects  *kube.Client
	Profiles *profile.Set
	// ForVerdicts lists every kind whole, and leaves out Secrets.
	ForVerdicts bool
	// ForReferences also lists whole the kinds whose Profiles have references.
	ForReferences bool
	// KeepManagers, if set, chooses the objects that keep their managedFields, which are most of the rest's metadata.
	KeepManagers func(*unstructured.Unstructured) bool
}

// Resources implements Source.
func (l Live) Resources(ctx context.Context) ([]kube.Resource, []Gap, error) {
	all, failed, err := l.Objects.All(ctx)
	var gaps []Gap
	for _, group := range slices.Sorted(maps.Keys(failed)) {
		gaps = append(gaps, Gap{"API group " + group, failed[group]})
	}
	return slices.DeleteFunc(Ownable(all), func(r kube.Resource) bool { return l.ForVerdicts && r.GroupKind() == kube.SecretKind }), gaps, err
}

// bulky kinds are too large to list whole only because a Profile reads their content.
var bulky = []schema.GroupKind{{Kind: "ConfigMap"}, kube.SecretKind}

// List implements Source.
func (l Live) List(ctx context.Context, r kube.Resource, namespace string) ([]*unstructured.Unstructured, error) {
	list := l.Objects.ListMetadata
	if l.ListsWhole(ctx, r) {
		list = l.Objects.List
	}
	var found []*unstructured.Unstructured
	for object, err := range list(ctx, r, namespace, metav1.ListOptions{}) {
		if err != nil {
			return nil, err
		}
		if l.KeepManagers == nil || !l.KeepManagers(object) {
			object.SetManagedFields(nil)
		}
		found = append(found, object)
	}
	return found, nil
}

// ListsWhole reports whether List returns more of r's objects than their metadata.
func (l Live) ListsWhole(ctx context.Context, r kube.Resource) bool {
	kind := r.GroupVersion().WithKind(r.Kind)
	return l.ForVerdicts || l.ForReferences && l.refers(ctx, kind) || !slices.Contains(bulky, kind.GroupKind()) && l.Profiles.NeedsWhole(ctx, l.Objects, kind)
}

func (l Live) refers(ctx context.Context, kind schema.GroupVersionKind) bool {
	p, _ := l.Profiles.Lookup(ctx, l.Objects, profile.References, kube.NewObject(kind, "", "")) // reported where it is used
	return p != nil
}
