package hooks

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/admission"
)

// deleteForMove is what `clusterctl move` puts on an object that it has copied, just before it deletes it.
const deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

// leavesByMove is believed only by the holds that whoever can write the annotation could lift anyway.
func leavesByMove(object *unstructured.Unstructured) bool {
	_, found := object.GetAnnotations()[deleteForMove]
	return found
}

// notMoved is false for a move's delete by a user who may bypass the Hook. The API server evaluates it.
func notMoved(hook string) string {
	return fmt.Sprintf("!(oldObject.metadata.?annotations[?%s].hasValue() && %s)", admission.Quote(deleteForMove), mayBypass(hook))
}
