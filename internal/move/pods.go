package move

import (
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

// This file checks that the target would run a workload's Pods. It accepts a workload whose Pods it would refuse,
// and that would show only once the source's had gone.

// podOf returns a Pod like those that workload makes, or the workload itself if it is a Pod.
func podOf(workload *unstructured.Unstructured) *unstructured.Unstructured {
	if isOneOf(workload, "Pod") {
		return workload
	}
	path := []string{"spec", "template"}
	if isOneOf(workload, "CronJob.batch") {
		path = append([]string{"spec", "jobTemplate"}, path...)
	}
	pod := &unstructured.Unstructured{}
	pod.Object, _, _ = unstructured.NestedMap(workload.Object, path...)
	pod.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Pod"))
	pod.SetNamespace(workload.GetNamespace())
	pod.SetName("")
	pod.SetGenerateName(workload.GetName() + "-")
	return pod
}

// checkPods runs for the workloads that the target lacks. absent has all the entries that it lacks.
func (m *Mover) checkPods(ctx context.Context, p *Plan, entries []*Entry, absent map[kube.ID]bool) error {
	for _, e := range entries {
		if !absent[e.ID] || !isWorkload(e.source) {
			continue
		}
		if replicas, found, _ := unstructured.NestedInt64(e.source.Object, "spec", "replicas"); found && replicas == 0 {
			continue
		}
		if err := m.checkNodes(ctx, p, e); err != nil {
			return err
		}
		// A bare Pod has had its dry run. A new namespace has the source's Pod Security labels, and no quota.
		if isOneOf(e.source, "Pod") || absent[kube.ID{Kind: kube.NamespaceKind.Kind, Name: e.Namespace}] {
			continue
		}
		if err := m.tryPod(ctx, p, e, absent); err != nil {
			return err
		}
	}
	return nil
}

// checkNodes only warns, since an autoscaler may add Nodes.
func (m *Mover) checkNodes(ctx context.Context, p *Plan, e *Entry) error {
	selector, _, _ := unstructured.NestedStringMap(podOf(e.source).Object, "spec", "nodeSelector")
	if len(selector) == 0 {
		return nil
	}
	var nodes corev1.NodeList
	switch err := m.Target.Client.List(ctx, &nodes, client.MatchingLabels(selector), client.Limit(1)); {
	case apierrors.IsForbidden(err):
	case err != nil:
		return fmt.Errorf("listing the Nodes at %s: %w", m.Target.Host, err)
	case len(nodes.Items) == 0:
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s runs only on Nodes with %s, and the target has none now", e.ID, labels.Set(selector)))
	}
	return nil
}

// tryPod puts one Pod before the target's admission: Pod Security, quotas, LimitRanges and policies.
func (m *Mover) tryPod(ctx context.Context, p *Plan, e *Entry, absent map[kube.ID]bool) error {
	pods := collection{atTarget: true, resource: corev1.Resource("pods"), namespace: e.Namespace}
	if allowed, err := m.may(ctx, pods, "create", ""); err != nil {
		return err
	} else if !allowed {
		p.Warnings = append(p.Warnings, fmt.Sprintf("you may not create %s, so it is not known whether those of %s would be accepted", pods, e.ID))
		return nil
	}
	pod := podOf(e.source)
	// Admission stops at the first object that it misses, and the move brings these.
	if absent[createdAfter(pod)] {
		unstructured.RemoveNestedField(pod.Object, "spec", "serviceAccountName")
		unstructured.RemoveNestedField(pod.Object, "spec", "serviceAccount")
	}
	if absent[kube.ID{Group: "scheduling.k8s.io", Kind: "PriorityClass", Name: stringAt(pod, "spec", "priorityClassName")}] {
		unstructured.RemoveNestedField(pod.Object, "spec", "priorityClassName")
	}
	// Policies often forbid Pods that have no controller.
	pod.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: e.source.GetAPIVersion(), Kind: e.Kind, Name: e.Name, UID: "dry-run", Controller: new(true)}})

	defaultAccount := kube.ID{Kind: accountKind.Kind, Name: "default"}
	switch err := m.Target.Client.Create(ctx, pod, client.DryRunAll, asMover); {
	case err == nil:
	case isMissedBy(err, defaultAccount), slices.ContainsFunc(e.needs, func(id kube.ID) bool { return absent[id] && isMissedBy(err, id) }):
	case apierrors.IsForbidden(err) && !isFromPolicy(err):
		e.refuse("would have no Pods at the target: %v", err)
	default: // a webhook or policy may treat the workload's controller otherwise than it treats the user
		p.Warnings = append(p.Warnings, fmt.Sprintf("%s may have no Pods at the target, which has refused one in a dry run: %v", e.ID, err))
	}
	return nil
}

// isFromPolicy reports whether err is the denial of an admission webhook or a ValidatingAdmissionPolicy.
func isFromPolicy(err error) bool {
	return strings.Contains(err.Error(), "denied the request") || strings.Contains(err.Error(), "denied request")
}
