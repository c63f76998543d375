package lookup

import (
	"cmp"
	"context"
	"errors"
	"strconv"
	"sync"

	"k8s.io/apimachinery/pkg/types"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/match"
)

// ErrBehind means that an index does not have the Hooks yet.
var ErrBehind = errors.New("the operator is still reading Hooks and runs")

// Watched keeps an index of Hooks, or of LocalHooks, up to date.
type Watched struct {
	// Index is as far as this replica's cache.
	Index match.Index

	informer     toolscache.SharedInformer
	registration toolscache.ResourceEventHandlerRegistration

	mu sync.Mutex
	// listed is set once the first list is in, and revision is the resourceVersion that Index has reached.
	listed   bool
	revision uint64
	// advanced is closed when either changes.
	advanced  chan struct{}
	listeners []func(types.NamespacedName)
}

func newWatched() *Watched { return &Watched{advanced: make(chan struct{})} }

func (w *Watched) watch(ctx context.Context, mgr manager.Manager, kind client.Object) error {
	informer, err := mgr.GetCache().GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	w.informer = informer.(toolscache.SharedInformer)
	w.registration, err = informer.AddEventHandler(toolscache.ResourceEventHandlerDetailedFuncs{
		AddFunc:    func(object any, initial bool) { w.observe(object, false, !initial) },
		UpdateFunc: func(_, object any) { w.observe(object, false, true) },
		DeleteFunc: func(object any) { w.observe(object, true, true) },
	})
	return cmp.Or(err, mgr.Add(w))
}

// Start is called once all of the manager's caches have synced. The webhook server starts before that.
func (w *Watched) Start(ctx context.Context) error {
	// The webhooks may name the revision of a Hook that has been deleted since, which only the list's own revision covers.
	listed := w.informer.LastSyncResourceVersion()
	if toolscache.WaitForCacheSync(ctx.Done(), w.registration.HasSynced) {
		w.Listed(listed)
	}
	return nil
}

// NeedLeaderElection is false, since every replica answers admission.
func (*Watched) NeedLeaderElection() bool { return false }

// Listed notes that Index has the first list, which was made at a resourceVersion.
func (w *Watched) Listed(resourceVersion string) {
	w.mu.Lock()
	w.listed = true
	w.mu.Unlock()
	w.reach(resourceVersion)
}

// observe applies one event. The objects of the first list come in no order, so they do not raise the revision.
func (w *Watched) observe(object any, deleted, inOrder bool) {
	if tombstone, ok := object.(toolscache.DeletedFinalStateUnknown); ok {
		object = tombstone.Obj
	}
	if local, ok := object.(*v1alpha1.LocalHook); ok {
		object = (*v1alpha1.Hook)(local)
	}
	hook := object.(*v1alpha1.Hook)
	id, changed := client.ObjectKeyFromObject(hook), true
	if deleted || isGone(hook) {
		w.Index.Delete(id)
	} else {
		changed = w.Index.Set(hook)
	}
	if inOrder {
		w.reach(hook.ResourceVersion)
	}
	if !changed {
		return
	}
	w.mu.Lock()
	listeners := w.listeners
	w.mu.Unlock()
	for _, listener := range listeners {
		listener(id)
	}
}

// listen calls listener for each Hook that there is, and for each change from now on.
func (w *Watched) listen(listener func(types.NamespacedName)) {
	w.mu.Lock()
	w.listeners = append(w.listeners, listener)
	w.mu.Unlock()
	for _, hook := range w.Index.All() {
		listener(hook.ID())
	}
}

// reach notes that Index has all Hooks up to a resourceVersion.
func (w *Watched) reach(resourceVersion string) {
	revision, _ := strconv.ParseUint(resourceVersion, 10, 64) // the API server's are numbers
	w.mu.Lock()
	defer w.mu.Unlock()
	w.revision = max(w.revision, revision)
	close(w.advanced)
	w.advanced = make(chan struct{})
}

// Await returns once Index has reached revision, and at least the first list. The API server learns of a new Hook
// from the leader, and so may call a replica that has yet to.
func (w *Watched) Await(ctx context.Context, revision uint64) error {
	for {
		w.mu.Lock()
		reached, advanced := w.listed && w.revision >= revision, w.advanced
		w.mu.Unlock()
		if reached {
			return nil
		}
		select {
		case <-advanced:
		case <-ctx.Done():
			return ErrBehind
		}
	}
}
