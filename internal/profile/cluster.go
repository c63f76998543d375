package profile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

// Cached follows the Profiles in the operator's cache, and compiles each only once. It is safe for concurrent use.
type Cached struct {
	// Cache must have synced.
	Cache client.Reader

	mu       sync.Mutex
	compiled map[string]*Profile
	set      *Set
	revision string
}

// Set returns the cluster's Profiles and the catalogue, and a text that changes when they do.
func (c *Cached) Set(ctx context.Context) (set *Set, revision string) {
	var list v1alpha1.ProfileList
	_ = c.Cache.List(ctx, &list, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	versions := make([]string, len(list.Items))
	for i := range list.Items {
		versions[i] = fmt.Sprint(list.Items[i].UID, "/", list.Items[i].Generation)
	}
	revision = strings.Join(slices.Sorted(slices.Values(versions)), " ")

	c.mu.Lock()
	defer c.mu.Unlock()
	if c.set == nil || c.revision != revision {
		compiled, profiles := map[string]*Profile{}, make([]*Profile, len(versions))
		for i, version := range versions {
			profiles[i] = c.compiled[version]
			if profiles[i] == nil {
				profiles[i] = FromCluster(&list.Items[i])
			}
			compiled[version] = profiles[i]
		}
		c.compiled, c.set, c.revision = compiled, NewSet(nil, profiles), revision
	}
	return c.set, revision
}

var errForbidden = errors.New("you may not list the cluster's Profiles, so their rules are not used; ask for the verb list on profiles.interlock.dev, or pass them with --rules")

// Load returns rules, the cluster's Profiles and the catalogue. It only warns if the user may not list Profiles.
// Beside an error it returns a Set too, without the cluster's Profiles.
func Load(ctx context.Context, objects *kube.Client, rules []*Profile, warn func(string)) (*Set, error) {
	inCluster, err := listProfiles(ctx, objects)
	if errors.Is(err, errForbidden) {
		warn(err.Error())
		err = nil
	}
	return NewSet(rules, inCluster), err
}

// listProfiles returns none if Interlock is not installed.
func listProfiles(ctx context.Context, objects *kube.Client) (profiles []*Profile, err error) {
	resource, err := objects.Resolve(ctx, v1alpha1.GroupVersion.WithKind("Profile").GroupKind())
	if errors.Is(err, kube.ErrNoSuchKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	for object, err := range objects.List(ctx, resource.In(v1alpha1.GroupVersion.Version), "", metav1.ListOptions{}) {
		var p v1alpha1.Profile
		if err == nil {
			err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &p)
		}
		switch {
		case apierrors.IsForbidden(err):
			return nil, errForbidden
		case apierrors.IsNotFound(err):
			return nil, nil
		case err != nil:
			return nil, fmt.Errorf("listing Profiles: %w", err)
		}
		profiles = append(profiles, FromCluster(&p))
	}
	return profiles, nil
}
