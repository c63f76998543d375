package remote

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ClusterConfig returns the connection to a Cluster API Cluster, from the Secret <cluster>-kubeconfig in the
// Cluster's namespace. The reader should have no cache, or it would watch every Secret.
// apierrors.IsNotFound is true of the error while there is no such Secret.
func ClusterConfig(ctx context.Context, reader client.Reader, cluster client.ObjectKey) (*rest.Config, error) {
	name := client.ObjectKey{Namespace: cluster.Namespace, Name: cluster.Name + "-kubeconfig"}
	var secret corev1.Secret
	if err := reader.Get(ctx, name, &secret); err != nil {
		return nil, fmt.Errorf("reading Secret %s: %w", name, err)
	}
	kubeconfig := secret.Data["value"]
	if len(kubeconfig) == 0 {
		return nil, fmt.Errorf(`in Secret %s, the key "value" has no kubeconfig`, name)
	}
	config, err := Config(kubeconfig)
	if err != nil {
		return nil, fmt.Errorf("in Secret %s, %w", name, err)
	}
	return config, nil
}
