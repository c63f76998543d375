package readiness

import (
	"context"
	"reflect"
	"regexp"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

const deadlineExceeded = "ProgressDeadlineExceeded"

var timedOutReplicaSet = regexp.MustCompile(`^ReplicaSet "([^"]+)" has timed out`)

// unlessRolledBack takes back a Deployment's failure if the deadline was that of an earlier rollout. After
// `kubectl rollout undo`, the controller observes the new generation, but keeps the condition until a count improves.
func (s *subject) unlessRolledBack(ctx context.Context, v Verdict) Verdict {
	progress := s.condition("Progressing")
	if v.State != Failed || progress.reason() != deadlineExceeded {
		return v
	}
	if named := timedOutReplicaSet.FindStringSubmatch(progress.text("message")); named != nil {
		below, _ := s.findDescendants(ctx, Pods) // without them, the times below decide
		i := slices.IndexFunc(below, func(o *unstructured.Unstructured) bool {
			return o.GroupVersionKind().GroupKind() == replicaSetKind && o.GetName() == named[1]
		})
		if i >= 0 && reflect.DeepEqual(podTemplate(below[i]), podTemplate(s.Unstructured)) {
			return v
		} else if i >= 0 {
			return newVerdict(Progressing, "is rolling back from ReplicaSet %s, which had timed out", named[1])
		}
	}
	timedOut, err := time.Parse(time.RFC3339, progress.text("lastUpdateTime"))
	v.Tentative = err == nil && !lastWritten(s.node, "f:spec", "f:template").Before(timedOut)
	return v
}

// podTemplate leaves out the label that a Deployment adds to the templates of its ReplicaSets.
func podTemplate(workload *unstructured.Unstructured) map[string]any {
	template, _, _ := unstructured.NestedMap(workload.Object, "spec", "template")
	unstructured.RemoveNestedField(template, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
	return template
}

// lastWritten is the latest write by a field manager that owns something at path. It is zero if there is none.
func lastWritten(object node, path ...string) (last time.Time) {
	for _, entry := range object.list("metadata", "managedFields") {
		if at, err := time.Parse(time.RFC3339, entry.text("time")); err == nil && entry.child("fieldsV1").has(path...) && at.After(last) {
			last = at
		}
	}
	return last
}
