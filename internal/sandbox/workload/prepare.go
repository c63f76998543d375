package workload

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox"
)

const operatorNamespace = "interlock-system"

// prepareNamespace lets the operator read the machines' bootstrap data.
func (c Cluster) prepareNamespace(ctx context.Context, admin client.Client) error {
	const role = "interlock-bootstrap-reader"
	for _, object := range []client.Object{
		&corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: c.Namespace}},
		&rbacv1.RoleBinding{
			ObjectMeta: metav1.ObjectMeta{Namespace: c.Namespace, Name: role},
			RoleRef:    rbacv1.RoleRef{Kind: "ClusterRole", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: operatorNamespace, Name: "interlock"}},
		},
	} {
		if err := admin.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("preparing namespace %s: %w", c.Namespace, err)
		}
	}
	return nil
}

// PrepareMove gives another sandbox what no move copies: the namespace, the operator's rights in it, and the MachineDriver.
// That sandbox needs Cluster API and the operator, but neither Pods nor a driver of its own.
func (c Cluster) PrepareMove(ctx context.Context, from, to *sandbox.Cluster) error {
	source, err := clientOf(from)
	if err != nil {
		return err
	}
	target, err := clientOf(to)
	if err != nil {
		return err
	}
	for _, part := range []struct {
		kind            schema.GroupVersionKind
		namespace, name string
	}{
		{corev1.SchemeGroupVersion.WithKind("Secret"), operatorNamespace, "sandbox-driver"},
		{v1alpha1.GroupVersion.WithKind("MachineDriver"), "", "sandbox"},
	} {
		object := &unstructured.Unstructured{}
		object.SetGroupVersionKind(part.kind)
		if err := source.Get(ctx, client.ObjectKey{Namespace: part.namespace, Name: part.name}, object); err != nil {
			return fmt.Errorf("reading the sandbox's driver: %w", err)
		}
		object.Object["metadata"] = map[string]any{"namespace": part.namespace, "name": part.name}
		if err := target.Create(ctx, object); client.IgnoreAlreadyExists(err) != nil {
			return fmt.Errorf("copying the sandbox's driver: %w", err)
		}
	}
	return c.prepareNamespace(ctx, target)
}
