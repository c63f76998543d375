package release

import (
	_ "embed"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"

	"interlock.dev/interlock/internal/kube"
)

//go:embed defaults.yaml
var defaultsYAML []byte

var defaults = sync.OnceValue(func() (byName map[string]any) {
	utilruntime.Must(utilyaml.Unmarshal(defaultsYAML, &byName))
	return byName
})

// isDefault reports whether the API server gives a field of a built-in kind this value, where a manifest has none.
// A client-side write owns those values as if it had set them, and no API publishes them.
func (c comparison) isDefault(f field, siblings map[string]any) bool {
	values, _ := defaults()[f.name].([]any)
	anywhere, _ := defaults()["*."+f.last].([]any)
	return slices.ContainsFunc(slices.Concat(values, anywhere, c.derivedDefaults(f, siblings)), func(value any) bool { return reflect.DeepEqual(value, f.next) })
}

// derivedDefaults are those that come from another field.
func (c comparison) derivedDefaults(f field, siblings map[string]any) []any {
	kind, _ := siblings["kind"].(string)
	switch f.name {
	case "ports.targetPort":
		return []any{siblings["port"]}
	case "spec.serviceAccount":
		return []any{siblings["serviceAccountName"]}
	case "spec.serviceAccountName":
		return []any{siblings["serviceAccount"]}
	case "names.singular":
		return []any{strings.ToLower(kind)}
	case "names.listKind":
		return []any{kind + "List"}
	case "labels.kubernetes.io/metadata.name":
		return []any{c.manifest.GetName()}
	case "spec.policyTypes":
		if !isEmpty(siblings["egress"]) {
			return []any{[]any{"Ingress", "Egress"}}
		}
		return []any{[]any{"Ingress"}}
	}
	return nil
}

// addCopiedDefaults fills the maps of a manifest whose entries the API server copies from another map.
func addCopiedDefaults(manifest *unstructured.Unstructured) {
	fill := func(object map[string]any, to, from string) {
		filled := maps.Clone(asMap(object[from]))
		if filled != nil {
			maps.Copy(filled, asMap(object[to]))
			object[to] = filled
		}
	}
	spec := asMap(manifest.Object["spec"])
	items := func(name string) []any { list, _ := spec[name].([]any); return list }
	switch manifest.GroupVersionKind().GroupKind() {
	case kube.PodKind:
		for _, container := range slices.Concat(items("containers"), items("initContainers")) {
			fill(asMap(asMap(container)["resources"]), "requests", "limits")
		}
	case schema.GroupKind{Kind: "LimitRange"}:
		for _, limit := range items("limits") {
			if limit := asMap(limit); limit["type"] == "Container" {
				fill(limit, "default", "max")
				fill(limit, "defaultRequest", "default")
				fill(limit, "defaultRequest", "min")
			}
		}
	case schema.GroupKind{Group: "batch", Kind: "Job"}:
		// Helm's own label keeps this from happening to all but its hooks.
		if labels, _, _ := unstructured.NestedStringMap(spec, "template", "metadata", "labels"); len(manifest.GetLabels()) == 0 && manifest.GetAnnotations()[HookAnnotation] != "" {
			manifest.SetLabels(labels)
		}
	}
}
