package admission

import (
	"context"
	"fmt"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/apiutil"
)

// FieldManager is the name under which the operator writes.
const FieldManager = "interlock"

// Endpoint is how the API server reaches the operator.
type Endpoint struct {
	URL      string
	CABundle []byte
}

// At returns the client configuration of a webhook that is served at path.
func (e Endpoint) At(path string) admissionv1.WebhookClientConfig {
	return admissionv1.WebhookClientConfig{URL: new(e.URL + path), CABundle: e.CABundle}
}

// Apply writes one object of admission configuration, server-side, under the installation's name and ownership.
// Jobs that share an object each name a field manager of their own, and so leave each other's webhooks alone.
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
