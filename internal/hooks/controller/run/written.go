package run

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/kube"
)

// confirmWrite looks for the write that run has admitted, since another webhook may have refused it.
func (r *reconciler) confirmWrite(ctx context.Context, run *v1alpha1.HookRun, now time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	written, err := r.isWritten(ctx, run)
	cannotTell := apierrors.IsForbidden(err) || hookrun.ChangeOf(&run.Spec).Generated
	if written || cannotTell || now.Sub(run.Status.Admission.Time.Time) > hookrun.WrittenWithin(run) {
		run.Status.Admission.Written = &written
	}
}

func (r *reconciler) isWritten(ctx context.Context, run *v1alpha1.HookRun) (bool, error) {
	spec := &run.Spec
	if spec.Release != nil {
		return r.isReleased(ctx, run)
	}
	if spec.Event == v1alpha1.BeforeCreate {
		_, err := r.config.Objects.For(spec.Object).Get(ctx, spec.Object.Name, metav1.GetOptions{})
		return err == nil, err
	}
	object, err := r.config.Objects.Get(ctx, spec.Object)
	if spec.Event == v1alpha1.BeforeDelete {
		return errors.Is(err, kube.ErrGone) || err == nil && object.GetDeletionTimestamp() != nil, err
	} else if err != nil {
		return false, err
	}
	whole, err := store.ReadChange(ctx, r.config.Live, run)
	if err != nil {
		return false, err
	} else if len(whole.Fields) == 0 {
		return run.Status.AdmittedGeneration != nil && object.GetGeneration() > *run.Status.AdmittedGeneration, nil
	}
	_, changed := change.Shape{Fingerprint: r.config.Kinds.Fingerprint}.Overwritten(whole.Fields, object)
	return changed, nil
}

// isReleased reports whether the applier says that it has finished.
func (r *reconciler) isReleased(ctx context.Context, run *v1alpha1.HookRun) (bool, error) {
	object, of := run.Spec.Object, run.Spec.Release
	if !hookrun.IsHelmRelease(object) {
		owner, err := r.config.Owners.Get(ctx, object)
		if of.Operation == v1alpha1.OperationDelete {
			return errors.Is(err, kube.ErrGone), err
		}
		return err == nil && owner.Release == run.Spec.Change.Base && owner.Applied, err
	}
	if !run.Status.Release.Ended || of.Operation == v1alpha1.OperationUninstall {
		return run.Status.Release.Ended, nil
	}
	// A release that has failed also ends, with the next.
	name := match.HelmRecordPrefix + object.Name + ".v" + run.Status.Release.Revision
	record, err := r.config.Objects.For(v1alpha1.ObjectReference{APIVersion: "v1", Resource: "secrets", Namespace: object.Namespace}).Get(ctx, name, metav1.GetOptions{})
	return err == nil && (release.RevisionOf(record).Status == release.Deployed || release.RevisionOf(record).Status == "superseded"), err
}
