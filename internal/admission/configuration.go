package admission

import (
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

const (
	// FieldManager is the name under which the operator writes.
	FieldManager = "interlock"
	// The jobs share the mutating configuration, so each writes it under a name of its own.
	HooksManager, PauseManager, ReportManager = FieldManager + "-hooks", FieldManager + "-pause", FieldManager + "-report"
)

// Apply writes one object of admission configuration, server-side, under the installation's name and ownership.
func (i Installation) Apply(ctx context.Context, c client.Client, manager string, object client.Object) error {
	kind, err := apiutil.GVKForObject(object, c.Scheme())
	if err != nil {
		return err
	}
	content, err := runtime.DefaultUnstructuredConverter.ToUnstructured(object)
	if err != nil {
		return err
	}
	applied := &unstructured.Unstructured{Object: content}
	applied.SetGroupVersionKind(kind)
	applied.SetName(ConfigurationName)
	applied.SetOwnerReferences([]metav1.OwnerReference{i.owner})
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(manager), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", kind.Kind, ConfigurationName, err)
	}
	return nil
}
