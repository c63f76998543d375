package engine

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

// A resource is how the API server serves a kind at present.
// A controller is restarted when one of its resources is no longer equal to what it was.
type resource struct {
	gvk        schema.GroupVersionKind
	plural     string
	namespaced bool
	definition types.UID // of the CustomResourceDefinition, if there is one
}

func mapperFor(resources ...resource) meta.RESTMapper {
	var versions []schema.GroupVersion
	for _, r := range resources {
		if gv := r.gvk.GroupVersion(); !slices.Contains(versions, gv) {
			versions = append(versions, gv)
		}
	}
	mapper := meta.NewDefaultRESTMapper(versions)
	for _, r := range resources {
		scope := meta.RESTScopeRoot
		if r.namespaced {
			scope = meta.RESTScopeNamespace
		}
		gv := r.gvk.GroupVersion()
		mapper.AddSpecific(r.gvk, gv.WithResource(r.plural), gv.WithResource(strings.ToLower(r.gvk.Kind)), scope)
	}
	return mapper
}

func kindMissing(gk schema.GroupKind) error {
	return stateErrorf(KindMissing, "the cluster has no kind %s: install its CustomResourceDefinition, or correct the group and kind", gk)
}

func versionMissing(kind Kind, served []string) error {
	if len(served) == 0 {
		return stateErrorf(KindMissing, "no version of %s is served: set served to true for one in its CustomResourceDefinition", kind.groupKind())
	}
	return stateErrorf(KindMissing, "version %s of %s is not served: use %s", kind.Version, kind.groupKind(), strings.Join(served, " or "))
}
