package reconciler

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/engine"
)

const (
	maxRelatedKinds = 32
	// watchWithin is how long a pass waits for the cache of a kind that customize has just named.
	watchWithin, pollWatch = 30 * time.Second, 10 * time.Millisecond
)

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// watchCount keeps a watch's name apart from that of an earlier one, which may still be stopping.
var watchCount atomic.Int64

// relations watches the kinds that customize names, for as long as a parent needs them. They are not known in advance, so
// each is a controller of its own in the engine, which checks rights and shares caches. One that cannot start stops no other.
type relations struct {
	engine *engine.Engine
	// prefix begins the names of those controllers.
	prefix string
	// parents is the queue of the parents' controller.
	parents atomic.Pointer[queue]

	mu      sync.RWMutex
	rules   map[client.ObjectKey][]rule
	watches map[schema.GroupVersionKind]*watch
	closed  bool
}

type watch struct {
	name  string
	users map[client.ObjectKey]bool
	env   atomic.Pointer[engine.Env]
}

// newRelations returns relations that last until ctx ends.
func newRelations(ctx context.Context, e *engine.Engine, controller string) *relations {
	r := &relations{engine: e, prefix: controller + "/related/", rules: map[client.ObjectKey][]rule{}, watches: map[schema.GroupVersionKind]*watch{}}
	context.AfterFunc(ctx, func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		for _, w := range r.watches {
			e.Stop(w.name)
		}
		clear(r.watches)
		r.closed = true
	})
	return r
}

// parentHandler enqueues parents, and tells relations of the queue. Each parent's first event is a create.
type parentHandler struct {
	handler.EnqueueRequestForObject
	relations *relations
}

func (h *parentHandler) Create(ctx context.Context, e event.CreateEvent, q queue) {
	h.relations.parents.Store(&q)
	h.EnqueueRequestForObject.Create(ctx, e, q)
}

func (r *relations) forget(parent client.ObjectKey) { _ = r.set(parent, nil) } // only a new kind can fail

// set makes changes to what rules match cause a pass for parent.
func (r *relations) set(parent client.ObjectKey, rules []rule) error {
	needed := map[schema.GroupVersionKind]bool{}
	for _, rule := range rules {
		if needed[rule.kind] = true; rule.namespaces != nil {
			needed[namespaceKind] = true
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.rules, parent)
	for kind, w := range r.watches {
		if !needed[kind] {
			delete(w.users, parent)
		}
		if len(w.users) == 0 {
			r.engine.Stop(w.name)
			delete(r.watches, kind)
		}
	}
	for kind := range needed {
		if r.watches[kind] == nil {
			if err := r.start(kind); err != nil {
				return err
			}
		}
		r.watches[kind].users[parent], r.rules[parent] = true, rules
	}
	return nil
}

func (r *relations) start(kind schema.GroupVersionKind) error {
	if r.closed {
		return context.Canceled
	} else if len(r.watches) == maxRelatedKinds {
		return fmt.Errorf("customize names more than the limit of %d kinds, over all parents", maxRelatedKinds)
	}
	w := &watch{name: fmt.Sprint(r.prefix, kind.GroupKind(), "/", watchCount.Add(1)), users: map[client.ObjectKey]bool{}}
	watched := engine.Kind{Group: kind.Group, Version: kind.Version, Kind: kind.Kind}
	r.watches[kind] = w
	return r.engine.Run(w.name, engine.Spec{Kinds: []engine.Kind{watched}, Setup: func(_ context.Context, env *engine.Env) (reconcile.Reconciler, error) {
		w.env.Store(env)
		r.wake(w, func(rule) bool { return true }) // they may be backing off, or have missed a delete
		// The handler does all the work, so this controller's own queue stays empty.
		idle := reconcile.Func(func(context.Context, reconcile.Request) (reconcile.Result, error) { return reconcile.Result{}, nil })
		return idle, env.Watch(watched, handler.EnqueueRequestsFromMapFunc(func(_ context.Context, o client.Object) []reconcile.Request {
			r.wake(w, func(rule rule) bool {
				return rule.kind == kind && rule.matches(o) || kind == namespaceKind && rule.namespaces != nil
			})
			return nil
		}))
	}})
}

func (r *relations) wake(w *watch, affected func(rule) bool) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for parent := range w.users {
		if slices.ContainsFunc(r.rules[parent], affected) {
			(*r.parents.Load()).Add(reconcile.Request{NamespacedName: parent})
		}
	}
}

// list is a [lister] of the kinds that were set. It fails rather than return too few, since sync would then delete children.
func (r *relations) list(ctx context.Context, kind schema.GroupVersionKind, namespace string) (objects []object, _ error) {
	r.mu.RLock()
	w := r.watches[kind]
	r.mu.RUnlock()
	if w == nil {
		return nil, context.Canceled
	}
	var status engine.Status
	_ = wait.PollUntilContextTimeout(ctx, pollWatch, watchWithin, true, func(context.Context) (bool, error) { // status says how it ended
		status = r.engine.Status(w.name)
		return status.State != engine.Starting, nil
	})
	if problem := problemOf(status); problem != nil {
		return nil, fmt.Errorf("the related objects of kind %s cannot be read: %s", kind.GroupKind(), problem.Message)
	}
	list := &unstructured.UnstructuredList{}
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := w.env.Load().Client.List(ctx, list, client.InNamespace(namespace), client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing the related objects of kind %s: %w", kind.GroupKind(), err)
	}
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// problem says why a kind cannot be watched, if there is one.
func (r *relations) problem() *condition.Problem {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, kind := range slices.SortedFunc(maps.Keys(r.watches), func(a, b schema.GroupVersionKind) int { return strings.Compare(a.String(), b.String()) }) {
		if status := r.engine.Status(r.watches[kind].name); status.State != engine.Starting && status.State != engine.Running {
			return condition.Problemf(string(status.State), "customize names %s, and the parents that need it wait: %s", kind.GroupKind(), problemOf(status).Message)
		}
	}
	return nil
}
