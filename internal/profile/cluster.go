package profile

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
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
			if profiles[i] = c.compiled[version]; profiles[i] == nil {
				profiles[i] = FromCluster(&list.Items[i])
			}
			compiled[version] = profiles[i]
		}
		c.compiled, c.set, c.revision = compiled, NewSet(nil, profiles), revision
	}
	return c.set, revision
}
