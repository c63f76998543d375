package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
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
	byDeletion   = "deletion"   // runs, by the UID of the namespace or CRD that their object is deleted with
	byOpenObject = "openObject" // open runs of stored events, by their object's UID
)

// The limits for all namespaces together bound the operator's memory. They apply only to a namespace that has more than
// its reserve, so that busy ones cannot stop the others. Cluster-scoped objects count as one namespace.
const (
	maxRunning            = 10_000
	maxRunningInNamespace = 2_000
	reservedRunning       = 20
	// What is in force is never collected, so it is bounded where it starts.
	maxStoredInNamespace = 25_000

	// Runs are outside any quota, so those with a large change have a budget of bytes, finished or not.
	largeChange        = 16 << 10
	maxBulk            = 512 << 20
	maxBulkInNamespace = 64 << 20
	reservedBulk       = 2 << 20
)

// load is what some runs take up.
type load struct{ stored, running, bulk int64 }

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
		c.IndexField(ctx, &v1alpha1.HookRun{}, byDeletion, func(o client.Object) []string {
			if uid := deletedWith(&o.(*v1alpha1.HookRun).Spec); uid != "" {
				return []string{string(uid)}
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
	key := string(spec.Event) + "/" + string(object.UID) + string(spec.Hold) + string(spec.Mode) + purposeOf(spec)
	if object.UID != "" {
		return key
	}
	key += fmt.Sprintf("/%s/%s/%q/%t", schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).GroupKind(), object.Namespace, object.Name, change.Generated)
	if change.Generated && change.Owner != nil {
		key += "/" + string(change.Owner.UID)
	}
	return key
}

// purposeOf sets bypass records, and each Hook's runs for a change of selection, apart from the event's own runs.
func purposeOf(spec *v1alpha1.HookRunSpec) string {
	if changeIn(spec).Selection {
		return "/selection/" + strings.Join(names(spec.Hooks), ",")
	}
	return string(spec.Bypass)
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
		to.stored += sign
		to.bulk += sign * bulkOf(&run.Spec)
		if Running(run) {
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
	switch own := l.inNamespace[namespace]; {
	case own.running >= maxRunningInNamespace:
		return busyf("%d runs are open in this namespace, which is the limit; see `interlock runs -n %s`", maxRunningInNamespace, cmp.Or(namespace, "default"))
	case own.running >= reservedRunning && l.total.running >= maxRunning:
		return busyf("%d runs are open, which is the limit; see `interlock runs -A`", maxRunning)
	case own.stored >= maxStoredInNamespace:
		return busyf("this namespace has %d runs, which is the limit, until some have lapsed", maxStoredInNamespace)
	case bulk > 0 && (own.bulk+bulk > maxBulkInNamespace || own.bulk+bulk > reservedBulk && l.total.bulk+bulk > maxBulk):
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
