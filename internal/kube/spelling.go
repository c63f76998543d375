package kube

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/text"
)

// Misspells reports whether named is kind in the wrong case, in the plural, or without its group.
// A group with no dot counts as missing, since no custom kind can have it.
func Misspells(named, kind schema.GroupKind) bool {
	if named == kind || !strings.EqualFold(named.Group, kind.Group) && strings.Contains(named.Group, ".") {
		return false
	}
	plural, _ := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return strings.EqualFold(named.Kind, kind.Kind) || strings.EqualFold(named.Kind, plural.Resource)
}

// Mistypes reports whether named is one keystroke from kind. It may also be another kind, so ask only if none has that name.
func Mistypes(named, kind schema.GroupKind) bool {
	return named.Group == kind.Group && text.OneTypo(named.Kind, kind.Kind) || named.Kind == kind.Kind && text.OneTypo(named.Group, kind.Group)
}

// DidYouMean is the error for a kind that was named in the place of another.
func DidYouMean(named, meant schema.GroupKind) error {
	return fmt.Errorf("there is no kind %q in group %q; did you mean kind %s in group %q?", named.Kind, named.Group, meant.Kind, meant.Group)
}
