// Package kube reads and writes objects of kinds that are named at run time, without caching them.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
)

const (
	// rediscoverAfter bounds the load that lookups of unknown kinds can cause, since tenants can name any.
	rediscoverAfter = time.Second
	// forgetAfter replaces a snapshot that was taken while discovery lagged behind a change.
	forgetAfter = 30 * time.Second
)

// ErrNoSuchKind means that discovery worked, and does not list the kind.
var ErrNoSuchKind = errors.New("the cluster does not serve this kind")

// Built-in kinds that Interlock treats in a way of their own.
var (
	NamespaceKind = schema.GroupKind{Kind: "Namespace"}
	PodKind       = schema.GroupKind{Kind: "Pod"}
	ConfigMapKind = schema.GroupKind{Kind: "ConfigMap"}
	CRDKind       = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// Resource is how the API server serves a kind, in its preferred version.
type Resource struct {
	schema.GroupVersionResource
	Kind       string
	Namespaced bool
	Verbs      []string
	Categories []string
	// Versions are all in which it is served.
	Versions []string

	shortNames []string
	singular   string
	// rank is its place in discovery, which decides between kinds of one name.
	rank int
}

// GroupKind is the kind that r serves.
func (r Resource) GroupKind() schema.GroupKind { return schema.GroupKind{Group: r.Group, Kind: r.Kind} }

// In returns r in that version, if it is served in it, and otherwise as it is.
func (r Resource) In(version string) Resource {
	if slices.Contains(r.Versions, version) {
		r.Version = version
	}
	return r
}

// Kinds resolves kinds to resources. Unlike a REST mapper it can forget, as CRDs come, go and change.
type Kinds struct {
	discovery discovery.DiscoveryInterfaceWithContext
	current   atomic.Pointer[snapshot]
	changes   atomic.Int64
	loading   sync.Mutex
	// isDefined, if set, reports whether a CRD serves a kind that is not among those discovered.
	isDefined func(ctx context.Context, kind schema.GroupKind, discovered []Resource) (bool, error)
}

type snapshot struct {
	resources map[schema.GroupKind]Resource
	// sorted has the resources by group and name.
	sorted  []Resource
	failed  map[string]error
	taken   time.Time
	changes int64
	// statusless has, by GroupVersionKind, the answers of Statusless.
	statusless sync.Map
	// withStatus are the resources with a status subresource.
	withStatus sets.Set[schema.GroupVersionResource]
	// scalable are the resources with a scale subresource. replicasPaths has, by GroupKind, the answers of ReplicasPaths.
	scalable      sets.Set[schema.GroupVersionResource]
	replicasPaths sync.Map
}

// NewKinds returns Kinds that ask the API server on first use.
func NewKinds(d discovery.DiscoveryInterfaceWithContext) *Kinds {
	return &Kinds{discovery: d}
}

// Forget makes the next lookup ask the API server again.
func (k *Kinds) Forget() { k.changes.Add(1) }

// Resolve finds the resource of kind. If there is none, the error wraps ErrNoSuchKind and suggests a near miss.
func (k *Kinds) Resolve(ctx context.Context, kind schema.GroupKind) (Resource, error) {
	s := k.current.Load()
	if !k.isFresh(s, kind) {
		var err error
		if s, err = k.reload(ctx, kind); err != nil {
			return Resource{}, err
		}
	}
	if resource, ok := s.resources[kind]; ok {
		return resource, nil
	}
	if err := s.failed[kind.Group]; err != nil {
		return Resource{}, fmt.Errorf("discovering API group %q: %w", kind.Group, err)
	}
	if k.isDefined != nil {
		if defined, err := k.isDefined(ctx, kind, s.sorted); err != nil {
			return Resource{}, fmt.Errorf("looking for the CRD of %s: %w", kind, err)
		} else if defined {
			return Resource{}, fmt.Errorf("discovery does not show %s yet", kind)
		}
	}
	return Resource{}, fmt.Errorf("%s: %w%s", kind, ErrNoSuchKind, s.suggest(kind))
}

// Categories are those of `kubectl get CATEGORY`. A kind that is not served has none.
func (k *Kinds) Categories(ctx context.Context, kind schema.GroupKind) ([]string, error) {
	resource, err := k.Resolve(ctx, kind)
	if errors.Is(err, ErrNoSuchKind) {
		return nil, nil
	}
	return resource.Categories, err
}

// All returns every resource, by group and name, and why some groups could not be discovered.
func (k *Kinds) All(ctx context.Context) (all []Resource, failed map[string]error, err error) {
	s, err := k.reload(ctx, NamespaceKind) // which every snapshot has
	if err != nil {
		return nil, nil, err
	}
	return slices.Clone(s.sorted), maps.Clone(s.failed), nil
}

func (k *Kinds) isFresh(s *snapshot, kind schema.GroupKind) bool {
	if s == nil || s.changes != k.changes.Load() || time.Since(s.taken) > forgetAfter {
		return false
	}
	_, known := s.resources[kind]
	return known || time.Since(s.taken) < rediscoverAfter
}

func (k *Kinds) reload(ctx context.Context, kind schema.GroupKind) (*snapshot, error) {
	k.loading.Lock()
	defer k.loading.Unlock()
	if s := k.current.Load(); k.isFresh(s, kind) {
		return s, nil
	}
	s := &snapshot{resources: map[schema.GroupKind]Resource{}, failed: map[string]error{}, changes: k.changes.Load()}
	s.scalable, s.withStatus = sets.New[schema.GroupVersionResource](), sets.New[schema.GroupVersionResource]()
	groups, lists, err := k.discovery.ServerGroupsAndResourcesWithContext(ctx)
	if failures, partial := discovery.GroupDiscoveryFailedErrorGroups(err); partial {
		for version, err := range failures {
			s.failed[version.Group] = err
		}
	} else if err != nil {
		return nil, fmt.Errorf("discovering the cluster's kinds: %w", err)
	}
	served := map[string][]metav1.APIResource{}
	for _, list := range lists {
		served[list.GroupVersion] = list.APIResources
	}
	for _, group := range groups {
		for _, version := range group.Versions {
			for _, r := range served[version.GroupVersion] {
				s.add(group, version.Version, r)
			}
		}
	}
	s.sorted = slices.SortedFunc(maps.Values(s.resources), func(a, b Resource) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Resource, b.Resource))
	})
	s.taken = time.Now()
	k.current.Store(s)
	return s, nil
}

// add keeps a kind in its group's preferred version, or else in the first that has it.
func (s *snapshot) add(group *metav1.APIGroup, version string, r metav1.APIResource) {
	if parent, subresource, found := strings.Cut(r.Name, "/"); found {
		switch resource := (schema.GroupVersionResource{Group: group.Name, Version: version, Resource: parent}); subresource {
		case "scale":
			s.scalable.Insert(resource)
		case "status":
			s.withStatus.Insert(resource)
		}
		return
	}
	kind := schema.GroupKind{Group: group.Name, Kind: r.Kind}
	resource, known := s.resources[kind]
	if !known {
		resource = Resource{
			GroupVersionResource: kind.WithVersion(version).GroupVersion().WithResource(r.Name),
			Kind:                 r.Kind, Namespaced: r.Namespaced, Verbs: r.Verbs, Categories: r.Categories,
			shortNames: r.ShortNames, singular: r.SingularName, rank: len(s.resources),
		}
	}
	resource.Versions = append(resource.Versions, version)
	s.resources[kind] = resource.In(group.PreferredVersion.Version)
}

// suggest recognizes the usual mistakes: a missing or wrong group, the wrong case, or the plural.
func (s *snapshot) suggest(kind schema.GroupKind) string {
	for _, r := range s.sorted {
		if strings.EqualFold(r.Kind, kind.Kind) || strings.EqualFold(r.Resource, kind.Kind) {
			return fmt.Sprintf(" (did you mean group %q, kind %s?)", r.Group, r.Kind)
		}
	}
	return ""
}
