package controller

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/clock"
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

// reconciler reconciles Pauses.
type reconciler struct {
	exempt []string
	// client reads Pauses from the cache.
	client   client.Client
	live     client.Reader
	cluster  *kube.Client
	profiles *profile.Cached
	events   events.EventRecorder
	plan     *atomic.Pointer[plan]
	watches  *watches
	enqueuer *enqueuer
	clock    clock.PassiveClock
	// retries has a retryState by retryKey. Losing one costs an early retry.
	retries *utilcache.Expiring
}

func (r *reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	r.enqueuer.follow(request.Name, nil) // any event counts until this pass has found what it depends on
	due, err := r.reconcile(ctx, request.Name)
	switch {
	case apierrors.IsConflict(err), apierrors.IsNotFound(err):
		return reconcile.Result{RequeueAfter: time.Second}, nil // the Pause changed meanwhile
	case err != nil || due.IsZero():
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: max(due.Sub(r.clock.Now()), time.Millisecond)}, nil
}

// reconcile returns when to look again, if nothing happens before.
func (r *reconciler) reconcile(ctx context.Context, name string) (time.Time, error) {
	p := &v1alpha1.Pause{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: name}, p); apierrors.IsNotFound(err) {
		return r.releaseLeftovers(ctx, name)
	} else if err != nil {
		return time.Time{}, err
	}
	// Both are read live. A stale status could list a kind that is no longer recorded,
	// and a stale "armed" would take again what a disarm has just released.
	p = &v1alpha1.Pause{}
	if err := r.live.Get(ctx, client.ObjectKey{Name: name}, p); err != nil {
		return time.Time{}, err
	}
	installation, err := install.ReadInstallation(ctx, r.live)
	switch {
	case p.DeletionTimestamp != nil:
		return r.end(ctx, p, condition.Problemf("Deleted", "the Pause is being deleted"))
	case err != nil:
		return time.Time{}, err
	case installation.Disarmed != "":
		return r.end(ctx, p, condition.Disarmed(installation.Disarmed))
	case expired(p, r.clock.Now()):
		return r.end(ctx, p, condition.Problemf(condition.ReasonExpired, "the Pause expired at %s; delete it, or change spec.expiresAt", p.Spec.ExpiresAt.UTC().Format(time.RFC3339)))
	}
	due, err := r.enforce(ctx, p)
	if at := p.Spec.ExpiresAt; at != nil && (due.IsZero() || at.Time.Before(due)) {
		due = at.Time
	}
	return due, err
}

func expired(p *v1alpha1.Pause, now time.Time) bool {
	return p.Spec.ExpiresAt != nil && !now.Before(p.Spec.ExpiresAt.Time)
}

// enforce makes one pass for a Pause that is in force.
func (r *reconciler) enforce(ctx context.Context, p *v1alpha1.Pause) (time.Time, error) {
	current := r.plan.Load()
	if current == nil || current.generations[p.UID] != p.Generation {
		return time.Time{}, nil // the planner enqueues us
	}
	v := r.watches.view(current)
	if v.settlesAt.After(r.clock.Now()) {
		return v.settlesAt, nil
	}
	d := decide(ctx, p, v, r.exempt)
	if err := ctx.Err(); err != nil {
		return time.Time{}, err
	}

	// Both come before the first write, so that whenever we die, the Pause knows which kinds to release.
	if err := setFinalizer(ctx, r.client, p, true); err != nil {
		return time.Time{}, err
	}
	if recorded := sets.New(heldKinds(p)...); !recorded.IsSuperset(d.kinds) {
		status := *p.Status.DeepCopy()
		status.HeldKinds = kindNames(recorded.Union(d.kinds))
		if err := r.updateStatus(ctx, p, status); err != nil {
			return time.Time{}, err
		}
	}

	work := r.newPass(d, p)
	work.run(ctx)
	if ctx.Err() != nil {
		return time.Time{}, ctx.Err()
	}
	r.enqueuer.follow(p.Name, &interest{target: d.target, namespaces: v.searched, members: d.members})
	return work.due, r.updateStatus(ctx, p, work.status(ctx))
}

func (r *reconciler) pauses() pause.Client {
	return pause.Client{Writer: claim.Writer{Client: r.client, Live: r.live}, Objects: r.cluster}
}

func (r *reconciler) newPass(d *decision, p *v1alpha1.Pause) *pass {
	work := &pass{pause: p, decision: d, view: d.view, holder: d.holder, retries: r.retries, pauses: r.pauses(), now: r.clock.Now()}
	work.pauses.Profiles = d.view.profiles
	work.event = func(o object, kind, reason, message string) {
		r.events.Eventf(o, nil, kind, reason, "Pause", "%s", text.Clip(message, maxEvent))
		if p.UID != "" {
			r.events.Eventf(p, o, kind, reason, "Pause", "%s", text.Clip(message, maxEvent))
		}
	}
	return work
}

// releaseLeftovers releases the claims of a Pause that does not exist: its finalizer was removed, or its objects were restored without it.
func (r *reconciler) releaseLeftovers(ctx context.Context, name string) (time.Time, error) {
	defer r.enqueuer.forget(name)
	current := r.plan.Load()
	if current == nil {
		return time.Time{}, nil
	}
	d := newDecision(name, r.watches.view(current))
	d.reviewClaims(ctx, false)
	work := r.newPass(d, &v1alpha1.Pause{})
	work.run(ctx)
	if d.view.settlesAt.After(work.now) {
		work.requeueAt(work.now.Add(time.Second))
	}
	return work.due, ctx.Err()
}

func (r *reconciler) updateStatus(ctx context.Context, p *v1alpha1.Pause, status v1alpha1.PauseStatus) error {
	if equality.Semantic.DeepEqual(p.Status, status) {
		return nil
	}
	p.Status = status
	if err := r.client.Status().Update(ctx, p); err != nil {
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
