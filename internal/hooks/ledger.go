package hooks

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Indexes of the cache.
const (
	byKind       = "kind"       // Hooks, by their target's group and kind
	bySubject    = "subject"    // runs, by subjectKey
	byOpenHook   = "openHook"   // open runs, by the names of their Hooks
	byOpenObject = "openObject" // open runs of stored events, by their object's UID
)

// The limit for one namespace keeps a tenant from using up the cluster's.
const (
	maxRunning            = 10_000
	maxRunningInNamespace = 2_000

	// Runs are outside any quota, so those with a large change have a budget of bytes, finished or not.
	largeChange        = 16 << 10
	maxBulk            = 512 << 20
	maxBulkInNamespace = 64 << 20
)

// load is what some runs take up.
type load struct{ running, bulk int64 }

func bulkOf(spec *v1alpha1.HookRunSpec) int64 {
	if size := changeIn(spec).Size; size > largeChange {
		return size
	}
	return 0
}

// ledger is this replica's view of the runs.
type ledger struct {
	cache client.Reader

	mu          sync.Mutex
	total       load
	inNamespace map[string]load
	next        chan struct{}
}

func newLedger(ctx context.Context, c cache.Cache) (*ledger, error) {
	l := &ledger{cache: c, inNamespace: map[string]load{}, next: make(chan struct{})}
	informer, err := c.GetInformer(ctx, &v1alpha1.HookRun{})
	if err != nil {
		return nil, err
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(run any) { l.record(nil, run) },
		UpdateFunc: l.record,
		DeleteFunc: func(run any) { l.record(run, nil) },
	})
	return l, errors.Join(err,
		c.IndexField(ctx, &v1alpha1.HookRun{}, bySubject, func(o client.Object) []string {
			return []string{subjectKey(&o.(*v1alpha1.HookRun).Spec)}
		}),
		c.IndexField(ctx, &v1alpha1.HookRun{}, byOpenHook, func(o client.Object) []string {
			if run := o.(*v1alpha1.HookRun); isOpen(run) {
				return names(run.Spec.Hooks)
			}
			return nil
		}),
		c.IndexField(ctx, &v1alpha1.HookRun{}, byOpenObject, func(o client.Object) []string {
			if run := o.(*v1alpha1.HookRun); isOpen(run) && Stored(&run.Spec) {
				return []string{string(run.Spec.Object.UID)}
			}
			return nil
		}))
}

// subjectKey is the same for the runs that follow each other: those of one event on one object, held in one way.
func subjectKey(spec *v1alpha1.HookRunSpec) string {
	object, change := spec.Object, changeIn(spec)
	key := string(spec.Event) + "/" + string(object.UID) + string(spec.Hold) + string(spec.Mode)
	if object.UID != "" {
		return key
	}
	key += fmt.Sprintf("/%s/%s/%q/%t", schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), object.Namespace, object.Name, change.Generated)
	if change.Generated && change.Owner != nil {
		key += "/" + string(change.Owner.UID)
	}
	return key
}

func (l *ledger) record(before, after any) {
	if tombstone, ok := before.(toolscache.DeletedFinalStateUnknown); ok {
		before = tombstone.Obj
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.count(before, -1)
	l.count(after, +1)
	close(l.next)
	l.next = make(chan struct{})
}

func (l *ledger) count(object any, sign int64) {
	run, ok := object.(*v1alpha1.HookRun)
	if !ok {
		return
	}
	add := func(to load) load {
		if to.bulk += sign * bulkOf(&run.Spec); Running(run) {
			to.running += sign
		}
		return to
	}
	namespace := run.Spec.Object.Namespace
	if l.total, l.inNamespace[namespace] = add(l.total), add(l.inNamespace[namespace]); l.inNamespace[namespace] == (load{}) {
		delete(l.inNamespace, namespace)
	}
}

// changed is closed at the next change to any run.
func (l *ledger) changed() <-chan struct{} {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.next
}

// room fails if the run of spec may not start now.
func (l *ledger) room(spec *v1alpha1.HookRunSpec) error {
	namespace, bulk := spec.Object.Namespace, bulkOf(spec)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.total.running >= maxRunning:
		return busyf("%d runs are open, which is the limit; see `interlock runs -A`", maxRunning)
	case namespace != "" && l.inNamespace[namespace].running >= maxRunningInNamespace:
		return busyf("%d runs are open in this namespace, which is the limit; see `interlock runs -n %s`", maxRunningInNamespace, namespace)
	case bulk > 0 && (l.total.bulk+bulk > maxBulk || namespace != "" && l.inNamespace[namespace].bulk+bulk > maxBulkInNamespace):
		return busyf("the runs of large changes fill their %d MiB in this namespace, or their %d MiB in all, until some have lapsed", maxBulkInNamespace>>20, maxBulk>>20)
	}
	return nil
}

// list returns runs that share memory with the cache.
func (l *ledger) list(ctx context.Context, options ...client.ListOption) ([]v1alpha1.HookRun, error) {
	var list v1alpha1.HookRunList
	err := l.cache.List(ctx, &list, append(options, client.UnsafeDisableDeepCopy)...)
	return list.Items, err
}

// of returns the runs that share the key of spec, oldest first. They share memory with the cache.
func (l *ledger) of(ctx context.Context, spec *v1alpha1.HookRunSpec) []v1alpha1.HookRun {
	runs, _ := l.list(ctx, client.MatchingFields{bySubject: subjectKey(spec)}) // a synced cache does not fail
	slices.SortFunc(runs, CompareRuns)
	return runs
}

// refresh returns the cache's copy of run, or run itself if the cache has yet to see it.
func (l *ledger) refresh(ctx context.Context, run *v1alpha1.HookRun) *v1alpha1.HookRun {
	cached := &v1alpha1.HookRun{}
	if err := l.cache.Get(ctx, client.ObjectKeyFromObject(run), cached); err != nil || cached.UID != run.UID {
		return run
	}
	return cached
}

// follow refreshes run until enough is true of it, or ctx ends.
func (l *ledger) follow(ctx context.Context, run *v1alpha1.HookRun, enough func(*v1alpha1.HookRun) bool) *v1alpha1.HookRun {
	for {
		changed := l.changed() // before the read, so that no change falls between
		if run = l.refresh(ctx, run); enough(run) {
			return run
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return run
		}
	}
}

// catchUp returns once the cache has run, so that the next run is numbered after it. It need not wait beyond a
// second, since from then on CompareRuns tells them apart by their times of creation.
func (l *ledger) catchUp(ctx context.Context, run *v1alpha1.HookRun) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	l.follow(ctx, run, func(latest *v1alpha1.HookRun) bool { return latest != run })
}

func onAnyChange(f func(object any)) toolscache.ResourceEventHandler {
	return toolscache.ResourceEventHandlerFuncs{AddFunc: f, UpdateFunc: func(_, object any) { f(object) }, DeleteFunc: f}
}
