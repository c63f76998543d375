package reconciler

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	maxChildren = 1000
	// maxStatus is low because each parent's last answer is kept in memory.
	maxStatus = 256 << 10
	maxResync = 24 * time.Hour
)

type object = *unstructured.Unstructured

// childKind is a kind that a parent may own, in the version that is used.
type childKind struct {
	schema.GroupVersionKind
	update        v1alpha1.ChildUpdate
	clusterScoped bool
}

// answer is what sync or finalize wants. Its children are ready to be applied.
type answer struct {
	status      map[string]any
	children    []object
	resyncAfter time.Duration
	finalized   bool
	// keepChildren is set for an answer without the key children.
	keepChildren bool
}

// question is what sync or finalize is asked.
type question struct {
	parent   object
	kinds    []childKind
	observed []object
}

// grouped gives the observed children by "Kind.apiVersion" and name, as Metacontroller does.
func (q question) grouped() map[string]any {
	groups := map[string]any{}
	for _, kind := range q.kinds {
		group := map[string]any{}
		for _, child := range q.observed {
			if child.GroupVersionKind().GroupKind() != kind.GroupKind() {
				continue
			}
			name := child.GetName()
			if child.GetNamespace() != q.parent.GetNamespace() {
				name = child.GetNamespace() + "/" + name
			}
			group[name] = child.Object
		}
		groups[kind.Kind+"."+kind.GroupVersion().String()] = group
	}
	return groups
}

// read checks all of an answer before any of it is acted on. Unless strict, it lets unknown keys pass.
func (q question) read(body []byte, strict bool) (answer, error) {
	var wire struct {
		Status             json.RawMessage `json:"status"`
		Children           json.RawMessage `json:"children"`
		ResyncAfterSeconds float64         `json:"resyncAfterSeconds"`
		Finalized          bool            `json:"finalized"`
	}
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return answer{}, errors.New("it must be an object with status and children")
	}
	unknown, err := kjson.UnmarshalStrict(body, &wire)
	// A misspelt list, or an error sent as a 200, must not pass for an answer that leaves the children as they are.
	null := string(wire.Children) == "null"
	if err == nil && len(unknown) > 0 && (strict || (wire.Children == nil || null) && len(q.observed) > 0) {
		err = fmt.Errorf("%w; the keys are status, children, resyncAfterSeconds and finalized", unknown[0])
	}
	if err != nil {
		return answer{}, err
	}

	a := answer{finalized: wire.Finalized, keepChildren: wire.Children == nil, resyncAfter: time.Duration(min(max(wire.ResyncAfterSeconds, 0), maxResync.Seconds()) * float64(time.Second))}
	var children []map[string]any
	switch {
	case len(wire.Status) > maxStatus:
		return answer{}, fmt.Errorf("status has %d KiB, and the limit is %d", len(wire.Status)>>10, maxStatus>>10)
	case unmarshal(wire.Status, &a.status) != nil:
		return answer{}, errors.New("status must be an object")
	case !isConditions(a.status["conditions"]):
		return answer{}, errors.New("status.conditions must be a list of objects, each with a type")
	case unmarshal(wire.Children, &children) != nil, null && strict: // a script's None is mostly a forgotten return
		return answer{}, errors.New("children must be a list of objects")
	case null && len(q.observed) > 0 && q.parent.GetDeletionTimestamp() == nil:
		// Go writes null for a slice that is empty, and for one that was never set. A deleted parent loses them anyway.
		return answer{}, errors.New("children is null; send [] to delete them all, or leave the key out to keep them")
	case len(children) > maxChildren:
		return answer{}, fmt.Errorf("it has %d children, and the limit is %d", len(children), maxChildren)
	}
	dropNulls(a.status)
	seen := map[kube.ID]bool{}
	for i, fields := range children {
		child := &unstructured.Unstructured{Object: fields}
		if err := q.adopt(child); err != nil {
			return answer{}, fmt.Errorf("children[%d]: %w", i, err)
		}
		if seen[kube.IDOf(child)] {
			return answer{}, fmt.Errorf("children[%d]: %s is listed twice", i, kube.IDOf(child))
		}
		seen[kube.IDOf(child)], a.children = true, append(a.children, child)
	}
	return a, nil
}

func unmarshal[T any](raw json.RawMessage, into *T) error {
	if raw == nil {
		return nil
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(raw, into)
}

// dropNulls leaves what the API server would store, so that a parent which has converged gets no more writes.
func dropNulls(fields map[string]any) {
	for name, value := range fields {
		if nested, ok := value.(map[string]any); ok {
			dropNulls(nested)
		} else if value == nil {
			delete(fields, name)
		}
	}
}

func isConditions(value any) bool {
	list, isList := value.([]any)
	return value == nil || isList && !slices.ContainsFunc(list, func(c any) bool { return field(c, "type") == "" })
}

// field returns a text field of a decoded object, or nothing.
func field(object any, name string) string {
	fields, _ := object.(map[string]any)
	value, _ := fields[name].(string)
	return value
}

// adopt makes child one of the parent's, or says why it cannot be.
func (q question) adopt(child object) error {
	var metadata metav1.ObjectMeta
	fields, _ := child.Object["metadata"].(map[string]any)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &metadata); err != nil {
		return fmt.Errorf("its metadata is malformed, perhaps by a label or annotation that is not a string: %w", err)
	}
	if child.GetAPIVersion() == "" || child.GetKind() == "" || metadata.Name == "" {
		return errors.New("it needs apiVersion, kind and metadata.name")
	}
	if problems := content.IsPathSegmentName(metadata.Name); len(problems) > 0 {
		return fmt.Errorf("the name %q %s", text.Clip(metadata.Name, 100), problems[0])
	}
	kind, declared := q.kindOf(child)
	home := q.parent.GetNamespace()
	namespace := cmp.Or(metadata.Namespace, home)
	switch {
	case !declared:
		return fmt.Errorf("%s is not among the Reconciler's spec.children; add it there", child.GroupVersionKind().GroupKind())
	case kind.GroupVersion().String() != child.GetAPIVersion():
		return fmt.Errorf("it is in %s, but %s is watched in %s; set version in the Reconciler's spec.children", child.GetAPIVersion(), kind.Kind, kind.GroupVersion())
	case kind.clusterScoped && home != "":
		return fmt.Errorf("%s is cluster-scoped, so a namespaced parent cannot own it", kind.Kind)
	case kind.clusterScoped:
		namespace = ""
	case namespace == "":
		return fmt.Errorf("%s %s needs metadata.namespace, since its parent has none", kind.Kind, metadata.Name)
	case home != "" && namespace != home:
		return fmt.Errorf("%s %s is in namespace %s, but must stay in its parent's, %s", kind.Kind, metadata.Name, namespace, home)
	}
	if child.SetNamespace(namespace); kube.IDOf(child) == kube.IDOf(q.parent) {
		return errors.New("it is the parent itself")
	}

	// Hook servers often send an observed child back as it came.
	delete(child.Object, "status")
	for _, name := range []string{"uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "deletionGracePeriodSeconds", "managedFields", "selfLink"} {
		delete(fields, name)
	}
	unstructured.RemoveNestedField(fields, "annotations", claim.Annotation)
	unstructured.RemoveNestedField(fields, "annotations", madeFromAnnotation)
	unstructured.RemoveNestedField(fields, "labels", claim.Label)

	owners := slices.DeleteFunc(metadata.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == q.parent.GetUID() })
	if slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.Controller != nil && *o.Controller }) {
		return fmt.Errorf("%s names another controller in its ownerReferences", kube.IDOf(child))
	}
	child.SetOwnerReferences(append(owners, *metav1.NewControllerRef(q.parent, q.parent.GroupVersionKind())))
	return nil
}

func (q question) kindOf(child object) (childKind, bool) {
	i := slices.IndexFunc(q.kinds, func(kind childKind) bool { return kind.GroupKind() == child.GroupVersionKind().GroupKind() })
	if i < 0 {
		return childKind{}, false
	}
	return q.kinds[i], true
}

func compareObjects(a, b object) int {
	return cmp.Or(strings.Compare(a.GetKind(), b.GetKind()), strings.Compare(a.GetAPIVersion(), b.GetAPIVersion()),
		strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
}
