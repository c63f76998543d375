package admit

import (
	"context"
	"fmt"
	"slices"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/release"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// maxDiff is for one object of a GitOps controller, whose run must keep room for those that are still to come.
const maxDiff = release.MaxObjectBytes / 4

// judgeGitOps answers a write of a controller that a Profile describes, such as Flux's kustomize-controller.
func (r *request) judgeGitOps(ctx context.Context, w releaseWrite) (verdict, error) {
	h := r.handler
	owner, err := h.Owners.Of(ctx, w.object(), r.user())
	if err != nil || owner == nil || r.address.Local && owner.Ref.Namespace != r.hookNamespace() {
		return verdict{}, err
	}
	v := verdict{covered: w.hooks}
	if r.converted() || w.next == nil && w.old.GetDeletionTimestamp() != nil {
		return v, nil
	}
	written := r.writtenObject(w)
	entry := h.Owners.Entry(owner, fmt.Sprint(r.address.Local, w.mode), kube.IDOf(w.object()), written.Digest)
	if written.Digest != "" && owner.Has(entry) {
		return v, nil // it repairs drift
	}
	changes := written.Diff != "" || written.Truncated
	if written.Digest != "" && (!changes || !r.dryRun()) {
		v.admitted = func() { h.admitted.add(ctx, owner.Ref, entry, h.Owners.Remember) }
	}
	if !changes {
		return v, nil
	}
	for _, hook := range w.hooks {
		if err := h.Authors.CheckObject(ctx, hook, kube.Reference(w.object(), r.review.Resource.Resource)); err != nil {
			r.blamed = []string{hook.Name}
			return verdict{}, err
		}
	}
	wanted := r.runForGitOps(w, owner, written)
	// Once the revision has been applied, or this object has, other content can only come from outside the revision.
	wanted.MustBeShown = owner.Applied || owner.HasObjectOf(entry)
	r.joinOpenRun(ctx, wanted)
	if !r.dryRun() {
		v.wanted = wanted
	}
	return v, nil
}

// writtenObject has no digest for a delete, or if the write does not say which fields are the controller's.
func (r *request) writtenObject(w releaseWrite) v1alpha1.ReleaseObject {
	step := release.Step{ID: kube.IDOf(w.object()), Action: v1alpha1.ObjectUpdate, Old: w.old, Next: w.next}
	if w.old == nil {
		step.Action = v1alpha1.ObjectCreate
	} else if w.next == nil {
		step.Action = v1alpha1.ObjectDelete
	}
	written := release.Truncate([]v1alpha1.ReleaseObject{step.Show()}, maxDiff)[0]
	if manager := r.fieldManager(); w.next != nil && manager != "" {
		if applied := release.Applied(w.next, manager); len(applied) > 0 {
			written.Digest = change.Shape{Fingerprint: r.handler.Kinds.Fingerprint}.Digest([]any{step.ID, manager, applied})
		}
	}
	return written
}

func (r *request) runForGitOps(w releaseWrite, owner *gitops.Owner, written v1alpha1.ReleaseObject) *hookrun.Request {
	of := v1alpha1.RunRelease{
		Operation: v1alpha1.OperationApply, Revision: text.Clip(owner.Revision, 256), AppliedBy: &owner.Ref, ClusterWide: written.Namespace != owner.Ref.Namespace,
	}
	if owner.Object.GetDeletionTimestamp() != nil {
		of.Operation = v1alpha1.OperationDelete
	}
	wanted := r.releaseRequest(w, owner.Ref, of, match.Parts(w.hooks))
	wanted.Seen, wanted.Change = owner.Object, &v1alpha1.RunChange{Base: owner.Release, Digest: owner.Release, Objects: []v1alpha1.ReleaseObject{written}}
	return wanted
}

// joinOpenRun adds the object of wanted to the open run of its release, if there is one.
func (r *request) joinOpenRun(ctx context.Context, wanted *hookrun.Request) {
	runs, written := r.handler.Runs.Of(ctx, &wanted.HookRunSpec), wanted.Change.Objects[0]
	if len(runs) == 0 {
		return
	}
	run := &runs[len(runs)-1]
	if !hookrun.TakesObjects(run) || run.Spec.Requester != wanted.Requester || run.Spec.Change.Base != wanted.Change.Base {
		return
	}
	if !slices.ContainsFunc(run.Spec.Change.Objects, hookrun.SameWrite(written)) {
		r.handler.shown.add(ctx, run.Name, written, r.handler.Runs.AddObjects)
	}
	// If the dry runs have shown that the release reaches further, one wider run replaces this one now, and not halfway.
	wanted.Release.ClusterWide = wanted.Release.ClusterWide || run.Spec.Release.ClusterWide || hookrun.ShowsOtherNamespaces(run)
}
