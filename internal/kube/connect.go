package kube

import (
	"errors"

	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Connection has the clients with which a person reaches a cluster. Neither has a cache.
type Connection struct {
	// WithWatch reaches the kinds of NewScheme.
	client.WithWatch
	// Objects reaches kinds that are named at run time.
	Objects *Client
}

// Connect sends no request. The warnings about Objects' requests go to objectWarnings, and the others to config's handler.
func Connect(config *rest.Config, fieldOwner string, objectWarnings rest.WarningHandlerWithContext) (Connection, error) {
	scheme, err := NewScheme()
	if err != nil {
		return Connection{}, err
	}
	typed, err := client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: fieldOwner})
	if err != nil {
		return Connection{}, err
	}
	config = rest.CopyConfig(config)
	config.WarningHandlerWithContext = objectWarnings
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return Connection{}, err
	}
	objects, err := NewClient(config, httpClient)
	return Connection{typed, objects}, err
}

// NewScheme has Kubernetes' own kinds and Interlock's.
func NewScheme() (*runtime.Scheme, error) {
	scheme := runtime.NewScheme()
	return scheme, errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme))
}
