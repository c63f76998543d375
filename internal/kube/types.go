package kube

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Lookup finds what a TYPE on kubectl's command line means: a plural, singular, kind or short name, alone or followed by
// .GROUP or .VERSION.GROUP, or else a category. If it means nothing, the error wraps ErrNoSuchKind.
func (k *Kinds) Lookup(ctx context.Context, word string) ([]Resource, error) {
	if s := k.current.Load(); k.isFresh(s, NamespaceKind) {
		if found := s.lookup(word); len(found) > 0 {
			return found, nil
		}
	}
	s, err := k.reload(ctx, schema.GroupKind{}) // which no snapshot has
	if err != nil {
		return nil, err
	}
	if found := s.lookup(word); len(found) > 0 {
		return found, nil
	}
	for group, err := range s.failed {
		if strings.HasSuffix(word, "."+group) {
			return nil, fmt.Errorf("discovering API group %q: %w", group, err)
		}
	}
	return nil, fmt.Errorf("%s: %w", word, ErrNoSuchKind)
}

func (s *snapshot) lookup(word string) []Resource {
	word = strings.ToLower(word)
	name, qualifier, _ := strings.Cut(word, ".")
	version, group, _ := strings.Cut(qualifier, ".")
	var exact, short, abridged, category []Resource
	for _, r := range slices.SortedFunc(maps.Values(s.resources), func(a, b Resource) int { return cmp.Compare(a.rank, b.rank) }) {
		switch {
		case slices.Contains(r.Categories, word):
			category = append(category, r)
		case qualifier == "" || qualifier == r.Group:
		case group == r.Group && slices.Contains(r.Versions, version):
			r = r.In(version)
		case strings.HasPrefix(r.Group, qualifier) && (name == r.Resource || name == r.singular || slices.Contains(r.shortNames, name)):
			abridged = append(abridged, r) // as in storageclass.storage
			continue
		default:
			continue
		}
		if name == r.Resource || name == cmp.Or(r.singular, r.Resource) || strings.EqualFold(name, r.Kind) {
			exact = append(exact, r)
		} else if slices.Contains(r.shortNames, name) {
			short = append(short, r)
		}
	}
	if named := slices.Concat(exact, short, abridged); len(named) > 0 {
		return named[:1]
	}
	return category
}
