// Package store finds, creates, limits and collects HookRuns.
package store

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"golang.org/x/sync/singleflight"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
)

// Indexes of the cache.
const (
	byKey        = "key"
	byOpenHook   = "openHook"
	byOpenObject = "openObject"
	byDeletion   = "deletion"
	byHelm       = "helm"
)

// Indexes are those that the cache of a Store must have.
var Indexes = map[string]client.IndexerFunc{
	byKey: indexer(func(run *v1alpha1.HookRun) []string { return []string{hookrun.Key(&run.Spec)} }),
	byOpenHook: indexer(func(run *v1alpha1.HookRun) []string {
		ids := make([]string, len(run.Spec.Hooks))
		for i, hook := range run.Spec.Hooks {
			ids[i] = hookrun.HookID(&run.Spec, hook.Name).String()
		}
		return onlyIf(hookrun.IsOpen(run), ids...)
	}),
	byOpenObject: indexer(func(run *v1alpha1.HookRun) []string {
		return onlyIf(hookrun.IsOpen(run) && hookrun.Stored(&run.Spec), string(run.Spec.Object.UID))
	}),
	byHelm: indexer(helmKeys),
	byDeletion: indexer(func(run *v1alpha1.HookRun) []string {
		return onlyIf(run.Spec.DeletedWith != nil, string(hookrun.DeletedWith(&run.Spec)))
	}),
}

func indexer(values func(*v1alpha1.HookRun) []string) client.IndexerFunc {
	return func(object client.Object) []string { return values(object.(*v1alpha1.HookRun)) }
}

func onlyIf(condition bool, values ...string) []string {
	if !condition {
		return nil
	}
	return values
}

// Store is this replica's access to the runs. The runs that it lists share memory with the cache, and must not be changed.
type Store struct {
	// WaiverFor and Retention may be set before the first use.
	WaiverFor func(context.Context, *v1alpha1.HookRunSpec, v1alpha1.RunHook) *v1alpha1.RunWaiver
	Retention hookrun.Retention

	// client reads from the cache.
	client   client.Client
	live     client.Reader
	clock    clock.PassiveClock
	users    match.Users
	recheck  Recheck
	creating singleflight.Group

	mu    sync.Mutex
	usage usage
	// changed is closed at the next change to any run.
	changed   chan struct{}
	listeners []func(*v1alpha1.HookRun)
}

// Recheck names those Hooks of request whose pass would rest on something that is not true at this moment.
// pass is the latest run that has passed for the request.
type Recheck func(ctx context.Context, request hookrun.Request, pass *v1alpha1.HookRun) []string

// New returns a Store that must be told of each change to a run: see Watch.
func New(cached client.Client, live client.Reader, clock clock.PassiveClock, users match.Users, recheck Recheck) *Store {
	return &Store{client: cached, live: live, clock: clock, users: users, recheck: recheck, changed: make(chan struct{})}
}

// Watch adds the Indexes to c, and follows its runs.
func (s *Store) Watch(ctx context.Context, c cache.Cache) error {
	informer, err := c.GetInformer(ctx, &v1alpha1.HookRun{})
	if err != nil {
		return err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(run any) { s.Observe(nil, asRun(run)) },
		UpdateFunc: func(old, run any) { s.Observe(asRun(old), asRun(run)) },
		DeleteFunc: func(run any) { s.Observe(asRun(run), nil) },
	})
	for name, index := range Indexes {
		err = errors.Join(err, c.IndexField(ctx, &v1alpha1.HookRun{}, name, index))
	}
	return err
}

func asRun(object any) *v1alpha1.HookRun {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	return object.(*v1alpha1.HookRun)
}

// Observe takes in a change that the cache has seen. Either run may be nil.
func (s *Store) Observe(before, after *v1alpha1.HookRun) {
	s.mu.Lock()
	s.usage.count(before, -1)
	s.usage.count(after, +1)
	close(s.changed)
	s.changed = make(chan struct{})
	listeners := s.listeners
	s.mu.Unlock()
	for _, listener := range listeners {
		listener(cmp.Or(after, before))
	}
}

// OnChange adds a function to call with each run that is created, changed or deleted. It must not block.
func (s *Store) OnChange(listener func(*v1alpha1.HookRun)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Changes is a source for a controller. It calls enqueue for each run that exists, and for each change to one.
func (s *Store) Changes(enqueue func(*v1alpha1.HookRun, workqueue.TypedRateLimitingInterface[reconcile.Request])) source.Source {
	return source.Func(func(ctx context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		s.OnChange(func(run *v1alpha1.HookRun) { enqueue(run, queue) })
		for _, run := range s.All(ctx) {
			enqueue(&run, queue)
		}
		return nil
	})
}

// Priority is for a controller's queue. The runs of a namespace that has many open wait for those of the others.
func (s *Store) Priority(run *v1alpha1.HookRun) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.usage.inNamespace[hookrun.ShareOf(&run.Spec)].running > reservedRunning {
		return -1
	}
	return 0
}

// maxCachedFields is enough for the fields of most updates, which then need not be read again for each request.
const maxCachedFields = 1 << 10

// Trim is the cache's transform for HookRuns. Tenants choose how large a patch or a diff is, so none is kept in memory.
func Trim(object any) (any, error) {
	if run, ok := object.(*v1alpha1.HookRun); ok {
		if run.ManagedFields = nil; run.Spec.Change != nil {
			run.Spec.Change.Patch, run.Spec.Change.Revert, run.Spec.Change.Diff = nil, nil, ""
			for i := range run.Spec.Change.Objects {
				run.Spec.Change.Objects[i].Diff = ""
			}
			if change.SizeOfFields(run.Spec.Change.Fields) > maxCachedFields {
				run.Spec.Change.Fields = nil
			}
		}
	}
	return object, nil
}
