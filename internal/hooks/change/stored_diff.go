package change

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// maxStoredDiff fits in a run beside the largest patch and fields.
const maxStoredDiff = 64 << 10

// DiffIsCut is the last line of a diff that a run had no room for.
const DiffIsCut = "... the rest is cut\n"

// StoredDiff is Diff, in the room that a run for one object has for it.
func StoredDiff(old, next *unstructured.Unstructured) string {
	diff, cut := FirstLines(Diff(old, next), maxStoredDiff)
	for SizeOfText(diff) > maxStoredDiff {
		diff, cut = FirstLines(diff, len(diff)*3/4)
	}
	if cut {
		diff += DiffIsCut
	}
	return diff
}

// FirstLines returns the whole lines of text that fit in limit bytes, and whether that is not all.
func FirstLines(text string, limit int) (string, bool) {
	if len(text) <= limit {
		return text, false
	}
	return text[:strings.LastIndexByte(text[:limit], '\n')+1], true
}
