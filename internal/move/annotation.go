package move

import (
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
)

// moveAnnotation is the annotation by which a move knows its objects, and keeps other moves away. It reads MOVE/DETAIL.
type moveAnnotation struct {
	move string
	// detail is, in the source, the generation before the claim, if the claim has raised it. At the target it is the digest of what was copied.
	detail string
}

// unfinished follows the digest until a copy has its status and field managers.
const unfinished = "-unfinished"

func annotationOf(object *unstructured.Unstructured) (m moveAnnotation) {
	if object != nil {
		value, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", claim.MoveAnnotation)
		m.move, m.detail, _ = strings.Cut(value, "/")
	}
	return m
}

// moveOf returns the ID of the move that object is part of, if any.
func moveOf(object *unstructured.Unstructured) string { return annotationOf(object).move }

func (m moveAnnotation) String() string { return m.move + "/" + m.detail }

func (m moveAnnotation) generation() int64 {
	generation, _ := strconv.ParseInt(m.detail, 10, 64) // none is 0
	return generation
}

func annotated(object *unstructured.Unstructured, key string) bool {
	_, found, _ := unstructured.NestedString(object.Object, "metadata", "annotations", key)
	return found
}
