package kube

import (
	"context"
	"errors"
	"slices"
	"strings"

	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// CheckDiscoveryAgainst has Resolve look at the CRDs in a cache before it says ErrNoSuchKind. For a moment after an API server
// has started, it serves custom resources that its discovery lacks. Callers take a kind that is not served to have no
// objects, and would let a namespace go with all of them. Call it before the Client is used.
func (c *Client) CheckDiscoveryAgainst(crds client.Reader) {
	c.isDefined = func(ctx context.Context, kind schema.GroupKind, discovered []Resource) (bool, error) {
		names := &metav1.PartialObjectMetadataList{}
		names.SetGroupVersionKind(apiextensionsv1.SchemeGroupVersion.WithKind(CRDKind.Kind + "List"))
		if err := crds.List(ctx, names, client.UnsafeDisableDeepCopy); err != nil && !errors.As(err, new(*cache.ErrCacheNotStarted)) {
			return false, err
		}
		for _, item := range names.Items {
			plural, group, _ := strings.Cut(item.Name, ".")
			if group != kind.Group || slices.ContainsFunc(discovered, func(r Resource) bool { return r.Group == group && r.Resource == plural }) {
				continue
			}
			crd, err := c.Definition(ctx, schema.GroupResource{Group: group, Resource: plural})
			if err != nil && !apierrors.IsNotFound(err) {
				return false, err
			}
			if crd.Spec.Names.Kind == kind.Kind && apihelpers.IsCRDConditionTrue(&crd, apiextensionsv1.Established) &&
				slices.ContainsFunc(crd.Spec.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool { return v.Served }) {
				return true, nil
			}
		}
		return false, nil
	}
}
