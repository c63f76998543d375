package profile

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"interlock.dev/interlock/internal/kube"
)

// NamedKinds are the kinds that p spells out. Wildcards and categories are left out.
func (p *Profile) NamedKinds() []schema.GroupKind {
	var kinds []schema.GroupKind
	for _, pattern := range p.Spec.Kinds {
		if pattern.Kind != "" && pattern.Kind != "*" {
			kinds = append(kinds, schema.GroupKind{Group: pattern.Group, Kind: pattern.Kind})
		}
	}
	if p.Kapp != nil {
		kinds = appendMatchedKinds(kinds, p.Kapp.ResourceMatchers)
	}
	return kinds
}

func appendMatchedKinds(kinds []schema.GroupKind, matchers []resourceMatcher) []schema.GroupKind {
	for _, m := range matchers {
		switch {
		case m.Any != nil:
			kinds = appendMatchedKinds(kinds, m.Any.Matchers)
		case m.And != nil:
			kinds = appendMatchedKinds(kinds, m.And.Matchers)
		case m.Not != nil:
			kinds = appendMatchedKinds(kinds, []resourceMatcher{m.Not.Matcher})
		case m.GroupKind != nil:
			kinds = append(kinds, schema.GroupKind{Group: m.GroupKind.Group, Kind: m.GroupKind.Kind})
		case m.VersionKind != nil:
			kinds = append(kinds, schema.FromAPIVersionAndKind(m.VersionKind.APIVersion, m.VersionKind.Kind).GroupKind())
		case m.Named != nil:
			kinds = append(kinds, schema.GroupKind{Group: "*", Kind: m.Named.Kind})
		}
	}
	return kinds
}

// inGroupOf gives a kind whose group is a wildcard the group of other, if the wildcard covers that.
func inGroupOf(named, other schema.GroupKind) schema.GroupKind {
	if suffix, wild := strings.CutPrefix(named.Group, "*"); wild && strings.HasSuffix(other.Group, suffix) {
		named.Group = other.Group
	}
	return named
}

// CheckKinds refuses a rule for a kind that is not among known, but nearly is: it would never be used. A rule for a
// kind that resembles none is fine, since one file can serve many clusters.
func CheckKinds(rules []*Profile, known []schema.GroupKind) error {
	for _, p := range rules {
		for _, named := range p.NamedKinds() {
			if isKubernetes(named) || slices.ContainsFunc(known, func(k schema.GroupKind) bool { return inGroupOf(named, k) == k }) {
				continue
			}
			for _, k := range known {
				if as := inGroupOf(named, k); kube.Misspells(as, k) || kube.Mistypes(as, k) {
					return fmt.Errorf("%s: %w", p, kube.DidYouMean(named, k))
				}
			}
		}
	}
	return nil
}

// Misspelt finds a user's readiness rule that is clearly meant for kind, but misspells it.
func (s *Set) Misspelt(kind schema.GroupKind) (*Profile, error) {
	for _, e := range s.entries {
		if e.Origin == OriginCatalogue || !Ready(e.Profile) {
			continue
		}
		for _, named := range e.NamedKinds() {
			if kube.Misspells(inGroupOf(named, kind), kind) && !isKubernetes(named) {
				return e.Profile, kube.DidYouMean(named, kind)
			}
		}
	}
	return nil, nil
}

// isKubernetes is also true of kinds that only older clusters serve.
func isKubernetes(kind schema.GroupKind) bool {
	return len(scheme.Scheme.VersionsForGroupKind(kind)) > 0
}
