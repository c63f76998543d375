package kube

import (
	"errors"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// SecretKind is the kind whose content is kept from rules, subscribers and messages.
var SecretKind = schema.GroupKind{Kind: "Secret"}

// ErrWithheld replaces an error that could quote a Secret.
var ErrWithheld = errors.New("the cause is withheld, since it could quote the Secret")

// IsSecret reports whether object's content must not leave the operator.
func IsSecret(object *unstructured.Unstructured) bool {
	return object.GroupVersionKind().GroupKind() == SecretKind
}

// Redact empties the values of a Secret's data, and keeps the keys. Other objects are left alone.
// Annotations are emptied too: kubectl, kapp and others each keep a copy of the whole Secret in one.
func Redact(object *unstructured.Unstructured) {
	if !IsSecret(object) {
		return
	}
	for _, path := range [][]string{{"data"}, {"stringData"}, {"metadata", "annotations"}} {
		field, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
		values, _ := field.(map[string]any)
		for key := range values {
			values[key] = ""
		}
	}
}
