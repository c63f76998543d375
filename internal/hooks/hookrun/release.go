package hookrun

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"interlock.dev/interlock/api/v1alpha1"
)

// ReleaseLasts is how long the other writes of a release pass after its first.
const ReleaseLasts = time.Hour

// HelmRelease is the object of a run for a release of Helm. The API server has no such kind.
func HelmRelease(namespace, name string) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{APIVersion: "helm.sh/v1", Kind: "Release", Namespace: namespace, Name: name}
}

// IsHelmRelease reports whether object is one that HelmRelease returns.
func IsHelmRelease(object v1alpha1.ObjectReference) bool {
	return object == HelmRelease(object.Namespace, object.Name)
}

// UnderWay reports whether run's release has begun, and its writes still pass.
func UnderWay(run *v1alpha1.HookRun, now time.Time) bool {
	begunAt := run.Status.Release.BegunAt
	if run.Spec.Release != nil && run.Spec.Mode == v1alpha1.ModeAudit { // nothing was held, so it began at once
		begunAt = &run.CreationTimestamp
	}
	return begunAt != nil && !run.Status.Release.Ended && now.Before(begunAt.Add(ReleaseLasts))
}

// isSameRelease reports whether r and run have the same applier and operation, and start from the same revision.
func (r Request) isSameRelease(run *v1alpha1.HookRun) bool {
	had, want := run.Spec.Release, r.Release
	editsRecord := func(of *v1alpha1.RunRelease) bool { return of.Revision == of.PreviousRevision }
	return want == nil || had != nil && run.Spec.Requester == r.Requester && had.Operation == want.Operation && editsRecord(had) == editsRecord(want) &&
		run.Spec.Change.Base == r.Change.Base
}

// fitsRelease reports whether run could be for the release of r, whatever the content of its manifest.
func (r Request) fitsRelease(run *v1alpha1.HookRun) bool {
	switch {
	case r.Release == nil:
		return true
	case !r.isSameRelease(run), run.Status.Release.Ended, r.Release.ClusterWide && !run.Spec.Release.ClusterWide:
		return false
	case IsHelmRelease(r.Object):
		return true
	}
	// A GitOps controller's request has the one object that it writes.
	written, shown := r.Change.Objects[0], run.Spec.Change.Objects
	if i := slices.IndexFunc(shown, SameWrite(written)); i >= 0 {
		return shown[i].Digest == written.Digest
	}
	return !r.MustBeShown || written.Action == v1alpha1.ObjectDelete || TakesObjects(run)
}

// SameWrite matches an entry for the same object, if both delete it or neither does.
func SameWrite(a v1alpha1.ReleaseObject) func(v1alpha1.ReleaseObject) bool {
	return func(b v1alpha1.ReleaseObject) bool {
		return a.Name == b.Name && a.Kind == b.Kind && a.Namespace == b.Namespace && a.Group == b.Group && (a.Action == v1alpha1.ObjectDelete) == (b.Action == v1alpha1.ObjectDelete)
	}
}

// TakesObjects reports whether a GitOps controller's writes may still be added to run. Once someone has decided,
// the run shows what they saw.
func TakesObjects(run *v1alpha1.HookRun) bool {
	return run.Spec.Release != nil && !IsHelmRelease(run.Spec.Object) && Running(run) && !Decided(run)
}

// ShowsOtherNamespaces reports whether run has an object that is outside its own namespace.
func ShowsOtherNamespaces(run *v1alpha1.HookRun) bool {
	return slices.ContainsFunc(run.Spec.Change.Objects, func(o v1alpha1.ReleaseObject) bool { return o.Namespace != run.Spec.Object.Namespace })
}

// isOvertaken reports whether another revision has begun since runs[i], so that its pass would now undo that one.
func isOvertaken(runs []v1alpha1.HookRun, i int) bool {
	return runs[i].Spec.Release != nil && slices.ContainsFunc(runs[i+1:], func(later v1alpha1.HookRun) bool {
		return later.Status.Release.BegunAt != nil && later.Spec.Change.Base != runs[i].Spec.Change.Base
	})
}

func describeRelease(spec *v1alpha1.HookRunSpec) string {
	if spec.Release.Operation == v1alpha1.OperationApply {
		return fmt.Sprintf("revision %s of %s", spec.Release.Revision, Describe(spec.Object))
	}
	return fmt.Sprintf("the %s of %s", strings.ToLower(string(spec.Release.Operation)), Describe(spec.Object))
}
