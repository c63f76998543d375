package wait

import (
	"context"
	"slices"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/readiness"
)

// This file is about objects that run to an end, and may be deleted before the wait is over.

var jobKind = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

// jobFailures are the reasons of the Event that the Job controller records for a failed Job.
var jobFailures = []string{
	batchv1.JobReasonBackoffLimitExceeded, batchv1.JobReasonDeadlineExceeded, batchv1.JobReasonPodFailurePolicy,
	batchv1.JobReasonMaxFailedIndexesExceeded, batchv1.JobReasonFailedIndexes,
}

// ended reports whether object has done its work for good.
func ended(object *unstructured.Unstructured) bool {
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	switch object.GroupVersionKind().GroupKind() {
	case jobKind:
		return findCondition(object, "Complete", "True").all || findCondition(object, "Failed", "True").all
	case pods.GroupKind():
		return phase == "Succeeded"
	case hookRunKind, localRunKind:
		return phase == string(v1alpha1.PhasePassed)
	}
	return false
}

// expires reports whether a Job asks to be deleted once it has ended.
func expires(job *unstructured.Unstructured) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(job.Object, "spec", "ttlSecondsAfterFinished")
	annotations := job.GetAnnotations()
	return ttl != nil || strings.Contains(annotations["helm.sh/hook-delete-policy"], "hook-succeeded") ||
		strings.Contains(annotations["argocd.argoproj.io/hook-delete-policy"], "HookSucceeded")
}

// endCountsAfterDeletion reports whether object stays done once it is deleted. It does not if it had ended before the
// wait began and nothing cleans it up, because whoever deletes such an object means to run it again.
func (e *entry) endCountsAfterDeletion(object *unstructured.Unstructured) bool {
	return ended(object) && (e.seenUnfinished || expires(object) || metav1.GetControllerOf(object) != nil || isRun(e.key.kind))
}

// withoutExpiry removes the deletionTimestamp of a Job that has expired, so that its result shows instead of Terminating.
func withoutExpiry(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object.GetDeletionTimestamp() != nil && object.GroupVersionKind().GroupKind() == jobKind && expires(object) && ended(object) {
		object = object.DeepCopy()
		object.SetDeletionTimestamp(nil)
	}
	return object
}

// endOfJob judges a Job that is gone by its Events, if they say how it ended.
func (t *tracker) endOfJob(ctx context.Context, e *entry) (readiness.Verdict, Outcome, bool) {
	if e.key.kind != jobKind || e.seenEnded || e.uid == "" && e.manifest != nil && !expires(e.manifest) {
		return readiness.Verdict{}, Unfinished, false
	}
	events := t.eventsAbout(ctx, e.key, e.uid)
	for _, event := range slices.Backward(events) {
		condition := map[string]any{"type": "Complete", "status": "True"}
		switch {
		case event.InvolvedObject.UID != events[len(events)-1].InvolvedObject.UID:
			continue // an earlier Job of that name
		case slices.Contains(jobFailures, event.Reason):
			condition = map[string]any{"type": "Failed", "status": "True", "reason": event.Reason, "message": event.Message}
		case event.Reason != "Completed":
			continue
		}
		job := &unstructured.Unstructured{Object: map[string]any{"status": map[string]any{"conditions": []any{condition}}}}
		job.SetGroupVersionKind(jobKind.WithVersion("v1"))
		v, outcome := t.goal.present(ctx, job, func() readiness.Verdict { return t.verdicts.Verdict(ctx, job, nil) })
		return newVerdict(v.State, v.Rule, v.Message+"; it has been deleted, and this is from its Events"), outcome, outcome != Unfinished
	}
	return readiness.Verdict{}, Unfinished, false
}
