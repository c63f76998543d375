package kube

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
)

// Annotate removes the annotation if value is empty.
func Annotate(object *unstructured.Unstructured, key, value string) {
	annotations := object.GetAnnotations()
	if _, has := annotations[key]; !has && value == "" {
		return
	}
	delete(annotations, key)
	if value != "" {
		annotations = labels.Merge(annotations, labels.Set{key: value})
	}
	if len(annotations) == 0 {
		annotations = nil
	}
	object.SetAnnotations(annotations)
}
