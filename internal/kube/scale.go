package kube

import (
	"context"
	"fmt"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// ReplicasPaths returns, for each version in which kind has a scale subresource, the field that it writes,
// such as "spec.replicas". The map must not be changed.
func (c *Client) ReplicasPaths(ctx context.Context, kind schema.GroupKind) (map[string]string, error) {
	resource, err := c.Resolve(ctx, kind)
	if err != nil {
		return nil, err
	}
	s := c.current.Load()
	if known, ok := s.replicasPaths.Load(kind); ok {
		return known.(map[string]string), nil
	}
	paths := map[string]string{}
	for _, version := range resource.Versions {
		if s.scalable.Has(resource.In(version).GroupVersionResource) {
			paths[version] = "spec.replicas"
		}
	}
	if len(paths) > 0 && strings.Contains(kind.Group, ".") { // a CRD's group must have a dot
		crd, err := c.Definition(ctx, resource.GroupResource())
		if err != nil && !apierrors.IsNotFound(err) { // an aggregated API has none
			return nil, err
		}
		for _, version := range crd.Spec.Versions {
			if version.Served && version.Subresources != nil && version.Subresources.Scale != nil {
				paths[version.Name] = strings.TrimPrefix(version.Subresources.Scale.SpecReplicasPath, ".")
			}
		}
	}
	s.replicasPaths.Store(kind, paths)
	return paths, nil
}

// Definition reads the CRD of a resource.
func (c *Client) Definition(ctx context.Context, r schema.GroupResource) (crd apiextensionsv1.CustomResourceDefinition, err error) {
	object, err := c.Resource(apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")).Get(ctx, r.String(), metav1.GetOptions{})
	if err != nil {
		return crd, fmt.Errorf("reading CRD %s: %w", r, err)
	}
	err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd)
	return crd, err
}
