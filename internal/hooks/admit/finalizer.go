package admit

import (
	"context"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/pending"
)

// addFinalizers gives a new object its finalizers and the annotations of its points. Otherwise it could be deleted
// before the object controller has seen it.
func (r *request) addFinalizers(ctx context.Context) (admission.Response, error) {
	object, err := change.Decode(r.review.Object)
	if err != nil || r.dryRun() || pending.LeavesByMove(object) {
		return allow(), err
	}
	// Both together, since each list of finalizers replaces the last.
	kind, all := object.GroupVersionKind().GroupKind(), r.handler.Hooks
	hooks := slices.Concat(all.Cluster.Index.For(kind, r.review.Namespace), all.Local.Index.For(kind, r.review.Namespace))
	selecting, err := r.matcher().SelectStored(ctx, hooks, v1alpha1.Finalize, object)
	if err != nil {
		return allow(), err
	}
	pending.SetFinalizers(object, selecting)

	points, err := r.handler.Kinds.PointsOf(ctx, object)
	if err != nil {
		return allow(), err
	}
	for _, point := range points {
		if selecting, err = r.matcher().SelectStored(ctx, hooks, v1alpha1.Event(point.Name), object); err != nil {
			return allow(), err
		}
		pending.SetPoint(object, point, selecting)
	}
	return r.amend(object)
}
