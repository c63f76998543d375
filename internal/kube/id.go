package kube

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ID names an object. It has no UID, which a create does not have yet and a restore changes.
// Its JSON is stored in claim records and move journals.
type ID struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name"`
}

// IDOf returns object's ID.
func IDOf(object *unstructured.Unstructured) ID {
	kind := object.GroupVersionKind()
	return ID{kind.Group, kind.Kind, object.GetNamespace(), object.GetName()}
}

// GroupKind returns the ID's group and kind.
func (id ID) GroupKind() schema.GroupKind { return schema.GroupKind{Group: id.Group, Kind: id.Kind} }

// String is how every message names an object: "Deployment shop/web".
func (id ID) String() string {
	return id.Kind + " " + strings.TrimPrefix(id.Namespace+"/"+id.Name, "/")
}

// Ref is how a table or a command line names an object: "deployment.apps/web".
func (id ID) Ref() string { return strings.ToLower(id.GroupKind().String()) + "/" + id.Name }
