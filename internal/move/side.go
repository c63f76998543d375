package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"golang.org/x/sync/errgroup"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

const (
	// RequestsAtOnce is so many that an API server in another region is kept busy.
	RequestsAtOnce = 48
	// fewObjects of one kind and namespace are read one by one. More are listed.
	fewObjects = 4
)

// Side is one of the two clusters. Its clients have no cache.
type Side struct {
	Client  client.Client
	Objects *kube.Client
	Host    string
}

func (s Side) writer() claim.Writer { return claim.Writer{Client: s.Client, Live: s.Client} }

// identity tells one cluster from another.
type identity struct {
	Host string `json:"host"`
	// UID is that of kube-system, if the user may read it. It is the same through every tunnel and load balancer.
	UID types.UID `json:"uid,omitempty"`
}

func (a identity) is(b identity) bool {
	if a.UID != "" && b.UID != "" {
		return a.UID == b.UID
	}
	return a.Host == b.Host
}

func (s Side) identity(ctx context.Context) (identity, error) {
	var ns corev1.Namespace
	if err := s.Client.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &ns); err != nil && !apierrors.IsForbidden(err) {
		return identity{}, fmt.Errorf("asking %s which cluster it is: %w", s.Host, err)
	}
	return identity{s.Host, ns.UID}, nil
}

// get returns nil if there is no such object or kind. An empty version stands for the preferred one.
func (s Side) get(ctx context.Context, id kube.ID, version string) (*unstructured.Unstructured, error) {
	resource, err := s.Objects.Resolve(ctx, id.GroupKind())
	var object *unstructured.Unstructured
	if err == nil {
		if !resource.Namespaced {
			id.Namespace = ""
		}
		object, err = s.Objects.Resource(resource.In(version).GroupVersionResource).Namespace(id.Namespace).Get(ctx, id.Name, metav1.GetOptions{})
	}
	switch {
	case apierrors.IsNotFound(err), errors.Is(err, kube.ErrNoSuchKind):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading %s at %s: %w", id, s.Host, err)
	}
	return object, nil
}

// read returns those of entries' objects that exist, whole.
func (s Side) read(ctx context.Context, entries []*Entry) (map[kube.ID]*unstructured.Unstructured, error) {
	type listKey struct {
		kind      schema.GroupVersionKind
		namespace string
	}
	wanted := map[listKey]map[kube.ID]bool{}
	for _, e := range entries {
		c := listKey{e.GroupKind().WithVersion(e.Version), e.Namespace}
		if wanted[c] == nil {
			wanted[c] = map[kube.ID]bool{}
		}
		wanted[c][e.ID] = true
	}
	type reading func(context.Context) ([]*unstructured.Unstructured, error)
	var readings []reading
	for c, ids := range wanted {
		if len(ids) > fewObjects {
			readings = append(readings, func(ctx context.Context) ([]*unstructured.Unstructured, error) {
				return s.listAmong(ctx, c.kind, c.namespace, ids)
			})
			continue
		}
		for id := range ids {
			readings = append(readings, func(ctx context.Context) ([]*unstructured.Unstructured, error) {
				object, err := s.get(ctx, id, c.kind.Version)
				if object == nil {
					return nil, err
				}
				return []*unstructured.Unstructured{object}, nil
			})
		}
	}
	var mu sync.Mutex
	found := map[kube.ID]*unstructured.Unstructured{}
	return found, each(ctx, readings, func(ctx context.Context, read reading) error {
		some, err := read(ctx)
		mu.Lock()
		defer mu.Unlock()
		for _, object := range some {
			found[kube.IDOf(object)] = object
		}
		return err
	})
}

func (s Side) listAmong(ctx context.Context, kind schema.GroupVersionKind, namespace string, ids map[kube.ID]bool) (found []*unstructured.Unstructured, err error) {
	resource, err := s.Objects.Resolve(ctx, kind.GroupKind())
	if err != nil {
		return nil, fmt.Errorf("at %s: %w", s.Host, err)
	}
	for object, err := range s.Objects.List(ctx, resource.In(kind.Version), namespace, metav1.ListOptions{}) {
		if err != nil {
			return nil, fmt.Errorf("listing %s at %s: %w", resource.GroupResource(), s.Host, err)
		}
		if ids[kube.IDOf(object)] {
			found = append(found, object)
		}
	}
	return found, nil
}

// each does the same to all entries, several at a time, and stops at the first error.
func each[T any](ctx context.Context, entries []T, do func(context.Context, T) error) error {
	group, running := errgroup.WithContext(ctx)
	group.SetLimit(RequestsAtOnce)
	for _, e := range entries {
		group.Go(func() error {
			if running.Err() != nil {
				return nil
			}
			// Not with running: a request that is cut off may still land, after we have given up the journal.
			return do(ctx, e)
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// upwards is each, for one level after another, from the last to the first.
func upwards(ctx context.Context, levels [][]*Entry, do func(context.Context, *Entry) error) error {
	for _, level := range slices.Backward(levels) {
		if err := each(ctx, level, do); err != nil {
			return err
		}
	}
	return nil
}
