package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

// Spec describes one controller.
type Spec struct {
	// Kinds are the kinds that the controller watches or reads from a cache, each named once.
	// It runs only while all of them are served and permitted.
	Kinds []Kind

	// Setup builds the reconciler and calls [Env.Watch] for the events that drive it. It is
	// called for every start and restart, once the caches are filled. ctx ends when that run
	// does. After an error or a panic the engine tries again.
	Setup func(ctx context.Context, env *Env) (reconcile.Reconciler, error)

	// Revision stands for whatever Setup has captured, since functions cannot be compared.
	// Change it to replace the controller. The UID and generation of the object that
	// configures the controller make a good one.
	Revision string

	// Workers is how many objects are reconciled at a time.
	// It defaults to the manager's MaxConcurrentReconciles, or else to 1.
	Workers int
}

// Kind names a kind, which need not exist yet, and says what a controller needs of it.
type Kind struct {
	// Group is the API group. It is empty for the core group.
	Group string

	// Version pins a version. If it is empty, the controller follows the version that the
	// API server prefers; see [Env.GVK].
	Version string

	// Kind is the name of the kind, such as "Deployment".
	Kind string

	// MetadataOnly caches objects as [k8s.io/apimachinery/pkg/apis/meta/v1.PartialObjectMetadata].
	// Otherwise they are [k8s.io/apimachinery/pkg/apis/meta/v1/unstructured.Unstructured].
	// Neither has managedFields.
	MetadataOnly bool

	// Verbs are the rights that the controller needs in all namespaces, besides list and watch.
	Verbs []string

	// SubresourceVerbs are the same for subresources, such as {"status": {"patch"}}.
	SubresourceVerbs map[string][]string
}

func (k Kind) groupKind() schema.GroupKind {
	return schema.GroupKind{Group: k.Group, Kind: k.Kind}
}

func (s *Spec) validate() error {
	switch {
	case s.Setup == nil:
		return errors.New("the spec needs a Setup function")
	case len(s.Kinds) == 0:
		return errors.New("the spec needs at least one kind")
	case s.Workers < 0:
		return fmt.Errorf("the spec has %d workers: give 1 or more, or 0 for the default", s.Workers)
	}
	seen := sets.New[schema.GroupKind]()
	for i, kind := range s.Kinds {
		if kind.Kind == "" {
			return fmt.Errorf("entry %d of Kinds needs a Kind", i)
		}
		if seen.Has(kind.groupKind()) {
			return fmt.Errorf("kind %s is named twice: merge the entries", kind.groupKind())
		}
		seen.Insert(kind.groupKind())
	}
	return nil
}

func (s *Spec) sameAs(other *Spec) bool {
	return other != nil && s.Revision == other.Revision && s.Workers == other.Workers &&
		equality.Semantic.DeepEqual(s.Kinds, other.Kinds)
}

func (s *Spec) names(gk schema.GroupKind) bool {
	return slices.ContainsFunc(s.Kinds, func(k Kind) bool { return k.groupKind() == gk })
}

// clone lets the caller reuse its slices and maps. It also sorts the kinds, so that
// a list built by ranging over a map does not look like a change.
func (s *Spec) clone() *Spec {
	clone := *s
	clone.Kinds = slices.SortedFunc(slices.Values(s.Kinds), func(a, b Kind) int {
		return strings.Compare(a.groupKind().String(), b.groupKind().String())
	})
	for i := range clone.Kinds {
		kind := &clone.Kinds[i]
		kind.Verbs = slices.Clone(kind.Verbs)
		kind.SubresourceVerbs = maps.Clone(kind.SubresourceVerbs)
		for subresource, verbs := range kind.SubresourceVerbs {
			kind.SubresourceVerbs[subresource] = slices.Clone(verbs)
		}
	}
	return &clone
}
