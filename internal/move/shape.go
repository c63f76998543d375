package move

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/readiness"
)

// This file turns an object of the source into its copy. None of it needs a cluster.

// targetUIDs gives the UID that an object of the source has at the target, or none.
type targetUIDs func(types.UID) types.UID

// shape returns source as the target is to have it, but for its move annotation, its field managers and the generations in its status.
func shape(source *unstructured.Unstructured, targetUID targetUIDs) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: maps.Clone(source.Object)}
	delete(object.Object, "metadata")
	object = object.DeepCopy()
	object.SetName(source.GetName())
	object.SetGenerateName(source.GetGenerateName())
	object.SetNamespace(source.GetNamespace())
	object.SetLabels(source.GetLabels())

	// What the source's Hooks and reports have left would stay for ever. The target's add their own.
	object.SetFinalizers(finalizersOf(source))
	reported := annotated(source, readiness.ReportedAnnotation)
	annotations := source.GetAnnotations()
	maps.DeleteFunc(annotations, func(key, _ string) bool {
		return key == claim.MoveAnnotation || key == claim.LeavingAnnotation || strings.HasSuffix(key, claim.PointSuffix) ||
			reported && (key == readiness.ReportedAnnotation || key == readiness.StateAnnotation || key == readiness.InfoAnnotation)
	})
	if len(annotations) > 0 {
		object.SetAnnotations(annotations)
	}

	var owners []metav1.OwnerReference
	for _, owner := range source.GetOwnerReferences() {
		owner.UID = targetUID(owner.UID)
		if owner.UID != "" {
			owners = append(owners, owner)
		}
	}
	object.SetOwnerReferences(owners)
	dropLocal(object, source)
	return object
}

// finalizersOf leaves out those of Hooks, and the move's own.
func finalizersOf(object *unstructured.Unstructured) []string {
	finalizers := slices.DeleteFunc(object.GetFinalizers(), func(name string) bool {
		return name == moveFinalizer || strings.HasPrefix(name, claim.HookFinalizerPrefix)
	})
	if len(finalizers) == 0 {
		return nil
	}
	return finalizers
}

// digestOf changes when the copy must. With the source's UID in it, a reader of metadata cannot test guesses at a Secret.
func digestOf(source, shaped *unstructured.Unstructured) string {
	content, _ := json.Marshal([]any{source.GetUID(), shaped.Object}) // it came from JSON
	sum := sha256.Sum256(content)
	return hex.EncodeToString(sum[:16])
}

// sameContent compares all but metadata, status and what a cluster allocates.
func sameContent(a, b *unstructured.Unstructured) bool {
	content := func(object *unstructured.Unstructured) map[string]any {
		fields := shape(object, func(types.UID) types.UID { return "" }).Object
		delete(fields, "metadata")
		delete(fields, "status")
		return fields
	}
	return reflect.DeepEqual(content(a), content(b))
}

// generations says what the source's generations are at the target.
type generations struct {
	// before and now are the source's, around our claim; before is 0 if that has raised none. target is that of the copy, which is paused.
	before, now, target int64
}

func (g generations) translate(observed int64) int64 {
	switch {
	case observed >= g.now:
		return g.target
	case g.before > 0 && observed == g.before && g.now == g.before+1:
		// It is stale only by our claim, so the release makes it current.
		return g.target + 1
	}
	return g.target - 1
}

// rewrite returns a copy of status in which each observedGeneration is translated, or dropped where keep says so.
func (g generations) rewrite(status any, keep func(generation int64) bool) any {
	var visit func(any)
	visit = func(value any) {
		switch value := value.(type) {
		case []any:
			for _, item := range value {
				visit(item)
			}
		case map[string]any:
			const field = "observedGeneration"
			switch observed := value[field].(type) {
			case int64:
				value[field] = g.translate(observed)
				if !keep(g.translate(observed)) {
					delete(value, field)
				}
			case string:
				if n, err := strconv.ParseInt(observed, 10, 64); err == nil {
					value[field] = strconv.FormatInt(g.translate(n), 10)
				}
			}
			for _, item := range value {
				visit(item)
			}
		}
	}
	status = runtime.DeepCopyJSONValue(status)
	visit(status)
	return status
}

// managersOf returns source's managedFields, in which owner references are keyed by UID.
func managersOf(source *unstructured.Unstructured, targetUID targetUIDs) []any {
	entries, _, _ := unstructured.NestedSlice(source.Object, "metadata", "managedFields")
	key := func(uid types.UID) string { return `k:{"uid":"` + string(uid) + `"}` }
	for _, entry := range entries {
		fields, _ := entry.(map[string]any)
		found, _, _ := unstructured.NestedFieldNoCopy(fields, "fieldsV1", "f:metadata", "f:ownerReferences")
		owners, _ := found.(map[string]any)
		for _, owner := range source.GetOwnerReferences() {
			if owned, ok := owners[key(owner.UID)]; ok {
				delete(owners, key(owner.UID))
				if targetUID(owner.UID) != "" {
					owners[key(targetUID(owner.UID))] = owned
				}
			}
		}
	}
	if len(entries) == 0 {
		return []any{map[string]any{}} // which is how to say none
	}
	return entries
}

// writtenBefore dates the field managers of the status before the copy was created, whatever the two clusters' clocks say.
// By that, wait tells a status that was copied from one that the target's controller has written.
func writtenBefore(created time.Time, managers []any) []any {
	for _, entry := range managers {
		fields, _ := entry.(map[string]any)
		_, ownsStatus, _ := unstructured.NestedFieldNoCopy(fields, "fieldsV1", "f:status")
		written, _ := fields["time"].(string)
		if at, err := time.Parse(time.RFC3339, written); ownsStatus && (err != nil || created.Sub(at) < readiness.CopiedStatusAge) {
			fields["time"] = created.Add(-readiness.CopiedStatusAge).UTC().Format(time.RFC3339)
		}
	}
	return managers
}
