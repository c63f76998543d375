package kube

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// IsEvent reports whether kind is Event, of either API group.
func IsEvent(kind schema.GroupKind) bool {
	return kind.Kind == "Event" && (kind.Group == "" || kind.Group == "events.k8s.io")
}

// SortedKinds returns the keys of a map or a set, by name.
func SortedKinds[M ~map[schema.GroupKind]V, V any](kinds M) []schema.GroupKind {
	return slices.SortedFunc(maps.Keys(kinds), func(a, b schema.GroupKind) int { return strings.Compare(a.String(), b.String()) })
}

// KindNames spells kinds as kubectl does: Deployment.apps.
func KindNames(kinds []schema.GroupKind) (names []string) {
	for _, kind := range kinds {
		names = append(names, kind.String())
	}
	return names
}
