package wait

import (
	"context"
	"encoding/base64"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// This file tells whether an object is what its manifest says. If not, its status is about an earlier version.

const maxShownValue = 80

// unapplied says how object differs from e's manifest, or returns "".
func (t *tracker) unapplied(ctx context.Context, e *entry, object *unstructured.Unstructured) string {
	if e.manifest == nil {
		return ""
	}
	return manifestMismatch(e.manifest, object, func() *unstructured.Unstructured { return t.admitted(ctx, e, object) })
}

// admitted is what the API server would store of e's manifest, or nil if the dry run fails.
func (t *tracker) admitted(ctx context.Context, e *entry, object *unstructured.Unstructured) *unstructured.Unstructured {
	if e.dryRunDone {
		return e.admitted
	}
	applied := &unstructured.Unstructured{Object: contentOf(e.manifest, object)}
	applied.SetGroupVersionKind(object.GroupVersionKind())
	applied.SetName(object.GetName())
	resource, err := t.client.Resolve(ctx, object.GroupVersionKind().GroupKind())
	if err == nil {
		e.admitted, err = t.client.Resource(resource.In(object.GroupVersionKind().Version).GroupVersionResource).Namespace(object.GetNamespace()).
			Apply(ctx, object.GetName(), applied, metav1.ApplyOptions{DryRun: []string{metav1.DryRunAll}, Force: true, FieldManager: "interlock-wait"})
	}
	e.dryRunDone = err == nil || apierrors.IsForbidden(err) || apierrors.IsInvalid(err)
	return e.admitted
}

// manifestMismatch describes the first difference between manifest and object, or returns "". It calls admitted only for a
// difference that it cannot explain otherwise, which a mutating webhook may have caused.
func manifestMismatch(manifest, object *unstructured.Unstructured, admitted func() *unstructured.Unstructured) string {
	if manifest.GetUID() == object.GetUID() && manifest.GetGeneration() > 0 && manifest.GetGeneration() < object.GetGeneration() {
		return "" // it was saved from the cluster, and the object has moved on
	}
	want, last, skipped := contentOf(manifest, object), lastApplied(object), othersFields(object)
	recorded := last != nil && len(byPath(want, last)) == 0
	var rewritten map[string]any
	for d := range differences(want, object.Object) {
		if recorded || slices.Contains(skipped, d.path) {
			continue
		}
		if rewritten == nil {
			rewritten = map[string]any{}
			if admitted() != nil {
				rewritten = byPath(want, admitted().Object)
			}
		}
		if value, ok := rewritten[d.path]; !ok || !reflect.DeepEqual(value, d.got) {
			return d.describe(kube.IsSecret(object))
		}
	}
	if path := leftOver(want, last, object); path != "" {
		return strings.TrimPrefix(path, "$.") + " is still set, and the manifest has dropped it"
	}
	return ""
}

// byPath gives got's value for each field in which it differs from want.
func byPath(want, got map[string]any) map[string]any {
	values := map[string]any{}
	for d := range differences(want, got) {
		values[d.path] = d.got
	}
	return values
}

func (d difference) describe(secret bool) string {
	field := strings.TrimPrefix(d.path, "$.")
	spell := func(value any) string {
		spelled, _ := json.Marshal(value) // it came from JSON
		return text.Clip(string(spelled), maxShownValue)
	}
	switch {
	case d.got == nil:
		return "it lacks " + field
	case secret:
		return field + " differs"
	}
	return field + " is " + spell(d.got) + ", and the manifest has " + spell(d.want)
}

// contentOf is the part of manifest that object must show. Fields of two API versions cannot be compared.
func contentOf(manifest, object *unstructured.Unstructured) map[string]any {
	content := &unstructured.Unstructured{Object: map[string]any{}}
	if manifest.GetAPIVersion() == object.GetAPIVersion() {
		content = manifest.DeepCopy()
	}
	for _, field := range []string{"apiVersion", "kind", "metadata", "status"} {
		delete(content.Object, field)
	}
	annotations := manifest.GetAnnotations()
	delete(annotations, corev1.LastAppliedConfigAnnotation)
	delete(annotations, "deployment.kubernetes.io/revision")
	if len(annotations) > 0 {
		content.SetAnnotations(annotations)
	}
	content.SetLabels(manifest.GetLabels())
	if plain, ok := content.Object["stringData"].(map[string]any); ok && kube.IsSecret(object) {
		data, _ := content.Object["data"].(map[string]any)
		merged := map[string]any{}
		maps.Copy(merged, data)
		for key, value := range plain {
			s, _ := expr.Scalar(value)
			merged[key] = base64.StdEncoding.EncodeToString([]byte(s))
		}
		content.Object["data"] = merged
		delete(content.Object, "stringData")
	}
	return content.Object
}

// lastApplied is the content that `kubectl apply` has recorded, or nil if there is none, or a person has edited the object since.
func lastApplied(object *unstructured.Unstructured) map[string]any {
	var last unstructured.Unstructured
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &last.Object) != nil {
		return nil
	}
	const applier = "kubectl-client-side-apply"
	entries := object.GetManagedFields()
	i := slices.IndexFunc(entries, func(e metav1.ManagedFieldsEntry) bool { return e.Manager == applier })
	if i < 0 || slices.ContainsFunc(entries, func(e metav1.ManagedFieldsEntry) bool {
		return e.Manager != applier && isKubectl(e) && !e.Time.Before(entries[i].Time)
	}) {
		return nil
	}
	return contentOf(&last, object)
}

func isKubectl(e metav1.ManagedFieldsEntry) bool { return strings.HasPrefix(e.Manager, "kubectl") }

// othersFields are those that differ on purpose: the replicas of an autoscaler, and the switches of a pause.
func othersFields(object *unstructured.Unstructured) []string {
	var paths []string
	add := func(keys ...string) {
		path := "$"
		for _, key := range keys {
			path = expr.Child(path, key)
		}
		paths = append(paths, path)
	}
	if slices.ContainsFunc(object.GetManagedFields(), func(e metav1.ManagedFieldsEntry) bool { return e.Subresource == "scale" && !isKubectl(e) }) {
		add("spec", "replicas")
	}
	record, _ := claim.Read(object) // a damaged one has no switches
	for _, held := range record.Switches {
		add(held.Path...)
	}
	return paths
}
