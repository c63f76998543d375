package controller

import (
	"cmp"
	"context"
	"maps"
	"reflect"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
)

// debounce turns a burst of events into one pass.
const debounce = 100 * time.Millisecond

// interest is what a Pause's last pass depended on.
type interest struct {
	target target.Matcher
	// namespaces are those in which a child could appear. The empty one stands for all.
	namespaces sets.Set[string]
	members    sets.Set[types.UID]
}

// concerns reports whether an event could change the outcome. One of old and now may be nil.
func (i *interest) concerns(old, now object) bool {
	o := cmp.Or(now, old)
	if i.members.Has(o.GetUID()) || kindOf(o) == kube.NamespaceKind || kindOf(o) == target.KindOf(i.target.Target) && i.target.Names(o) {
		return true
	}
	mayJoin := now != nil && (old == nil || old.GetUID() != now.GetUID() ||
		!maps.Equal(old.GetLabels(), now.GetLabels()) || !reflect.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences()))
	return mayJoin && i.namespaces.HasAny("", o.GetNamespace())
}

// enqueuer turns the events of all watched kinds into passes of the Pauses that they concern.
type enqueuer struct {
	mu    sync.Mutex
	queue queue
	// interests is by the Pause's name. A nil interest matches every event.
	interests map[string]*interest
}

func (e *enqueuer) start(_ context.Context, q queue) error {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.queue = q
	return nil
}

func (e *enqueuer) follow(name string, i *interest) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.interests[name] = i
}

func (e *enqueuer) forget(name string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	delete(e.interests, name)
}

func (e *enqueuer) enqueueAll() {
	e.mu.Lock()
	defer e.mu.Unlock()
	for name := range e.interests {
		e.enqueueLocked(name)
	}
}

// objectChanged also enqueues the Pauses that the object names, which may have gone without releasing it.
func (e *enqueuer) objectChanged(old, now object) {
	if old == nil && now == nil {
		return
	}
	var holders []string
	if now != nil {
		holders = blockers(now)
		record, _ := claim.Read(now) // a damaged one names nobody
		for _, c := range record.Claims(claim.Any) {
			holders = append(holders, c.Holder)
		}
	}
	e.mu.Lock()
	defer e.mu.Unlock()
	for name, i := range e.interests {
		if i == nil || i.concerns(old, now) {
			e.enqueueLocked(name)
		}
	}
	for _, holder := range holders {
		if name, ours := strings.CutPrefix(holder, claim.PausePrefix); ours && name != "" {
			e.enqueueLocked(name)
		}
	}
}

func (e *enqueuer) enqueueLocked(name string) {
	if e.queue != nil { // the controller enqueues every Pause when it starts
		e.queue.AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}, debounce)
	}
}
