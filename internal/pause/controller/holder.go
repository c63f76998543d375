package controller

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

const finalizer = "interlock.dev/release"

// holder reconciles Pauses.
type holder struct {
	exempt []string
	// client reads Pauses from the cache.
	client   client.Client
	live     client.Reader
	cluster  *kube.Client
	profiles *profile.Cached
	events   events.EventRecorder
	plan     *atomic.Pointer[plan]
	store    *store
	waker    *waker

	// setbacks has a *setbacks by the Pause's name.
	setbacks sync.Map
}

func (h *holder) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	h.waker.follow(request.Name, nil) // until this pass knows better, so that it misses no event
	due, err := h.reconcile(ctx, request.Name)
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil // the Pause changed meanwhile
	case err != nil || due.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(time.Until(due), time.Millisecond)}, nil
}

// reconcile returns when to look again, if nothing happens before.
func (h *holder) reconcile(ctx context.Context, name string) (time.Time, error) {
	p := &v1alpha1.Pause{}
	if err := h.client.Get(ctx, client.ObjectKey{Name: name}, p); apierrors.IsNotFound(err) {
		return h.releaseStrays(ctx, name)
	} else if err != nil {
		return time.Time{}, err
	}
	// Both are read live. A stale status could list a kind that is no longer recorded,
	// and a stale "armed" would take again what a disarm has just released.
	p = &v1alpha1.Pause{}
	if err := h.live.Get(ctx, client.ObjectKey{Name: name}, p); err != nil {
		return time.Time{}, err
	}
	installation, err := install.ReadInstallation(ctx, h.live)
	switch {
	case p.DeletionTimestamp != nil:
		return h.end(ctx, p, condition.Problemf("Deleted", "the Pause is being deleted"))
	case err != nil:
		return time.Time{}, err
	case installation.Disarmed != "":
		return h.end(ctx, p, condition.Disarmed(installation.Disarmed))
	case expired(p, time.Now()):
		return h.end(ctx, p, condition.Problemf(condition.ReasonExpired, "the Pause expired at %s; delete it, or change spec.expiresAt", p.Spec.ExpiresAt.UTC().Format(time.RFC3339)))
	}
	due, err := h.keep(ctx, p)
	if at := p.Spec.ExpiresAt; at != nil && (due.IsZero() || at.Time.Before(due)) {
		due = at.Time
	}
	return due, err
}

func expired(p *v1alpha1.Pause, now time.Time) bool {
	return p.Spec.ExpiresAt != nil && !now.Before(p.Spec.ExpiresAt.Time)
}

// keep makes one pass for a Pause that is in force.
func (h *holder) keep(ctx context.Context, p *v1alpha1.Pause) (time.Time, error) {
	current := h.plan.Load()
	if current == nil || current.generations[p.UID] != p.Generation {
		return time.Time{}, nil // the planner wakes us
	}
	v := h.store.view(current)
	if v.settlesAt.After(time.Now()) {
		return v.settlesAt, nil
	}
	d := decide(ctx, p, v, h.exempt)
	if err := ctx.Err(); err != nil {
		return time.Time{}, err
	}

	// Both come before the first write, so that whenever we die, the Pause knows where to let go.
	if err := setFinalizer(ctx, h.client, p, true); err != nil {
		return time.Time{}, err
	}
	if recorded := sets.New(heldKinds(p)...); !recorded.IsSuperset(d.kinds) {
		status := *p.Status.DeepCopy()
		status.HeldKinds = kindNames(recorded.Union(d.kinds))
		if err := h.updateStatus(ctx, p, status); err != nil {
			return time.Time{}, err
		}
	}

	work := h.newPass(d, p)
	if work.run(ctx); ctx.Err() != nil {
		return time.Time{}, ctx.Err()
	}
	h.waker.follow(p.Name, &interest{target: d.target, namespaces: v.searched, members: d.members})
	return work.due, h.updateStatus(ctx, p, work.status(ctx, p))
}

func (h *holder) board() pause.Client {
	return pause.Client{Writer: claim.Writer{Client: h.client, Live: h.live}, Objects: h.cluster}
}

func (h *holder) newPass(d *decision, p *v1alpha1.Pause) *pass {
	work := &pass{decision: d, board: h.board(), now: time.Now()}
	work.board.Profiles = d.view.profiles
	work.event = func(o object, kind, reason, message string) {
		h.events.Eventf(o, nil, kind, reason, "Pause", "%s", text.Clip(message, maxEvent))
		if p.UID != "" {
			h.events.Eventf(p, o, kind, reason, "Pause", "%s", text.Clip(message, maxEvent))
		}
	}
	known, _ := h.setbacks.Load(p.Name)
	if work.setbacks, _ = known.(*setbacks); work.setbacks == nil || work.setbacks.generation != p.Generation {
		work.setbacks = &setbacks{generation: p.Generation, all: map[stepKey]setback{}}
		h.setbacks.Store(p.Name, work.setbacks)
	}
	work.setbacks.prune(work.now)
	return work
}

// releaseStrays lets go for a Pause that does not exist: its finalizer was removed, or its objects were restored without it.
func (h *holder) releaseStrays(ctx context.Context, name string) (time.Time, error) {
	defer h.waker.forget(name)
	defer h.setbacks.Delete(name)
	current := h.plan.Load()
	if current == nil {
		return time.Time{}, nil
	}
	d := newDecision(name, h.store.view(current))
	d.reviewMarks(ctx, false)
	gone := &v1alpha1.Pause{}
	gone.Name = name
	work := h.newPass(d, gone)
	work.run(ctx)
	if d.view.settlesAt.After(work.now) {
		work.comeBackAt(work.now.Add(time.Second))
	}
	return work.due, ctx.Err()
}

func (h *holder) updateStatus(ctx context.Context, p *v1alpha1.Pause, status v1alpha1.PauseStatus) error {
	if equality.Semantic.DeepEqual(p.Status, status) {
		return nil
	}
	p.Status = status
	if err := h.client.Status().Update(ctx, p); err != nil {
		return fmt.Errorf("updating the status of Pause %s: %w", p.Name, err)
	}
	return nil
}

func setFinalizer(ctx context.Context, c client.Client, p *v1alpha1.Pause, on bool) error {
	patch, change := client.MergeFromWithOptions(p.DeepCopy(), client.MergeFromWithOptimisticLock{}), controllerutil.RemoveFinalizer
	if on {
		change = controllerutil.AddFinalizer
	}
	if !change(p, finalizer) {
		return nil
	}
	if err := c.Patch(ctx, p, patch); err != nil {
		return fmt.Errorf("writing the finalizer of Pause %s: %w", p.Name, err)
	}
	return nil
}
