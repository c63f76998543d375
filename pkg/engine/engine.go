package engine

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
)

// Options tune an Engine. The zero value is good for most.
type Options struct {
	// RecheckInterval is how often the rights of a running controller are confirmed, at the
	// cost of one request a verb. Nothing else notices a withdrawn right while a watch stays
	// open. It defaults to one minute.
	RecheckInterval time.Duration
}

// Engine runs controllers by name. Its methods are safe for concurrent use,
// and none waits for a controller or for the API server.
type Engine struct {
	mgr             manager.Manager
	recheckInterval time.Duration
	syncTimeout     time.Duration
	catalog         *catalog
	reviewer        client.Writer
	informers       *informerPool
	running         sync.WaitGroup

	mu          sync.Mutex
	ctx         context.Context // nil until the manager starts the engine
	supervisors map[string]*supervisor
	subscribers sets.Set[*workqueue.Typed[string]]
}

// New adds an engine to mgr. Its controllers run only while mgr runs and leads,
// and mgr waits for them when it shuts down.
func New(mgr manager.Manager, opts Options) (*Engine, error) {
	if opts.RecheckInterval < 0 {
		return nil, fmt.Errorf("the engine's RecheckInterval is %s: give a positive one, or 0 for the default", opts.RecheckInterval)
	}
	e := &Engine{
		mgr:             mgr,
		recheckInterval: cmp.Or(opts.RecheckInterval, time.Minute),
		syncTimeout:     cmp.Or(mgr.GetControllerOptions().CacheSyncTimeout, 2*time.Minute),
		supervisors:     map[string]*supervisor{},
		subscribers:     sets.New[*workqueue.Typed[string]](),
	}
	e.informers = &informerPool{config: mgr.GetConfig(), httpClient: mgr.GetHTTPClient(), timeout: e.syncTimeout, informers: map[informerKey]*sharedInformer{}}

	// All controllers share these two clients. Under a client-side
	// rate limit, the retries of one would delay the start of another.
	unthrottled := rest.CopyConfig(mgr.GetConfig())
	unthrottled.QPS, unthrottled.RateLimiter = -1, nil
	var err error
	if e.catalog, err = newCatalog(unthrottled, mgr.GetHTTPClient(), e.definitionChanged); err != nil {
		return nil, fmt.Errorf("creating the engine's catalog of kinds: %w", err)
	}
	if e.reviewer, err = client.New(unthrottled, client.Options{HTTPClient: mgr.GetHTTPClient(), Mapper: mapperFor(accessReviews)}); err != nil {
		return nil, fmt.Errorf("creating the engine's client for access reviews: %w", err)
	}
	// A plain Runnable is started only on the leader.
	if err := mgr.Add(manager.RunnableFunc(e.start)); err != nil {
		return nil, fmt.Errorf("adding the engine to the manager: %w", err)
	}
	return e, nil
}

// Run keeps a controller running under name until [Engine.Stop].
//
// If name already has a spec with the same Revision, Kinds and Workers, Run does nothing.
// If it has another, that controller is cancelled, and the new one starts once the old one
// has returned: the two never overlap.
//
// Run fails only if name or spec is invalid, or the manager has shut down.
// Every other problem shows in [Engine.Status].
func (e *Engine) Run(name string, spec Spec) error {
	if name == "" || !utf8.ValidString(name) {
		return fmt.Errorf("running controller %q: the name must be UTF-8 and not empty", name)
	}
	if err := spec.validate(); err != nil {
		return fmt.Errorf("running controller %q: %w", name, err)
	}
	wanted := spec.clone()

	e.mu.Lock()
	defer e.mu.Unlock()
	if e.ctx != nil && e.ctx.Err() != nil {
		return fmt.Errorf("running controller %q: the manager has shut down", name)
	}
	s, exists := e.supervisors[name]
	if !exists {
		s = newSupervisor(e, name)
		e.supervisors[name] = s
	}
	switch {
	case wanted.sameAs(s.spec):
	case e.ctx == nil:
		s.assignLocked(wanted, Status{Starting, "waiting for the manager to start and to lead"})
	case exists:
		s.assignLocked(wanted, Status{Starting, "replacing the previous controller, which must return first"})
	default:
		s.assignLocked(wanted, preparing)
		e.launchLocked(s)
	}
	return nil
}

// Stop cancels the controller of that name, if there is one. Its state is [Stopping] until
// its Setup, Reconcile and event handlers have all returned, and [Stopped] from then on.
func (e *Engine) Stop(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	s, exists := e.supervisors[name]
	switch {
	case !exists:
	case e.ctx == nil:
		e.removeLocked(name)
	default:
		s.assignLocked(nil, Status{Stopping, "waiting for the controller to return"})
	}
}

// Status says whether the controller of that name runs, and why not. It always speaks of the
// latest call to [Engine.Run]: a controller that is being replaced is not [Running].
func (e *Engine) Status(name string) Status {
	e.mu.Lock()
	defer e.mu.Unlock()
	if s, exists := e.supervisors[name]; exists {
		return s.status
	}
	return Status{Stopped, "no such controller"}
}

func (e *Engine) start(ctx context.Context) error {
	e.mu.Lock()
	e.ctx = ctx
	for _, s := range e.supervisors {
		e.launchLocked(s)
	}
	e.mu.Unlock()

	// Not awaited: an informer that is backing off can take a minute to notice its end.
	go e.catalog.crds.RunWithContext(ctx)
	<-ctx.Done()

	e.mu.Lock()
	for _, s := range e.supervisors {
		s.assignLocked(nil, Status{Stopping, "the manager is shutting down"})
	}
	e.mu.Unlock()
	e.running.Wait()
	return nil
}

func (e *Engine) launchLocked(s *supervisor) {
	ctx := e.ctx
	e.running.Go(func() { s.supervise(ctx) })
}

func (e *Engine) removeLocked(name string) {
	delete(e.supervisors, name)
	e.publishLocked(name)
}

func (e *Engine) definitionChanged(gk schema.GroupKind) {
	e.mu.Lock()
	defer e.mu.Unlock()
	for _, s := range e.supervisors {
		if s.spec != nil && s.spec.names(gk) {
			s.requestRecheck()
		}
	}
}
