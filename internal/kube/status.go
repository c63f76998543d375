package kube

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

type statusResult struct {
	statusless bool
	err        error
	at         time.Time
}

// Statusless reports whether kind has neither a status subresource nor a status in its schema. It needs no right
// to read CRDs. A new CRD's schema is published a moment late, so an error is worth asking again.
func (k *Kinds) Statusless(ctx context.Context, kind schema.GroupVersionKind) (bool, error) {
	resource, err := k.Resolve(ctx, kind.GroupKind())
	if err != nil {
		return false, err
	}
	results := &k.current.Load().statusless
	if stored, ok := results.Load(kind); ok {
		if a := stored.(statusResult); a.err == nil || time.Since(a.at) < rediscoverAfter {
			return a.statusless, a.err
		}
	}
	has, err := k.hasStatus(ctx, kind, resource.Resource)
	if err != nil {
		err = fmt.Errorf("reading the schema of %s: %w", kind.GroupKind(), err)
	}
	a := statusResult{err == nil && !has, err, time.Now()}
	results.Store(kind, a)
	return a.statusless, a.err
}

// KeepsStatusApart reports whether a resource that has been resolved has a status subresource.
func (k *Kinds) KeepsStatusApart(resource schema.GroupVersionResource) bool {
	return k.current.Load().withStatus.Has(resource)
}

func (k *Kinds) hasStatus(ctx context.Context, kind schema.GroupVersionKind, resource string) (bool, error) {
	if k.KeepsStatusApart(kind.GroupVersion().WithResource(resource)) {
		return true, nil
	}

	errUnpublished := errors.New("the API server has not published it")
	paths, err := k.discovery.OpenAPIV3WithContext(ctx).PathsWithContext(ctx)
	if err != nil {
		return false, err
	}
	root := "apis/"
	if kind.Group == "" {
		root = "api/"
	}
	version, ok := paths[root+kind.GroupVersion().String()]
	if !ok {
		return false, errUnpublished
	}
	data, err := version.SchemaWithContext(ctx, runtime.ContentTypeJSON)
	if err != nil {
		return false, err
	}
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Kinds      []metav1.GroupVersionKind `json:"x-kubernetes-group-version-kind"`
				Properties struct{ Status *struct{} }
			}
		}
	}
	if err := json.Unmarshal(data, &document); err != nil {
		return false, err
	}
	for _, s := range document.Components.Schemas {
		if slices.Contains(s.Kinds, metav1.GroupVersionKind(kind)) {
			return s.Properties.Status != nil, nil
		}
	}
	return false, errUnpublished
}
