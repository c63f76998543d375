package wait

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

// podControllers are the resources of the kinds that replace a failed Pod, by apiVersion and kind.
var podControllers = map[[2]string]string{
	{"apps/v1", "ReplicaSet"}: "replicasets", {"apps/v1", "StatefulSet"}: "statefulsets", {"apps/v1", "DaemonSet"}: "daemonsets",
	{"v1", "ReplicationController"}: "replicationcontrollers", {"batch/v1", "Job"}: "jobs",
}

// controllerState is a Pod's controller as it was last read.
type controllerState struct {
	readiness.Verdict
	err error
}

// replacedPod lets the controller of a failed Pod decide what that means to a selection. An evicted Pod stays for days
// beside its replacement, and a Job tries again. It reports false if nothing will replace the Pod.
func (t *tracker) replacedPod(ctx context.Context, e *entry, pod *unstructured.Unstructured, v readiness.Verdict) (readiness.Verdict, Outcome, bool) {
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return v, Failed, false
	}
	resource, replaces := podControllers[[2]string{owner.APIVersion, owner.Kind}]
	if !replaces {
		return v, Failed, false
	}
	state, read := t.controllers[owner.UID]
	if !read {
		var controller *unstructured.Unstructured
		controller, state.err = t.client.Get(ctx, v1alpha1.ObjectReference{
			APIVersion: owner.APIVersion, Kind: owner.Kind, Resource: resource, Namespace: pod.GetNamespace(), Name: owner.Name, UID: owner.UID,
		})
		if state.err == nil {
			state.Verdict = t.verdicts.Verdict(ctx, controller, nil)
		}
		t.controllers[owner.UID] = state
	}
	name := owner.Kind + " " + owner.Name
	// The controller's status lags behind a Pod that has only just failed, so trust it only from the second read.
	trusted := t.once || e.State == readiness.Failed && e.uid == pod.GetUID()
	switch {
	case errors.Is(state.err, kube.ErrGone), state.State == readiness.Failed && !state.Tentative:
		return v, Failed, false
	case state.err != nil:
		v = newVerdict(v.State, v.Rule, fmt.Sprintf("%s; whether %s has replaced it cannot be told: %v", v.Message, name, state.err))
	case state.State == readiness.Ready && trusted:
		return newVerdict(readiness.Ready, v.Rule, "has failed, and "+name+" has replaced it: "+v.Message), Done, true
	default:
		v = newVerdict(v.State, v.Rule, v.Message+"; "+name+" is to replace it")
	}
	v.Tentative = true
	return v, Unfinished, true
}
