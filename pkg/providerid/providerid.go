// Package providerid compares the values of spec.providerID on machines and Nodes.
//
// Some providers spell one instance in several ways. This package knows those spellings, and takes any
// other difference for another instance. It never changes an ID: Cluster API links a Machine only to the
// Node that has the very same bytes.
package providerid

import (
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"
)

// maxLength is Cluster API's limit, in characters.
const maxLength = 512

// ID is a providerID as it was stored. Two IDs are == if they have the same bytes.
type ID struct{ stored string }

// Key identifies an instance. Two Keys are == only if their IDs are spellings of one instance.
// It is for maps and comparisons, and cannot be stored, since later versions may know more spellings.
type Key struct{ canonical string }

// Parse takes any text of 1 to 512 characters, as Cluster API does. Most IDs look like URLs, but none is
// one: empty segments count, and nothing is escaped.
func Parse(s string) (ID, error) {
	if s == "" {
		return ID{}, errors.New("the providerID is empty")
	}
	if n := utf8.RuneCountInString(s); n > maxLength {
		return ID{}, fmt.Errorf("the providerID has %d characters, and the limit is %d", n, maxLength)
	}
	return ID{s}, nil
}

// String returns the bytes that were parsed.
func (id ID) String() string { return id.stored }

// Provider returns the text before "://", or "" if there is no "://".
func (id ID) Provider() string {
	if provider, _, found := strings.Cut(id.stored, "://"); found {
		return provider
	}
	return ""
}

// Key returns the key of the ID's instance.
func (id ID) Key() Key { return Key{canonical(id.stored)} }

// Same reports whether a and b are spellings of one instance. What Parse refuses is the same as nothing.
func Same(a, b string) bool {
	x, errX := Parse(a)
	y, errY := Parse(b)
	return errX == nil && errY == nil && x.Key() == y.Key()
}
