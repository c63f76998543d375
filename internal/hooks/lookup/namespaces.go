package lookup

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// Namespaces reads each namespace once, and live, since a label must count from the moment that it is set.
// It serves one request, and is not safe for concurrent use.
type Namespaces struct {
	live  client.Reader
	known map[string]*metav1.ObjectMeta
}

// NewNamespaces returns a reader that knows no namespace yet.
func NewNamespaces(live client.Reader) *Namespaces {
	return &Namespaces{live, map[string]*metav1.ObjectMeta{}}
}

// Get returns a namespace's metadata, which is empty if it does not exist.
func (n *Namespaces) Get(ctx context.Context, name string) (*metav1.ObjectMeta, error) {
	if n.known[name] == nil {
		var namespace corev1.Namespace
		if err := n.live.Get(ctx, client.ObjectKey{Name: name}, &namespace); client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading namespace %s: %w", name, err)
		}
		n.known[name] = &namespace.ObjectMeta
	}
	return n.known[name], nil
}

// Labels is for a [match.Matcher].
func (n *Namespaces) Labels(ctx context.Context, name string) (labels.Set, error) {
	namespace, err := n.Get(ctx, name)
	if err != nil {
		return nil, err
	}
	return namespace.Labels, nil
}
