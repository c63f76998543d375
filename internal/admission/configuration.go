package admission

import (
	"context"
	"fmt"
	"strings"

	admissionv1 "k8s.io/api/admissionregistration/v1"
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

	// enforcerDisabled keeps AKS from adding to each webhook's namespaceSelector. We would take that out again, without end.
	enforcerDisabled = "admissions.enforcer/disabled"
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
	if strings.HasSuffix(kind.Kind, "WebhookConfiguration") {
		applied.SetAnnotations(map[string]string{enforcerDisabled: "true"})
	}
	if err := c.Apply(ctx, client.ApplyConfigurationFromUnstructured(applied), client.FieldOwner(manager), client.ForceOwnership); err != nil {
		return fmt.Errorf("applying %s %s: %w", kind.Kind, ConfigurationName, err)
	}
	return nil
}

// ReadWebhooks returns the webhooks of both our configurations, in the form that has the fields of either.
func ReadWebhooks(ctx context.Context, reader client.Reader, options ...client.GetOption) (all []admissionv1.MutatingWebhook, _ error) {
	var validating admissionv1.ValidatingWebhookConfiguration
	var mutating admissionv1.MutatingWebhookConfiguration
	for _, configuration := range []client.Object{&validating, &mutating} {
		if err := reader.Get(ctx, client.ObjectKey{Name: ConfigurationName}, configuration, options...); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	for _, w := range validating.Webhooks {
		all = append(all, Mutating(w))
	}
	return append(all, mutating.Webhooks...), nil
}
