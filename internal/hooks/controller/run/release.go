package run

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// askForDryRuns has a GitOps controller try once more. Its dry runs came before the run began, and now add to it.
// If they show objects in other namespaces, it tries again, and that write starts the wider run which those need.
func (r *reconciler) askForDryRuns(ctx context.Context, run *v1alpha1.HookRun) error {
	if !hookrun.TakesObjects(run) || run.Status.Release.Retried && (run.Spec.Release.ClusterWide || !hookrun.ShowsOtherNamespaces(run)) {
		return nil
	}
	// Without the right, its own next try will do. The Hook's status names the right.
	if err := r.config.Owners.Retry(ctx, run.Spec.Object, r.config.Clock.Now()); err != nil && !apierrors.IsForbidden(err) && !apierrors.IsNotFound(err) {
		return fmt.Errorf("asking %s to try again: %w", hookrun.Describe(run.Spec.Object), err)
	}
	run.Status.Release.Retried = true
	return nil
}

// releaseIsObsolete says why the run of a GitOps controller no longer matters, if so. An error leaves the run to its deadline.
func (r *reconciler) releaseIsObsolete(ctx context.Context, run *v1alpha1.HookRun) (v1alpha1.Cancellation, string) {
	switch owner, err := r.config.Owners.Get(ctx, run.Spec.Object); {
	case errors.Is(err, kube.ErrGone):
		return v1alpha1.CancelledObjectGone, "the object is gone"
	case err == nil && owner.Release != run.Spec.Change.Base:
		return v1alpha1.CancelledSuperseded, text.Clip(fmt.Sprintf("the %s has changed, or moved on; its revision is now %s", owner.Ref.Kind, owner.Revision), hookrun.MaxNote)
	}
	return "", ""
}
