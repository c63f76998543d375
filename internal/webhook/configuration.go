package webhook

import (
	"context"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/install"
)

// ReadWebhooks returns the webhooks of both our configurations.
func ReadWebhooks(ctx context.Context, reader client.Reader, options ...client.GetOption) (all []Webhook, _ error) {
	var validating registrationv1.ValidatingWebhookConfiguration
	var mutating registrationv1.MutatingWebhookConfiguration
	for _, configuration := range []client.Object{&validating, &mutating} {
		if err := reader.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, configuration, options...); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	for _, w := range validating.Webhooks {
		all = append(all, Webhook{
			Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
			NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
			SideEffects: w.SideEffects, TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
		})
	}
	return append(all, mutating.Webhooks...), nil
}

// ReadExemptNamespaces returns the namespaces that the operator leaves alone, as [Namespaces] put them in its webhooks.
// It returns none if no webhook shows them.
func ReadExemptNamespaces(ctx context.Context, reader client.Reader) ([]string, error) {
	webhooks, err := ReadWebhooks(ctx, reader)
	for _, w := range webhooks {
		if w.NamespaceSelector == nil || len(w.NamespaceSelector.MatchExpressions) == 0 {
			continue
		}
		// A target's own expressions come after ours.
		if first := w.NamespaceSelector.MatchExpressions[0]; first.Key == corev1.LabelMetadataName && first.Operator == metav1.LabelSelectorOpNotIn {
			return first.Values, nil
		}
	}
	return nil, err
}
