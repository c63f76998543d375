package wait

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

// CheckSpelling refuses a manifest or a rule whose kind is nearly one that exists. Such a rule would be passed over,
// and such an object would count as deleted. client is nil offline.
func CheckSpelling(ctx context.Context, client *kube.Client, rules []*profile.Profile, manifests []*unstructured.Unstructured) error {
	if len(rules)+len(manifests) == 0 {
		return nil
	}
	known := sets.KeySet(readiness.DefinitionsIn(manifests))
	resembles := kube.Misspells
	var unanswered map[string]error
	if client == nil {
		known.Insert(readiness.BuiltInKinds()...)
		for _, p := range profile.Catalogue() {
			known.Insert(p.NamedKinds()...)
		}
	} else {
		served, failed, err := client.All(ctx)
		if err != nil {
			return err
		}
		for _, r := range served {
			known.Insert(r.GroupKind())
		}
		unanswered = failed
		resembles = func(named, kind schema.GroupKind) bool {
			return kube.Misspells(named, kind) || kube.Mistypes(named, kind)
		}
	}

	certain := sorted(known)
	for _, m := range manifests {
		kind := m.GroupVersionKind().GroupKind()
		if !known.Has(kind) && unanswered[kind.Group] == nil {
			if i := slices.IndexFunc(certain, func(k schema.GroupKind) bool { return resembles(kind, k) }); i >= 0 {
				return InputError{fmt.Errorf("%s %s: %w", kind.Kind, m.GetName(), kube.DidYouMean(kind, certain[i]))}
			}
		}
		known.Insert(kind) // it may arrive late
	}
	if err := profile.CheckKinds(rules, sorted(known)); err != nil {
		return InputError{err}
	}
	return nil
}

func sorted(kinds sets.Set[schema.GroupKind]) []schema.GroupKind {
	return slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}
