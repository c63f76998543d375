package match

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/webhook"
)

// AnyKind stands for all the kinds that a Hook's wildcards match.
var AnyKind = schema.GroupKind{Group: "*", Kind: "*"}

// Wildcards leave these out, since Kubernetes cannot work without writing them, or does not store them.
var (
	NotByWildcardGroups = slices.Concat(webhook.ExemptGroups, []string{"events.k8s.io", "coordination.k8s.io", "discovery.k8s.io", "authorization.k8s.io"})
	// NotByWildcardKinds are of the core group. A Namespace is among them because a request for one names it as its namespace.
	NotByWildcardKinds = []string{"Event", "Endpoints", "Binding", "Namespace"}
)

// splitKinds sorts a target's kinds into those that it names and its wildcards.
func splitKinds(t v1alpha1.Target) (named, wildcards []schema.GroupKind) {
	if len(t.Kinds) == 0 {
		return []schema.GroupKind{target.KindOf(t)}, nil
	}
	for _, pattern := range t.Kinds {
		switch kind := (schema.GroupKind{Group: pattern.Group, Kind: pattern.Kind}); {
		case strings.HasPrefix(kind.Group, "*") || kind.Kind == "*":
			wildcards = append(wildcards, kind)
		case !slices.Contains(named, kind):
			named = append(named, kind)
		}
	}
	return named, wildcards
}

// MatchesByWildcard reports whether a wildcard of the Hook matches kind, which must be namespaced.
func (h *Hook) MatchesByWildcard(kind schema.GroupKind) bool {
	if slices.Contains(NotByWildcardGroups, kind.Group) || kind.Group == "" && slices.Contains(NotByWildcardKinds, kind.Kind) || slices.Contains(h.Kinds, kind) {
		return false
	}
	return slices.ContainsFunc(h.Wildcards, func(pattern schema.GroupKind) bool {
		domain, wild := strings.CutPrefix(pattern.Group, "*")
		return (pattern.Kind == "*" || pattern.Kind == kind.Kind) && (wild && strings.HasSuffix(kind.Group, domain) || pattern.Group == kind.Group)
	})
}

// As returns the Hook as it applies to one of its kinds.
func (h *Hook) As(kind schema.GroupKind) *Hook {
	if h.Kind == kind {
		return h
	}
	one := *h
	one.Kind, one.ByWildcard = kind, !slices.Contains(h.Kinds, kind)
	if kind == kube.NamespaceKind { // which is in itself
		t := h.Spec.Target
		t.Group, t.Kind, t.Kinds = kind.Group, kind.Kind, nil
		one.Target, _ = target.Compile(t) // as it did for all kinds
	}
	return &one
}

// Covers reports whether the Hook names the kind of object, or matches it by a wildcard.
func (h *Hook) Covers(object *unstructured.Unstructured) bool {
	kind := object.GroupVersionKind().GroupKind()
	return slices.Contains(h.Kinds, kind) || object.GetNamespace() != "" && h.MatchesByWildcard(kind)
}
