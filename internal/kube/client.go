package kube

import (
	"context"
	"errors"
	"net/http"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/api/v1alpha1"
)

const pageSize = 250

// ErrGone means that an object no longer exists, though another may have taken its name.
var ErrGone = errors.New("the object is gone")

// Client reads and writes objects of any kind, with no cache.
type Client struct {
	*Kinds
	Dynamic  dynamic.Interface
	rest     rest.Interface
	metadata metadata.Interface
}

// NewClient returns a Client that shares httpClient's connections.
func NewClient(config *rest.Config, httpClient *http.Client) (*Client, error) {
	d, err := discovery.NewDiscoveryClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	objects, err := dynamic.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	raw, err := rest.UnversionedRESTClientForConfigAndClient(dynamic.ConfigFor(config), httpClient)
	if err != nil {
		return nil, err
	}
	partial, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{NewKinds(d), objects, raw, partial}, nil
}

// Resource implements [dynamic.Interface].
func (c *Client) Resource(r schema.GroupVersionResource) dynamic.NamespaceableResourceInterface {
	return c.Dynamic.Resource(r)
}

// For returns the collection that holds ref.
func (c *Client) For(ref v1alpha1.ObjectReference) dynamic.ResourceInterface {
	version := schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).GroupVersion()
	return c.Resource(version.WithResource(ref.Resource)).Namespace(ref.Namespace)
}

// Get reads the object that ref names. It returns ErrGone if there is none, or its UID differs.
func (c *Client) Get(ctx context.Context, ref v1alpha1.ObjectReference) (*unstructured.Unstructured, error) {
	object, err := c.For(ref).Get(ctx, ref.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) || err == nil && object.GetUID() != ref.UID {
		return nil, ErrGone
	}
	return object, err
}

// Reference identifies object, which resource serves.
func Reference(object *unstructured.Unstructured, resource string) v1alpha1.ObjectReference {
	return v1alpha1.ObjectReference{
		APIVersion: object.GetAPIVersion(), Kind: object.GetKind(), Resource: resource,
		Namespace: object.GetNamespace(), Name: object.GetName(), UID: object.GetUID(), Generation: object.GetGeneration(),
	}
}
