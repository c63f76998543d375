package move

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
)

// mark is the annotation by which a move knows its objects, and keeps other moves away. It reads MOVE/DETAIL.
type mark struct {
	move string
	// detail is, in the source, the generation before the hold, if the hold has raised it. At the target it is the digest of what was copied.
	detail string
}

// unfinished follows the digest until a copy has its status and field managers.
const unfinished = "-unfinished"

func markOf(object *unstructured.Unstructured) (m mark) {
	if object != nil {
		value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", claim.MoveAnnotation)
		m.move, m.detail, _ = strings.Cut(value, "/")
	}
	return m
}

func (m mark) String() string { return m.move + "/" + m.detail }

func (m mark) generation() int64 {
	generation, _ := strconv.ParseInt(m.detail, 10, 64) // none is 0
	return generation
}

func annotated(object *unstructured.Unstructured, key string) bool {
	_, found, _ := unstructured.NestedString(object.Object, "metadata", "annotations", key)
	return found
}
