package pending

import (
	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
)

// Persisted reports whether object shows the event. It does not before the request arrives, or once it has been undone.
func (e Event) Persisted(s change.Shape, object *unstructured.Unstructured) bool {
	switch terminating := object.GetDeletionTimestamp() != nil; {
	case terminating || e.Event == v1alpha1.BeforeDelete:
		return terminating && e.Event == v1alpha1.BeforeDelete
	case change.Scales(e.Event):
		return change.Direction(*e.From, s.Replicas(object)) == e.Event
	}
	return e.Event == v1alpha1.BeforeCreate || e.Edited || e.From != nil && *e.From != s.Replicas(object)
}

// Edit keeps e.Revert leading back to what the controller last acted on, through a write from old to next.
func (e *Event) Edit(s change.Shape, old, next *unstructured.Unstructured) (err error) {
	original := change.Redacted(old)
	switch {
	case e.Edited && e.Revert == nil:
		return nil
	case e.Edited:
		if original, err = change.Patched(original, &runtime.RawExtension{Raw: e.Revert}); err != nil {
			return err
		}
	}
	held := s.ClaimedSwitches(old, next)
	e.Revert, err = change.MergePatch(s.Content(change.Redacted(next), held), s.Content(original, held))
	e.Edited = string(e.Revert) != "{}" || kube.IsSecret(next) // whose values are not in the difference
	return err
}

// Change is what a pass must cover. It is taken from the object as it is now, so a later write needs a later run.
func (e Event) Change(s change.Shape, object *unstructured.Unstructured) *v1alpha1.RunChange {
	if e.Event == v1alpha1.BeforeDelete {
		return nil
	}
	made, revert := &v1alpha1.RunChange{Base: e.Base}, []byte(e.Revert)
	switch e.Event {
	case v1alpha1.BeforeCreate:
		made.Digest = s.Digest([]any{s.Content(object, s.Switches()), s.Replicas(object)})
	case v1alpha1.BeforeUpdate:
		made.Digest = s.Digest(s.Content(object, s.Switches()))
	}
	if to := s.Replicas(object); e.From != nil && *e.From != to {
		made.Replicas = &v1alpha1.Replicas{From: *e.From, To: to}
		rescale, _ := change.MergePatch(object.Object, s.Scaled(object, *e.From).Object) // both are objects
		if !e.Edited {
			revert = rescale
		} else if revert != nil {
			revert, _ = jsonpatch.MergeMergePatches(revert, rescale) // as are these
		}
	}
	if revert != nil {
		made.Revert = &runtime.RawExtension{Raw: revert}
		next := change.Redacted(object)
		if old, err := change.Patched(next, made.Revert); err == nil { // whoever may edit the object can write anything there
			made.Diff = change.StoredDiff(old, next)
		}
	}
	return made
}
