package simulator

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// syncPod takes the Pod one step on. load has the number of Pods on each Node.
func (s *simulator) syncPod(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node, load map[string]int) error {
	deleted := pod.DeletionTimestamp != nil
	ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
	switch {
	case pod.Spec.NodeName == "" && !deleted && !ended && len(pod.Spec.SchedulingGates) == 0 && pod.Spec.SchedulerName == corev1.DefaultSchedulerName:
		return s.schedule(ctx, pod, nodes, load)
	case !slices.ContainsFunc(nodes, func(node *corev1.Node) bool { return node.Name == pod.Spec.NodeName }):
		return nil
	case deleted && ended:
		return s.remove(ctx, pod)
	case deleted, !ended && ofJob(pod):
		return s.setPhase(ctx, pod, corev1.PodSucceeded)
	case pod.Status.Phase == corev1.PodPending:
		return s.setPhase(ctx, pod, corev1.PodRunning)
	}
	return nil
}

func ofJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOf(pod)
	return owner != nil && owner.APIVersion == "batch/v1" && owner.Kind == "Job"
}

func (s *simulator) schedule(ctx context.Context, pod *corev1.Pod, nodes []*corev1.Node, load map[string]int) error {
	pods := s.client.CoreV1().Pods(pod.Namespace)
	node, whyNone := chooseNode(pod, nodes, load)
	if node != "" {
		load[node]++
		return pods.Bind(ctx, &corev1.Binding{
			ObjectMeta: metav1.ObjectMeta{Name: pod.Name, UID: pod.UID},
			Target:     corev1.ObjectReference{Kind: "Node", Name: node},
		}, metav1.CreateOptions{})
	}
	if slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled && c.Message == whyNone }) {
		return nil
	}
	pod = pod.DeepCopy()
	setCondition(pod, corev1.PodCondition{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: corev1.PodReasonUnschedulable, Message: whyNone})
	_, err := pods.UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

// setPhase reports that the Pod's containers are all running, or have all succeeded.
func (s *simulator) setPhase(ctx context.Context, pod *corev1.Pod, phase corev1.PodPhase) error {
	pod = pod.DeepCopy()
	status, now, running := &pod.Status, metav1.Now(), phase == corev1.PodRunning
	status.Phase, status.ObservedGeneration = phase, pod.Generation
	if status.StartTime == nil {
		s.started++
		status.StartTime, status.PodIP = &now, fmt.Sprintf("10.244.%d.%d", s.started>>8, s.started&0xff)
	}

	ready := corev1.PodCondition{Status: corev1.ConditionTrue}
	if !running {
		ready = corev1.PodCondition{Status: corev1.ConditionFalse, Reason: "PodCompleted"}
	}
	setCondition(pod, corev1.PodCondition{Type: corev1.PodInitialized, Status: corev1.ConditionTrue})
	for _, ready.Type = range []corev1.PodConditionType{corev1.ContainersReady, corev1.PodReady} {
		setCondition(pod, ready)
	}

	status.InitContainerStatuses, status.ContainerStatuses = nil, nil
	for _, c := range pod.Spec.InitContainers {
		sidecar := c.RestartPolicy != nil && *c.RestartPolicy == corev1.ContainerRestartPolicyAlways
		status.InitContainerStatuses = append(status.InitContainerStatuses, containerStatus(c, running && sidecar, *status.StartTime))
	}
	for _, c := range pod.Spec.Containers {
		status.ContainerStatuses = append(status.ContainerStatuses, containerStatus(c, running, *status.StartTime))
	}
	_, err := s.client.CoreV1().Pods(pod.Namespace).UpdateStatus(ctx, pod, metav1.UpdateOptions{})
	return err
}

func containerStatus(c corev1.Container, running bool, started metav1.Time) corev1.ContainerStatus {
	status := corev1.ContainerStatus{Name: c.Name, Image: c.Image, Ready: running, Started: &running}
	if running {
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: started}
	} else {
		status.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: started, FinishedAt: metav1.Now()}
	}
	return status
}

func setCondition(pod *corev1.Pod, condition corev1.PodCondition) {
	condition.LastTransitionTime = metav1.Now()
	others := slices.DeleteFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == condition.Type })
	pod.Status.Conditions = append(others, condition)
}

// remove ends the grace period of a Pod whose containers have stopped. Its finalizers may still keep it.
func (s *simulator) remove(ctx context.Context, pod *corev1.Pod) error {
	if grace := pod.DeletionGracePeriodSeconds; grace == nil || *grace == 0 {
		return nil
	}
	// No retries, or a delete that a Hook holds would hold up every other Pod.
	return s.client.CoreV1().RESTClient().Delete().Namespace(pod.Namespace).Resource("pods").Name(pod.Name).MaxRetries(0).
		Body(&metav1.DeleteOptions{GracePeriodSeconds: new(int64(0)), Preconditions: metav1.NewUIDPreconditions(string(pod.UID))}).
		Do(ctx).Error()
}
