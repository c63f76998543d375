package reconciler

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/lifecycle"
)

// The reasons of a parent's Ready condition.
const (
	reasonReady         = "ChildrenReady"
	reasonChildNotReady = "ChildNotReady"
	reasonChildFailed   = "ChildFailed"
	reasonChildRefused  = "ChildRefused"
	reasonChildNotOurs  = "ChildNotOurs"
	reasonSyncFailed    = "SyncFailed"
	reasonFinalizing    = "Finalizing"
	reasonRollingOut    = "RollingOut"
	reasonNotSelected   = "NotSelected"

	maxMessage = 2048
)

var ourReasons = []string{
	reasonReady, reasonChildNotReady, reasonChildFailed, reasonChildRefused, reasonChildNotOurs, reasonSyncFailed, reasonFinalizing,
	reasonRollingOut, reasonNotSelected,
}

type childVerdict struct {
	kube.ID
	readiness.Verdict
}

// readinessProblem names the child that is furthest from ready, or is nil if all are ready.
func readinessProblem(children []childVerdict) *condition.Problem {
	unready := slices.DeleteFunc(slices.Clone(children), func(c childVerdict) bool { return c.State == readiness.Ready })
	if len(unready) == 0 {
		return nil
	}
	slices.SortFunc(unready, func(a, b childVerdict) int { return cmp.Compare(a.String(), b.String()) })
	worst, reason := unready[0], reasonChildNotReady
	if i := slices.IndexFunc(unready, func(c childVerdict) bool { return c.State == readiness.Failed && !c.Tentative }); i >= 0 {
		worst, reason = unready[i], reasonChildFailed
	}
	problem := condition.Problemf(reason, "%s %s is %s: %s", worst.Kind, worst.Name, worst.State, worst.Message)
	if len(unready) > 1 {
		problem.Message += fmt.Sprintf(" (%d children are not ready)", len(unready))
	}
	return problem
}

// setStatus gives parent the status that sync wants, with observedGeneration and Ready. Sync may say that the parent
// is not ready, by a condition of its own, but cannot say that it is.
func setStatus(parent object, wanted map[string]any, problem *condition.Problem, now time.Time) {
	before := conditionsIn(statusOf(parent))
	own := conditionsIn(wanted)[v1alpha1.ConditionReady]
	ready := condition.Ready(parent.GetGeneration(), problem, reasonReady, "all children are ready")
	if problem == nil && own != nil && !isOurs(own) && field(own, "status") != string(metav1.ConditionTrue) {
		ready = condition.Ready(parent.GetGeneration(), &condition.Problem{Reason: cmp.Or(field(own, "reason"), "NotReady"), Message: field(own, "message")}, "", "")
	}
	ready.Message, ready.LastTransitionTime = text.Clip(ready.Message, maxMessage), metav1.NewTime(now)
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&ready) // a plain struct
	if was := before[v1alpha1.ConditionReady]; field(was, "status") == string(ready.Status) && field(was, "lastTransitionTime") != "" {
		fields["lastTransitionTime"] = field(was, "lastTransitionTime")
	}

	status := withoutOurs(runtime.DeepCopyJSON(wanted))
	others, _ := status["conditions"].([]any)
	conditions := append(others, fields)
	if paused := before[lifecycle.ConditionPaused]; paused != nil {
		conditions = append(conditions, paused)
	}
	status["conditions"], status["observedGeneration"] = conditions, parent.GetGeneration()
	parent.Object["status"] = status
}

func statusOf(parent object) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(parent.Object, "status")
	status, _ := value.(map[string]any)
	return status
}

func conditionsIn(status map[string]any) map[string]any {
	byType := map[string]any{}
	list, _ := status["conditions"].([]any)
	for _, c := range list {
		byType[field(c, "type")] = c
	}
	return byType
}

// isOurs recognizes our own Ready when sync sends the parent's status back. The reason is not enough, since sync may use the same.
func isOurs(ready any) bool {
	return slices.Contains(ourReasons, field(ready, "reason")) && field(ready, "lastTransitionTime") != ""
}

// withoutBareReady hides a Ready from which the CRD's schema has pruned the fields that isOurs needs.
// If sync sent it back, the parent would never be ready.
func withoutBareReady(parent object) object {
	ready := conditionsIn(statusOf(parent))[v1alpha1.ConditionReady]
	if ready == nil || field(ready, "reason") != "" && field(ready, "lastTransitionTime") != "" {
		return parent
	}
	parent = parent.DeepCopy()
	status := statusOf(parent)
	list, _ := status["conditions"].([]any)
	status["conditions"] = slices.DeleteFunc(list, func(c any) bool { return field(c, "type") == v1alpha1.ConditionReady })
	return parent
}

// withoutOurs is a shallow copy of status with only what sync decides.
func withoutOurs(status map[string]any) map[string]any {
	theirs := map[string]any{}
	maps.Copy(theirs, status)
	delete(theirs, "observedGeneration")
	delete(theirs, "conditions")
	list, _ := status["conditions"].([]any)
	if list = slices.DeleteFunc(slices.Clone(list), func(c any) bool {
		return field(c, "type") == v1alpha1.ConditionReady || field(c, "type") == lifecycle.ConditionPaused
	}); len(list) > 0 {
		theirs["conditions"] = list
	}
	return theirs
}
