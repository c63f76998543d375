package readiness

import (
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// CopiedStatusAge is how much older than its object a status must be to count as copied. The field managers of a
// create are dated before admission, and so a little before the object.
const CopiedStatusAge = time.Minute

// Moved gives the verdict on an object whose status was last written before the object was created. A move copies
// the status with its field managers, so that status is about another cluster.
func Moved(object *unstructured.Unstructured) (Verdict, bool) {
	written := lastWritten(object.Object, "f:status")
	if written.IsZero() || object.GetCreationTimestamp().Sub(written) < CopiedStatusAge {
		return Verdict{}, false
	}
	if _, own := builtIn(object.GroupVersionKind().GroupKind()); own {
		return Verdict{}, false // a move drops the status that built-in rules read
	}
	return Verdict{
		State: Progressing, Rule: "moved", Fields: []string{"$.metadata.creationTimestamp", "$.metadata.managedFields[*].time"},
		Message: "was moved here with its status, which no controller has written since; " +
			"check that its controller runs, or pass --accept Moved if that has nothing to change",
	}, true
}
