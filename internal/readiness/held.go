package readiness

import (
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/text"
)

// HeldByHooks gives the verdict on an object that is paused until Hooks pass. Its status predates the change. It is not
// Suspended, because nobody asked for a pause, and it resumes by itself.
func HeldByHooks(object *unstructured.Unstructured) (Verdict, bool) {
	hooks := claim.Hooks(object)
	if len(hooks) == 0 {
		return Verdict{}, false
	}
	v := Verdict{State: Progressing, Message: "is held by hook " + strings.Join(hooks, " and hook ") + "; see `interlock runs`", Rule: annotationRule(claim.Annotation)}
	v.Fields = []string{expr.Child("$.metadata.annotations", claim.Annotation)}
	if deleted, ok := terminating(object); ok {
		v.State, v.Message, v.Fields = Terminating, deleted.Message+"; it "+v.Message, append(deleted.Fields, v.Fields...)
	}
	v.Message = text.Clip(v.Message, maxMessage)
	return v, true
}
