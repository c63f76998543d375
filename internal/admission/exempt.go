package admission

import (
	"context"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ReadExemptNamespaces returns the namespaces that the operator leaves alone, as [Namespaces] put them in its webhooks.
// It returns none if no webhook shows them.
func ReadExemptNamespaces(ctx context.Context, reader client.Reader) ([]string, error) {
	var validating admissionv1.ValidatingWebhookConfiguration
	var mutating admissionv1.MutatingWebhookConfiguration
	for _, configuration := range []client.Object{&validating, &mutating} {
		if err := reader.Get(ctx, client.ObjectKey{Name: ConfigurationName}, configuration); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
	}
	for _, w := range validating.Webhooks {
		mutating.Webhooks = append(mutating.Webhooks, Mutating(w))
	}
	for _, w := range mutating.Webhooks {
		if w.NamespaceSelector == nil || len(w.NamespaceSelector.MatchExpressions) == 0 {
			continue
		}
		// A target's own expressions come after ours.
		if first := w.NamespaceSelector.MatchExpressions[0]; first.Key == corev1.LabelMetadataName && first.Operator == metav1.LabelSelectorOpNotIn {
			return first.Values, nil
		}
	}
	return nil, nil
}
