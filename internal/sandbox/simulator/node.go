package simulator

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coordinationv1ac "k8s.io/client-go/applyconfigurations/coordination/v1"
	metav1ac "k8s.io/client-go/applyconfigurations/meta/v1"
)

// These are the kubelet's. Without a fresh Lease, kube-controller-manager takes a Node for lost.
const (
	leaseSeconds = 40
	renewPeriod  = 10 * time.Second
)

func (s *simulator) syncNode(ctx context.Context, node *corev1.Node) error {
	if time.Since(s.renewed[node.UID]) >= renewPeriod {
		lease := coordinationv1ac.Lease(node.Name, corev1.NamespaceNodeLease).
			WithOwnerReferences(metav1ac.OwnerReference().WithAPIVersion("v1").WithKind("Node").WithName(node.Name).WithUID(node.UID)).
			WithSpec(coordinationv1ac.LeaseSpec().WithHolderIdentity(node.Name).WithLeaseDurationSeconds(leaseSeconds).WithRenewTime(metav1.NowMicro()))
		leases := s.client.CoordinationV1().Leases(corev1.NamespaceNodeLease)
		if _, err := leases.Apply(ctx, lease, metav1.ApplyOptions{FieldManager: "simulator", Force: true}); err != nil {
			return err
		}
		s.renewed[node.UID] = time.Now()
	}
	if IsReady(node) {
		return nil
	}

	node = node.DeepCopy()
	now := metav1.Now()
	condition := func(kind corev1.NodeConditionType, status corev1.ConditionStatus, reason string) corev1.NodeCondition {
		return corev1.NodeCondition{Type: kind, Status: status, Reason: reason, LastHeartbeatTime: now, LastTransitionTime: now}
	}
	node.Status.Conditions = []corev1.NodeCondition{
		condition(corev1.NodeMemoryPressure, corev1.ConditionFalse, "KubeletHasSufficientMemory"),
		condition(corev1.NodeDiskPressure, corev1.ConditionFalse, "KubeletHasNoDiskPressure"),
		condition(corev1.NodePIDPressure, corev1.ConditionFalse, "KubeletHasSufficientPID"),
		condition(corev1.NodeReady, corev1.ConditionTrue, "KubeletReady"),
	}
	_, err := s.client.CoreV1().Nodes().UpdateStatus(ctx, node, metav1.UpdateOptions{})
	return err
}

// IsReady reports whether the Node's condition Ready is True.
func IsReady(node *corev1.Node) bool {
	return slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status == corev1.ConditionTrue
	})
}
