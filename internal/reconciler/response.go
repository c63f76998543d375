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
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/runtime"
	fieldpath "k8s.io/apimachinery/pkg/util/validation/field"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	maxChildren = 1000
	// maxStatus is low because each parent's last response is kept in memory.
	maxStatus = 256 << 10
	maxResync = 24 * time.Hour
)

// syncResponse is a validated response of sync or finalize. Its children are ready to be applied.
type syncResponse struct {
	status      map[string]any
	children    []object
	resyncAfter time.Duration
	finalized   bool
	// keepChildren is set if the response has no key children.
	keepChildren bool
	// labels and annotations are a decorator's, for the parent. A nil value removes its key.
	labels, annotations map[string]*string
}

// commonKeys are in the responses of both modes.
type commonKeys struct {
	Status             json.RawMessage `json:"status"`
	ResyncAfterSeconds float64         `json:"resyncAfterSeconds"`
	Finalized          bool            `json:"finalized"`
}

type compositeKeys struct {
	commonKeys
	Children json.RawMessage `json:"children"`
}

type decoratorKeys struct {
	commonKeys
	Children    json.RawMessage    `json:"attachments"`
	Labels      map[string]*string `json:"labels"`
	Annotations map[string]*string `json:"annotations"`
}

// childrenKey is what requests and responses call the children.
func (o role) childrenKey() string {
	if o.decorator {
		return "attachments"
	}
	return "children"
}

// decode returns either mode's response in the form that has all keys, and an error for the first key that is unknown.
func (o role) decode(body []byte) (wire decoratorKeys, unknown, err error) {
	var strays []error
	keys := "status, " + o.childrenKey() + ", resyncAfterSeconds and finalized"
	if o.decorator {
		strays, err = kjson.UnmarshalStrict(body, &wire)
		keys = "labels, annotations, " + keys
	} else {
		var composite compositeKeys
		strays, err = kjson.UnmarshalStrict(body, &composite)
		wire = decoratorKeys{commonKeys: composite.commonKeys, Children: composite.Children}
	}
	if len(strays) > 0 {
		unknown = fmt.Errorf("%w; the keys are %s", strays[0], keys)
	}
	return wire, unknown, err
}

// read validates a whole response before any of it is applied. Unless strict, it allows unknown keys.
func (req syncRequest) read(body []byte, strict bool) (syncResponse, error) {
	key := req.role.childrenKey()
	if !bytes.HasPrefix(bytes.TrimSpace(body), []byte("{")) {
		return syncResponse{}, fmt.Errorf("it must be an object with status and %s", key)
	}
	wire, unknown, err := req.role.decode(body)
	// A misspelt key, or an error sent as a 200, must not be taken for a response that keeps the children.
	null := string(wire.Children) == "null"
	if err == nil && unknown != nil && (strict || (wire.Children == nil || null) && len(req.observed) > 0) {
		err = unknown
	}
	if err != nil {
		return syncResponse{}, err
	}

	if req.role.predecessor != nil && !strict && (wire.Children == nil || null) {
		wire.Children, null = json.RawMessage("[]"), false // as Metacontroller's servers mean it
	}
	resp := syncResponse{
		finalized: wire.Finalized, keepChildren: wire.Children == nil, labels: wire.Labels, annotations: wire.Annotations,
		resyncAfter: time.Duration(min(max(wire.ResyncAfterSeconds, 0), maxResync.Seconds()) * float64(time.Second)),
	}
	var children []map[string]any
	switch {
	case len(wire.Status) > maxStatus:
		return syncResponse{}, fmt.Errorf("status has %d KiB, and the limit is %d", len(wire.Status)>>10, maxStatus>>10)
	case unmarshal(wire.Status, &resp.status) != nil:
		return syncResponse{}, errors.New("status must be an object")
	case !isConditions(resp.status["conditions"]):
		return syncResponse{}, errors.New("status.conditions must be a list of objects, each with a type")
	case unmarshal(wire.Children, &children) != nil, null && strict: // a script's None is mostly a forgotten return
		return syncResponse{}, fmt.Errorf("%s must be a list of objects", key)
	case null && len(req.observed) > 0 && req.parent.GetDeletionTimestamp() == nil:
		// Go writes null for a slice that is empty, and for one that was never set. A deleted parent loses them anyway.
		return syncResponse{}, fmt.Errorf("%s is null; send [] to delete them all, or leave the key out to keep them", key)
	case len(children) > maxChildren:
		return syncResponse{}, fmt.Errorf("it has %d children, and the limit is %d", len(children), maxChildren)
	}
	if err := invalidMetadata(wire); err != nil {
		return syncResponse{}, err
	}
	dropNulls(resp.status)
	seen := map[kube.ID]bool{}
	for i, fields := range children {
		child := &unstructured.Unstructured{Object: fields}
		if err := req.adopt(child); err != nil {
			return syncResponse{}, fmt.Errorf("%s[%d]: %w", key, i, err)
		}
		if seen[kube.IDOf(child)] {
			return syncResponse{}, fmt.Errorf("%s[%d]: %s is listed twice", key, i, kube.IDOf(child))
		}
		seen[kube.IDOf(child)], resp.children = true, append(resp.children, child)
	}
	return resp, nil
}

// invalidMetadata finds a label or an annotation that the API server would refuse.
func invalidMetadata(wire decoratorKeys) error {
	var labels, annotations map[string]string
	mergeMetadata(nil, wire.Labels, func(set map[string]string) { labels = set })
	mergeMetadata(nil, wire.Annotations, func(set map[string]string) { annotations = set })
	return append(metavalidation.ValidateLabels(labels, fieldpath.NewPath("labels")), apivalidation.ValidateAnnotations(annotations, fieldpath.NewPath("annotations"))...).ToAggregate()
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
func (req syncRequest) adopt(child object) error {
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
	kind, declared := req.kindOf(child)
	parentNamespace := req.parent.GetNamespace()
	namespace := cmp.Or(metadata.Namespace, parentNamespace)
	switch {
	case !declared:
		return fmt.Errorf("%s is not among the Reconciler's spec.children; add it there", child.GroupVersionKind().GroupKind())
	case kind.GroupVersion().String() != child.GetAPIVersion():
		return fmt.Errorf("it is in %s, but %s is watched in %s; set version in the Reconciler's spec.children", child.GetAPIVersion(), kind.Kind, kind.GroupVersion())
	case kind.clusterScoped && parentNamespace != "":
		return fmt.Errorf("%s is cluster-scoped, so a namespaced parent cannot own it", kind.Kind)
	case kind.clusterScoped:
		namespace = ""
	case namespace == "":
		return fmt.Errorf("%s %s needs metadata.namespace, since its parent has none", kind.Kind, metadata.Name)
	case parentNamespace != "" && namespace != parentNamespace:
		return fmt.Errorf("%s %s is in namespace %s, but must stay in its parent's, %s", kind.Kind, metadata.Name, namespace, parentNamespace)
	}
	child.SetNamespace(namespace)
	if kube.IDOf(child) == kube.IDOf(req.parent) {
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

	owners := slices.DeleteFunc(metadata.OwnerReferences, func(o metav1.OwnerReference) bool { return o.UID == req.parent.GetUID() })
	if slices.ContainsFunc(owners, func(o metav1.OwnerReference) bool { return o.Controller != nil && *o.Controller }) {
		return fmt.Errorf("%s names another controller in its ownerReferences", kube.IDOf(child))
	}
	child.SetOwnerReferences(append(owners, *metav1.NewControllerRef(req.parent, req.parent.GroupVersionKind())))
	req.role.mark(req.parent, child)
	return nil
}

func compareObjects(a, b object) int {
	return cmp.Or(strings.Compare(a.GetKind(), b.GetKind()), strings.Compare(a.GetAPIVersion(), b.GetAPIVersion()),
		strings.Compare(a.GetNamespace(), b.GetNamespace()), strings.Compare(a.GetName(), b.GetName()))
}
