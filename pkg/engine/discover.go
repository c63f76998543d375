package engine

import (
	"context"
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/discovery"
)

// discover finds a built-in or aggregated kind. It asks about the kind's own group only,
// which is cheap, and does not fail because some other group is down.
func discover(ctx context.Context, client *discovery.DiscoveryClient, kind Kind) (resource, error) {
	gk := kind.groupKind()
	versions, err := groupVersions(ctx, client, kind.Group)
	if err != nil {
		return resource{}, fmt.Errorf("discovering %s: %w", gk, err)
	}
	var others []string
	for _, version := range versions {
		gv := schema.GroupVersion{Group: kind.Group, Version: version}
		list, err := client.ServerResourcesForGroupVersionWithContext(ctx, gv.String())
		wanted := kind.Version == "" || kind.Version == version
		if err != nil {
			if wanted && !apierrors.IsNotFound(err) {
				return resource{}, fmt.Errorf("discovering %s: %w: check the APIService %s.%s", gk, err, version, kind.Group)
			}
			continue
		}
		i := slices.IndexFunc(list.APIResources, func(r metav1.APIResource) bool {
			return r.Kind == kind.Kind && !strings.Contains(r.Name, "/")
		})
		switch {
		case i < 0:
		case !wanted:
			others = append(others, version)
		case !slices.Contains(list.APIResources[i].Verbs, "watch"):
			return resource{}, stateErrorf(Failed, "the API server cannot watch %s: name another kind", gk)
		default:
			found := list.APIResources[i]
			return resource{gvk: gk.WithVersion(version), plural: found.Name, namespaced: found.Namespaced}, nil
		}
	}
	if len(others) > 0 {
		return resource{}, versionMissing(kind, others)
	}
	return resource{}, kindMissing(gk)
}

// groupVersions returns the versions of a group, most preferred first, or none if there is no such group.
func groupVersions(ctx context.Context, client *discovery.DiscoveryClient, group string) ([]string, error) {
	if group == "" {
		return []string{"v1"}, nil
	}
	if len(validation.IsDNS1123Subdomain(group)) > 0 {
		return nil, nil // Such as "apps/v1", which must not become a path.
	}
	var found metav1.APIGroup
	if err := client.RESTClient().Get().AbsPath("/apis", group).Do(ctx).Into(&found); err != nil && !apierrors.IsNotFound(err) {
		return nil, err
	}
	versions := make([]string, len(found.Versions))
	for i, v := range found.Versions {
		versions[i] = v.Version
	}
	return versions, nil
}
