package admission

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
