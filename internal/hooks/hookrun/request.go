package hookrun

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
)

// Request asks for the run that an event on an object needs. Its spec is that of the run that it would start.
type Request struct {
	v1alpha1.HookRunSpec
	// NotSelecting are the Hooks of the same kind that are known not to select the object.
	NotSelecting []v1alpha1.RunHook
	// ByController is set if the requester is a controller, which will ask again whatever it is told.
	ByController bool

	// Seen is what an until sees, as it came with the request. It is nil where there is no request.
	Seen *unstructured.Unstructured
	// IgnoredFields has the paths of those changed fields whose value may differ from a run's.
	IgnoredFields sets.Set[string]
	// Diff, if set, gives the diff for a new run. Most requests only repeat one.
	Diff func() string
	// Unmet names the Hooks whose pass would rest on something that is not true at this moment.
	Unmet []string
	// Together has the steps of all runs in the same delete of a namespace or CRD, if the request is part of one.
	Together []Period
	// AcceptedAt is when that delete was accepted, and zero until then.
	AcceptedAt time.Time

	// RecordDigest is a fingerprint of the Helm record that the request would store.
	RecordDigest string
	// MustBeShown is set if a pass covers a GitOps controller's write only if its run shows that write.
	MustBeShown bool
}

// Repeats reports whether r is the request that run is for, perhaps after a change elsewhere in the object.
func (r Request) Repeats(run *v1alpha1.HookRun) bool {
	had, want := ChangeOf(&run.Spec), ChangeOf(&r.HookRunSpec)
	// Our own claim raises the generation of what is stored, and a move takes the object as it is by then.
	// A release has it in its base.
	sameGeneration := Stored(&run.Spec) || r.Event == v1alpha1.BeforeMove || r.Release != nil || run.Spec.Object.Generation == r.Object.Generation
	switch {
	case !covers(had.Replicas, want.Replicas, r.ByController), !r.fitsRelease(run):
		return false
	case sameGeneration && had.Base == want.Base && had.Digest == want.Digest:
		return true
	case r.ContentDigest != "":
		return r.ContentDigest == run.Spec.ContentDigest
	case run.Status.AdmittedGeneration != nil && r.Object.Generation > *run.Status.AdmittedGeneration+1:
		// It takes two generations to make a change and undo it. After one, the admitted write has only lost a race.
		return false
	}
	d := change.CompareFields(had.Fields, want.Fields, r.IgnoredFields)
	return d.Same() && !d.Overwritten
}

// approversOf is how many people r needs for hook, if that is more than one.
func (r Request) approversOf(hook v1alpha1.RunHook) int32 {
	if i := slices.IndexFunc(r.Hooks, SameAs(hook)); i >= 0 {
		return r.Hooks[i].Approvers
	}
	return 0
}

// isRefusedBy reports whether r asks for what run has refused. Editing the object does not lift a refusal.
func (r Request) isRefusedBy(run *v1alpha1.HookRun) bool {
	had, want := ChangeOf(&run.Spec), ChangeOf(&r.HookRunSpec)
	return r.isSameRelease(run) && covers(had.Replicas, want.Replicas, false) && (had.Base == want.Base || !Stored(&run.Spec)) &&
		(had.Digest == want.Digest || change.CompareFields(had.Fields, want.Fields, r.IgnoredFields).Same())
}

// covers reports whether scaling as had includes scaling as want. An autoscaler seldom asks for the same count
// twice, so for a controller a shorter step in the same direction will do.
func covers(had, want *v1alpha1.Replicas, orShorter bool) bool {
	if had == nil || want == nil {
		return had == want
	}
	return *had == *want || orShorter && had.From == want.From &&
		change.Direction(want.From, want.To) == change.Direction(had.From, had.To) && change.Direction(want.To, had.To) == change.Direction(had.From, had.To)
}

// NearMiss explains how r differs from the latest unused pass that it seems to repeat, if there is one.
func NearMiss(runs []v1alpha1.HookRun, r Request, now time.Time) string {
	for i := range slices.Backward(runs) {
		run := &runs[i]
		if !Passed(run) || run.Status.AdmittedGeneration != nil || !InForce(run, nil, now) || !r.fitsRelease(run) {
			continue
		}
		if d := change.CompareFields(ChangeOf(&run.Spec).Fields, ChangeOf(&r.HookRunSpec).Fields, r.IgnoredFields); d.Shared > 0 && !d.Overwritten && !d.Same() {
			return d.Explain(run.Name)
		}
	}
	return ""
}
