package release

import (
	"encoding/base64"
	"maps"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilruntime "k8s.io/apimachinery/pkg/util/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/internal/kube"
)

var builtInTypes = sync.OnceValue(func() *runtime.Scheme {
	scheme := runtime.NewScheme()
	utilruntime.Must(clientgoscheme.AddToScheme(scheme))
	utilruntime.Must(apiextensionsv1.AddToScheme(scheme))
	return scheme
})

// IsCustom reports whether object's kind comes from a CRD, whose schema a comparison then needs.
func IsCustom(object *unstructured.Unstructured) bool { return !isBuiltIn(object) }

func isBuiltIn(object *unstructured.Unstructured) bool {
	return builtInTypes().Recognizes(object.GroupVersionKind())
}

// asStored returns a manifest as the API server spells it: `cpu: 0.5` becomes 500m, and `hostNetwork: false` goes.
func asStored(manifest *unstructured.Unstructured, schema *apiextensionsv1.JSONSchemaProps) *unstructured.Unstructured {
	stored := manifest.DeepCopy()
	if schema != nil {
		conform(stored.Object, schema, true)
	}
	if plain := asMap(stored.Object["stringData"]); kube.IsSecret(stored) {
		data := map[string]any{}
		maps.Copy(data, asMap(stored.Object["data"]))
		for key, value := range plain {
			text, _ := value.(string)
			data[key] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		stored.Object["data"] = data
		delete(stored.Object, "stringData")
	}
	// What does not fit its type stays as it is, and the API server will refuse it.
	typed, err := builtInTypes().New(stored.GroupVersionKind())
	if err != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, typed) != nil {
		return stored
	}
	if spelled, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed); err == nil {
		keepOnly(spelled, stored.Object)
		stored.Object = spelled
	}
	addCopiedDefaults(stored)
	return stored
}

// chosenByServer are fields that charts often give as null, for the API server to fill. A server-side apply then owns what it chose.
var chosenByServer = []string{"nodePort", "healthCheckNodePort", "clusterIP", "clusterIPs", "ipFamilies", "ipFamilyPolicy", "storageClassName", "ingressClassName"}

// anyValue stands for their value.
const anyValue = "\x00any"

// keepOnly removes from value the zero values that its Go type has added to given.
func keepOnly(value, given any) {
	switch value := value.(type) {
	case map[string]any:
		for name, inner := range value {
			// In a map of strings, such as labels, null is stored as empty text.
			if was, had := asMap(given)[name]; was == nil && (!had || inner != "") {
				delete(value, name)
			}
			keepOnly(inner, asMap(given)[name])
		}
		for _, name := range chosenByServer {
			if _, had := asMap(given)[name]; had && value[name] == nil {
				value[name] = anyValue
			}
		}
	case []any:
		items, _ := given.([]any)
		for i := range min(len(value), len(items)) {
			keepOnly(value[i], items[i])
		}
	}
}

// conform does to value what the API server does by a CRD's schema: it drops unknown fields and nulls, and adds defaults.
func conform(value any, schema *apiextensionsv1.JSONSchemaProps, isObject bool) {
	if items, ok := value.([]any); ok && schema.Items != nil && schema.Items.Schema != nil {
		for _, item := range items {
			conform(item, schema.Items.Schema, false)
		}
	}
	fields := asMap(value)
	if fields == nil {
		return
	}
	for name, property := range schema.Properties {
		var fallback any
		if fields[name] == nil && property.Default != nil && utiljson.Unmarshal(property.Default.Raw, &fallback) == nil {
			fields[name] = fallback
		}
	}
	for name, inner := range fields {
		switch property, known := schema.Properties[name]; {
		case (isObject || schema.XEmbeddedResource) && (name == "apiVersion" || name == "kind" || name == "metadata"):
		case known:
			conform(inner, &property, false)
		case schema.AdditionalProperties != nil && schema.AdditionalProperties.Schema != nil:
			conform(inner, schema.AdditionalProperties.Schema, false)
		case schema.AdditionalProperties == nil && !ptr.Deref(schema.XPreserveUnknownFields, false):
			delete(fields, name)
		}
	}
}
