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
	"interlock.dev/interlock/internal/target"
)

// gather makes one pass of a burst of events.
const gather = 100 * time.Millisecond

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
	if i.members.Has(o.GetUID()) || kindOf(o) == namespaceKind || kindOf(o) == target.KindOf(i.target.Target) && i.target.Names(o) {
		return true
	}
	mayJoin := now != nil && (old == nil || old.GetUID() != now.GetUID() ||
		!maps.Equal(old.GetLabels(), now.GetLabels()) || !reflect.DeepEqual(old.GetOwnerReferences(), now.GetOwnerReferences()))
	return mayJoin && i.namespaces.HasAny("", o.GetNamespace())
}

// waker turns the events of all watched kinds into passes of the Pauses that they concern.
type waker struct {
	mu    sync.Mutex
	queue queue
	// interests is by the Pause's name. A nil one is in everything.
	interests map[string]*interest
}

func newWaker() *waker { return &waker{interests: map[string]*interest{}} }

func (w *waker) start(_ context.Context, q queue) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.queue = q
	return nil
}

func (w *waker) follow(name string, i *interest) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.interests[name] = i
}

func (w *waker) forget(name string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.interests, name)
}

func (w *waker) wakeAll() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for name := range w.interests {
		w.wakeLocked(name)
	}
}

// objectChanged also wakes the Pauses that the object names, which may have gone without letting it go.
func (w *waker) objectChanged(old, now object) {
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
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, i := range w.interests {
		if i == nil || i.concerns(old, now) {
			w.wakeLocked(name)
		}
	}
	for _, holder := range holders {
		if name, ours := strings.CutPrefix(holder, claim.PausePrefix); ours && name != "" {
			w.wakeLocked(name)
		}
	}
}

func (w *waker) wakeLocked(name string) {
	if w.queue != nil { // when it starts, it is given every Pause
		w.queue.AddAfter(reconcile.Request{NamespacedName: types.NamespacedName{Name: name}}, gather)
	}
}
