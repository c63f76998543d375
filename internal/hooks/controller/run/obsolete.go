package run

import (
	"context"
	"errors"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// A Hook's kind may not be watched, so an open run looks for its object at a quarter of its age, within these bounds.
const (
	minObjectCheck = 3 * time.Second
	maxObjectCheck = 5 * time.Minute
	// objectChecksPerSecond is for all held requests together, after a burst.
	objectChecksPerSecond, objectCheckBurst = 5, 100
)

// obsolete says why run no longer matters, if so.
func (r *reconciler) obsolete(ctx context.Context, run *v1alpha1.HookRun, now time.Time) (v1alpha1.Cancellation, string, error) {
	installation, err := install.ReadInstallation(ctx, r.config.Client)
	if err != nil {
		return "", "", err
	}
	if installation.Disarmed != "" {
		return v1alpha1.CancelledDisarmed, "Interlock was disarmed " + text.Clip(installation.Disarmed, hookrun.MaxNote), nil
	}
	// An earlier change's refusal still answers requests, so a skip must still be able to overrule it.
	if successor := r.successor(ctx, run); successor != "" && (hookrun.Running(run) || hookrun.Stored(&run.Spec)) {
		return v1alpha1.CancelledSuperseded, "the object, the request or its Hooks changed, and run " + successor + " took over", nil
	}
	if run.Spec.Object.UID == "" || !r.mustCheckObject(run, now) {
		return "", "", nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	if run.Spec.Release != nil {
		why, message := r.releaseIsObsolete(ctx, run)
		return why, message, nil
	}
	object, err := r.config.Objects.Get(ctx, run.Spec.Object)
	if err != nil && !errors.Is(err, kube.ErrGone) {
		return "", "", nil // which leaves the run to its deadline
	}
	if why, message := noLongerWaits(&run.Spec, object); why != "" {
		return why, message, nil
	}
	if message := r.changedSince(ctx, run, object); message != "" {
		return v1alpha1.CancelledSuperseded, message, nil
	}
	return "", "", nil
}

// successor names the run that has taken run's place, if any.
func (r *reconciler) successor(ctx context.Context, run *v1alpha1.HookRun) string {
	runs := r.config.Runs.Of(ctx, &run.Spec)
	if len(runs) == 0 || hookrun.ChangeOf(&run.Spec).Generated || hookrun.Compare(runs[len(runs)-1], *run) <= 0 {
		return ""
	}
	return runs[len(runs)-1].Name
}

// mustCheckObject is always true before a decision, so that nobody approves what can no longer happen.
// Otherwise the check only tidies up after a request, and many open runs must not load the API server with it.
func (r *reconciler) mustCheckObject(run *v1alpha1.HookRun, now time.Time) bool {
	return hookrun.Undecided(run) || now.Sub(run.CreationTimestamp.Time) >= minObjectCheck && (hookrun.Stored(&run.Spec) || r.objectChecks.Allow())
}

// noLongerWaits says why object, which is nil if it is gone, no longer waits for a run, if so.
func noLongerWaits(spec *v1alpha1.HookRunSpec, object *unstructured.Unstructured) (v1alpha1.Cancellation, string) {
	ofDeletion := spec.Event == v1alpha1.Finalize || profile.IsPoint(spec.Event) || spec.Event == v1alpha1.BeforeDelete && hookrun.Stored(spec)
	switch {
	case object == nil, object.GetDeletionTimestamp() != nil && !ofDeletion && !match.OutlastsDeletion(spec.Event, hookrun.Stored(spec)):
		return v1alpha1.CancelledObjectGone, "the object is gone"
	case spec.Event == v1alpha1.Finalize && len(pending.FinalizingHooks(object)) == 0:
		return v1alpha1.CancelledReleased, "its finalizers were removed"
	case profile.IsPoint(spec.Event) && !pending.WaitsAt(object, spec):
		return v1alpha1.CancelledReleased, "the object no longer waits at this point"
	case spec.Hold == v1alpha1.HoldReconcile:
		if record, err := pending.Read(object); err == nil && record.Find(spec.Event) == nil {
			return v1alpha1.CancelledReleased, "the change was undone, or the hold removed"
		}
	}
	return "", ""
}

// changedSince says why a pass of run could no longer admit its request, if so. An error leaves the run to its deadline.
func (r *reconciler) changedSince(ctx context.Context, run *v1alpha1.HookRun, object *unstructured.Unstructured) string {
	const changed = "the object has changed since the request"
	spec := &run.Spec
	newer := object.GetGeneration() != spec.Object.Generation
	if hookrun.Stored(spec) || !change.Precedes(spec.Event) || !newer && spec.Object.Generation != 0 && !hookrun.ChangeOf(spec).Selection {
		return ""
	}
	if spec.Change == nil {
		if digest, err := r.config.Kinds.ContentDigest(ctx, object); err == nil && newer && digest != spec.ContentDigest {
			return changed
		}
		return ""
	}
	whole, err := store.ReadChange(ctx, r.config.Live, run)
	if err != nil {
		return ""
	}
	if path, found := (change.Shape{Fingerprint: r.config.Kinds.Fingerprint}).Overwritten(whole.Fields, object); found {
		return changed + ", in " + text.Clip(path, hookrun.MaxNote)
	}
	if newer && len(whole.Fields) == 0 {
		return changed
	}
	return ""
}
