package hooks

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	storagenames "k8s.io/apiserver/pkg/storage/names"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/verdict"
)

const (
	// maxPatch leaves room for the rest of a run in etcd's 1.5 MiB.
	maxPatch = 1280 << 10
	maxOwner = 1 << 10
)

var errTooLarge = fmt.Errorf("the change is larger than the %d KiB that a run can record; make it in smaller steps", maxPatch>>10)

// occurrence is an event on an object, as `when` sees it.
type occurrence struct {
	event v1alpha1.Event
	// old is nil where the event has no earlier object.
	object, old *unstructured.Unstructured
	// edited is set if more than the replicas change.
	edited bool
	// replicas is nil if they do not change.
	replicas *v1alpha1.Replicas
}

// occurrences returns the events of a write. old is nil for a create.
func (s shape) occurrences(old, next *unstructured.Unstructured) []occurrence {
	if old == nil {
		return []occurrence{{event: v1alpha1.BeforeCreate, object: next}}
	}
	held := s.heldSwitches(old, next)
	update := occurrence{event: v1alpha1.BeforeUpdate, object: next, old: old, edited: !reflect.DeepEqual(s.content(old, held), s.content(next, held))}
	if update.replicas = s.scaling(old, next); update.replicas != nil {
		scale := update
		scale.event = direction(update.replicas.From, update.replicas.To)
		return []occurrence{update, scale}
	}
	if update.edited {
		return []occurrence{update}
	}
	return nil
}

// direction is the event of scaling between two counts, or empty if they are equal.
func direction(from, to int64) v1alpha1.Event {
	switch {
	case to > from:
		return v1alpha1.BeforeScaleUp
	case to < from:
		return v1alpha1.BeforeScaleDown
	}
	return ""
}

func scales(event v1alpha1.Event) bool {
	return event == v1alpha1.BeforeScaleUp || event == v1alpha1.BeforeScaleDown
}

// identify names the object and the change of a held write, so that every try of one request gives the same.
func (s shape) identify(o occurrence, resource string) (v1alpha1.ObjectReference, *v1alpha1.RunChange) {
	if o.old != nil {
		held := s.heldSwitches(o.old, o.object)
		return objects.Reference(o.old, resource), &v1alpha1.RunChange{
			Base:     s.digest([]any{s.content(o.old, held), s.replicas(o.old)}),
			Digest:   s.digest(withoutAllocated(o, s.content(o.object, held))),
			Replicas: o.replicas,
		}
	}
	ref := objects.Reference(o.object, resource)
	change := &v1alpha1.RunChange{Generated: hasGeneratedName(o.object)}
	// Nothing limits the text of a reference, and every replica keeps this one in memory.
	if owner := metav1.GetControllerOf(o.object); owner != nil && owner.Size() <= maxOwner {
		change.Owner = owner
	}
	content, _ := json.Marshal([]any{ // it came from JSON
		withoutAllocated(o, s.content(o.object, s.heldSwitches(o.object))), s.replicas(o.object),
		withoutOurs(o.object.GetLabels()), withoutOurs(o.object.GetAnnotations()), o.object.GetOwnerReferences(),
	})
	if change.Generated {
		ref.Name = o.object.GetGenerateName()
	}
	ref.UID, ref.Generation, change.Digest = "", 0, s.digest(withoutMadeUp(o.object, content, []byte{0}, []byte{0}))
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
	if object.GroupVersionKind().GroupKind() == podKind {
		content = tokenVolume.ReplaceAll(content, forString)
	}
	return content
}

// compared returns what identify fingerprints, in the layout of the objects, so that it can be compared field by field.
func (s shape) compared(o occurrence) (old, next map[string]any) {
	view := func(object *unstructured.Unstructured, held []*profile.Switch) map[string]any {
		view := &unstructured.Unstructured{Object: withoutAllocated(o, s.content(object, held))}
		if s.counted(object) {
			view = s.scaled(view, s.replicas(object))
		}
		return view.Object
	}
	if o.old != nil {
		held := s.heldSwitches(o.old, o.object)
		return view(o.old, held), view(o.object, held)
	}
	created := &unstructured.Unstructured{Object: view(o.object, s.heldSwitches(o.object))}
	created.SetName(o.object.GetName())
	created.SetLabels(withoutOurs(o.object.GetLabels()))
	created.SetAnnotations(withoutOurs(o.object.GetAnnotations()))
	created.SetOwnerReferences(o.object.GetOwnerReferences())
	content, _ := json.Marshal(created.Object) // it came from JSON
	// The placeholder must mean nothing in any field, or a repeat could have it in place of the name.
	if utiljson.Unmarshal(withoutMadeUp(o.object, content, []byte(`\u0000`), []byte(`"\u0000"`)), &next) != nil {
		return nil, nil
	}
	return nil, next
}

func (s shape) digestsOf(object v1alpha1.ObjectReference) fieldDigests {
	return fieldDigests{s.fingerprint, object}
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
func withoutAllocated(o occurrence, content map[string]any) map[string]any {
	spec, _ := content["spec"].(map[string]any)
	if o.object.GroupVersionKind().GroupKind() != (schema.GroupKind{Kind: "Service"}) || spec["clusterIP"] == "None" {
		return content
	}
	for _, field := range []string{"clusterIP", "clusterIPs", "healthCheckNodePort"} {
		delete(spec, field)
	}
	ports, _ := spec["ports"].([]any)
	for _, port := range ports {
		if fields, ok := port.(map[string]any); ok && !hasNodePort(o.old, fields["name"]) {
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
		return strings.HasPrefix(key, v1alpha1.GroupVersion.Group+"/") || key == verdict.StateAnnotation || key == verdict.InfoAnnotation
	})
	if len(values) == 0 {
		return nil
	}
	return values
}

// digest is keyed, so that a run's readers cannot test guesses at a Secret against it.
func (s shape) digest(content any) string {
	text, _ := json.Marshal(content) // it came from JSON
	return hex.EncodeToString(s.fingerprint(text)[:16])
}

// asked returns what the write of o asks for, as a run records it.
func (o occurrence) asked() (*runtime.RawExtension, error) {
	patch, err := json.Marshal(shown(o.object))
	if err == nil && o.old != nil {
		patch, err = difference(shown(o.old).Object, shown(o.object).Object)
	}
	if len(patch) > maxPatch {
		return nil, errTooLarge
	}
	return &runtime.RawExtension{Raw: patch}, err
}

// shown is a copy of object that may leave the operator.
func shown(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	objects.Redact(object)
	object.SetManagedFields(nil)
	return object
}

// difference is the merge patch that turns one object into another.
func difference(from, to map[string]any) ([]byte, error) {
	a, _ := json.Marshal(from) // both came from JSON
	b, _ := json.Marshal(to)
	return jsonpatch.CreateMergePatch(a, b)
}
