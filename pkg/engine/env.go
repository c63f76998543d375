package engine

import (
	"fmt"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
)

// OwnerIndex is an index of every cached kind. To list what an object owns, pass
//
//	client.MatchingFields{engine.OwnerIndex: string(owner.GetUID())}
const OwnerIndex = "metadata.ownerReferences.uid"

// Env is the cluster as one run of a controller sees it. It must not outlive that run.
type Env struct {
	// Client reads the spec's kinds from the cache, when asked for the version and the type
	// that are cached. Every other read goes to the API server and starts no watch.
	Client client.Client

	// APIReader always reads from the API server.
	APIReader client.Reader

	informers map[schema.GroupKind]*sharedInformer

	mu      sync.Mutex
	watches []watchRequest
	sealed  bool
}

func newEnv(mgr manager.Manager, informers []*sharedInformer) (*Env, error) {
	byKind := make(map[schema.GroupKind]*sharedInformer, len(informers))
	resources := make([]resource, len(informers))
	for i, f := range informers {
		byKind[f.gvk.GroupKind()], resources[i] = f, f.resource
	}
	// The manager's mapper and client remember a re-created kind's old plural and scope.
	live, err := client.New(mgr.GetConfig(), client.Options{
		HTTPClient: mgr.GetHTTPClient(),
		Scheme:     mgr.GetScheme(),
		Mapper:     meta.FirstHitRESTMapper{MultiRESTMapper: meta.MultiRESTMapper{mapperFor(resources...), mgr.GetRESTMapper()}},
	})
	if err != nil {
		return nil, fmt.Errorf("creating the controller's client: %w", err)
	}
	return &Env{Client: &cachingClient{Client: live, informers: byKind}, APIReader: live, informers: byKind}, nil
}

// GVK returns kind with the version that this run uses.
// A kind that is not in the spec comes back as it was given.
func (e *Env) GVK(kind Kind) schema.GroupVersionKind {
	if f, ok := e.informers[kind.groupKind()]; ok {
		return f.gvk
	}
	return kind.groupKind().WithVersion(kind.Version)
}

// Watch sends the events of one of the spec's kinds to h, beginning with a create event for
// every object there is. It may be called only during Setup. Objects in events are shared
// with other controllers and must not be changed.
func (e *Env) Watch(kind Kind, h handler.EventHandler, predicates ...predicate.Predicate) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	f, ok := e.informers[kind.groupKind()]
	switch {
	case !ok:
		return fmt.Errorf("cannot watch %s: add it to the spec's Kinds", kind.groupKind())
	case e.sealed:
		return fmt.Errorf("cannot watch %s after Setup has returned: run a new revision instead", kind.groupKind())
	}
	e.watches = append(e.watches, watchRequest{shared: f, handler: h, predicates: predicates})
	return nil
}

func (e *Env) seal() []watchRequest {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.sealed = true
	return e.watches
}
