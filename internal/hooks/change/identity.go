package change

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	storagenames "k8s.io/apiserver/pkg/storage/names"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// maxOwner bounds the owner reference in a run. Nothing else limits its text, and every replica keeps it in memory.
const maxOwner = 1 << 10

// Identify names the object and the change of a held write, so that every try of one request gives the same.
func (s Shape) Identify(e Event, resource string) (v1alpha1.ObjectReference, *v1alpha1.RunChange) {
	if e.Old != nil {
		held := s.ClaimedSwitches(e.Old, e.Object)
		return kube.Reference(e.Old, resource), &v1alpha1.RunChange{
			Base:     s.Digest([]any{s.Content(e.Old, held), s.Replicas(e.Old)}),
			Digest:   s.Digest(withoutAllocated(e, s.Content(e.Object, held))),
			Replicas: e.Replicas,
		}
	}
	ref := kube.Reference(e.Object, resource)
	change := &v1alpha1.RunChange{Generated: hasGeneratedName(e.Object)}
	if owner := metav1.GetControllerOf(e.Object); owner != nil && owner.Size() <= maxOwner {
		change.Owner = owner
	}
	content, _ := json.Marshal([]any{ // it came from JSON
		withoutAllocated(e, s.Content(e.Object, s.ClaimedSwitches(e.Object))), s.Replicas(e.Object),
		withoutOurs(e.Object.GetLabels()), withoutOurs(e.Object.GetAnnotations()), e.Object.GetOwnerReferences(),
	})
	if change.Generated {
		ref.Name = e.Object.GetGenerateName()
	}
	ref.UID, ref.Generation, change.Digest = "", 0, s.Digest(withoutMadeUp(e.Object, content, []byte{0}, []byte{0}))
	return ref, change
}

// withoutMadeUp replaces, in the JSON of a new object, what the API server makes up anew for each try and copies
// into the content: a Job's selector, for one. inString goes into a string, and forString takes the place of a whole one.
func withoutMadeUp(object *unstructured.Unstructured, content, inString, forString []byte) []byte {
	if uid := object.GetUID(); uid != "" {
		content = bytes.ReplaceAll(content, []byte(uid), inString)
	}
	if hasGeneratedName(object) {
		content = bytes.ReplaceAll(content, []byte(object.GetName()), inString)
	}
	if object.GroupVersionKind().GroupKind() == kube.PodKind {
		content = tokenVolume.ReplaceAll(content, forString)
	}
	return content
}

// comparedViews returns what Identify fingerprints, in the layout of the objects, so that it can be compared field by field.
func (s Shape) comparedViews(e Event) (old, next map[string]any) {
	view := func(object *unstructured.Unstructured, held []*profile.Switch) map[string]any {
		view := &unstructured.Unstructured{Object: withoutAllocated(e, s.Content(object, held))}
		if s.hasReplicas(object) {
			view = s.Scaled(view, s.Replicas(object))
		}
		return view.Object
	}
	if e.Old != nil {
		held := s.ClaimedSwitches(e.Old, e.Object)
		return view(e.Old, held), view(e.Object, held)
	}
	created := &unstructured.Unstructured{Object: view(e.Object, s.ClaimedSwitches(e.Object))}
	created.SetName(e.Object.GetName())
	created.SetLabels(withoutOurs(e.Object.GetLabels()))
	created.SetAnnotations(withoutOurs(e.Object.GetAnnotations()))
	created.SetOwnerReferences(e.Object.GetOwnerReferences())
	content, _ := json.Marshal(created.Object) // it came from JSON
	// The placeholder must mean nothing in any field, or a repeat could have it in place of the name.
	if utiljson.Unmarshal(withoutMadeUp(e.Object, content, []byte(`\u0000`), []byte(`"\u0000"`)), &next) != nil {
		return nil, nil
	}
	return nil, next
}

// Fields returns the fields that e changes in object, and the paths of those whose value may differ in a repeat.
// ignores has the `ignore` queries of each Hook that selects e.
func (s Shape) Fields(e Event, object v1alpha1.ObjectReference, ignores [][]*expr.Query) ([]v1alpha1.ChangedField, sets.Set[string]) {
	old, next := s.comparedViews(e)
	fields := fieldDigests{s.Fingerprint, object}.changed(old, next)
	ignored := ignoredFields(fields, next, ignores)
	if e.Replicas != nil { // the counts are compared as numbers
		path := "$"
		for _, name := range s.ReplicasPath {
			path = expr.Child(path, name)
		}
		ignored.Insert(path)
	}
	return fields, ignored
}

// IdentifySelection is Identify and Fields for a write that is held because it changes what a Hook selects.
// Metadata and status count then.
func (s Shape) IdentifySelection(e Event, object v1alpha1.ObjectReference, ignore []*expr.Query) (*v1alpha1.RunChange, sets.Set[string]) {
	old, next := selectable(e.Old), selectable(e.Object)
	change := &v1alpha1.RunChange{Selection: true, Base: s.Digest(old), Digest: s.Digest(next), Fields: fieldDigests{s.Fingerprint, object}.changed(old, next)}
	return change, ignoredFields(change.Fields, next, [][]*expr.Query{ignore})
}

// selectable is object without the metadata that the API server keeps. It shares memory with object.
func selectable(object *unstructured.Unstructured) map[string]any {
	view := maps.Clone(object.Object)
	stored, _ := view["metadata"].(map[string]any)
	metadata := maps.Clone(stored)
	maps.DeleteFunc(metadata, func(field string, _ any) bool {
		return !slices.Contains([]string{"name", "labels", "annotations", "ownerReferences", "finalizers"}, field)
	})
	view["metadata"] = metadata
	return view
}

// ContentDigest is what a delete's pass covers in later generations, so that scaling, a pause or an annotation does not
// void it. It is empty for a kind that counts no generations.
func (s Shape) ContentDigest(object *unstructured.Unstructured) string {
	if object.GetGeneration() == 0 {
		return ""
	}
	return s.Digest([]any{object.GetUID(), s.Content(object, s.pauseSwitch())})
}

// Overwritten returns the first of fields that no longer has, in object, the value that the change starts from.
func (s Shape) Overwritten(fields []v1alpha1.ChangedField, object *unstructured.Unstructured) (path string, found bool) {
	digests, values := fieldDigests{s.Fingerprint, kube.Reference(object, "")}, flatten(object.Object)
	for _, field := range fields {
		if digests.of(values, field.Path) != field.From {
			return field.Path, true
		}
	}
	return "", false
}

var (
	tokenVolume  = regexp.MustCompile(`"kube-api-access-[a-z0-9]{5}"`)
	randomSuffix = regexp.MustCompile(`^[bcdfghjklmnpqrstvwxz2456789]{5}$`)
)

// hasGeneratedName is false for a StatefulSet's Pod, which has a generateName beside a name of its own.
func hasGeneratedName(object *unstructured.Unstructured) bool {
	prefix := object.GetGenerateName()
	suffix, found := strings.CutPrefix(object.GetName(), prefix[:min(len(prefix), storagenames.MaxGeneratedNameLength)])
	return prefix != "" && found && randomSuffix.MatchString(suffix)
}

// withoutAllocated removes from content what the API server allocates to a Service, anew for each try.
// A port that has a nodePort keeps it, so a new one there is the requester's choice, and stays.
func withoutAllocated(e Event, content map[string]any) map[string]any {
	spec, _ := content["spec"].(map[string]any)
	if e.Object.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Service"}) || spec["clusterIP"] == "None" {
		return content
	}
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		delete(spec, field)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		if fields, ok := port.(map[string]any); ok && !hasNodePort(e.Old, fields["name"]) {
			delete(fields, "nodePort")
		}
	}
	return content
}

func hasNodePort(service *unstructured.Unstructured, name any) bool {
	if service == nil {
		return false
	}
	ports, _, _ := unstructured.NestedSlice(service.Object, "spec", "ports")
	return slices.ContainsFunc(ports, func(port any) bool {
		fields, _ := port.(map[string]any)
		return fields["name"] == name && fields["nodePort"] != nil
	})
}

// withoutOurs drops the keys that Interlock writes, which controllers copy from an owner to what they create.
func withoutOurs(values map[string]string) map[string]string {
	maps.DeleteFunc(values, func(key, _ string) bool {
		return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == readiness.StateAnnotation || key == readiness.InfoAnnotation
	})
	if len(values) == 0 {
		return nil
	}
	return values
}

// Digest is keyed, so that a run's readers cannot test guesses at a Secret against it.
func (s Shape) Digest(content any) string {
	text, _ := json.Marshal(content) // it came from JSON
	return hex.EncodeToString(s.Fingerprint(text)[:16])
}
