package reconciler

import (
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	// recheckOverlap is how often a parent that another Reconciler has is looked at again. That one may be edited or deleted.
	recheckOverlap = 30 * time.Second
	// cacheLag is time for the cache to see the write that ours conflicted with.
	cacheLag = 50 * time.Millisecond
	maxEvent = 1024
)

// route decides whether an object of the kind is our parent, and by which path it is reconciled. withLifecycle is nil for a plain role.
func (s *service) route(prototype object, withLifecycle reconcile.Reconciler) reconcile.Func {
	return func(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
		parent := prototype.DeepCopy()
		if err := s.env.Client.Get(ctx, request.NamespacedName, parent, client.UnsafeDisableDeepCopy); apierrors.IsNotFound(err) {
			s.forget(request.NamespacedName) // in an event handler, a running pass could put the state back
			return reconcile.Result{}, nil
		} else if err != nil {
			return reconcile.Result{}, err
		}
		if s.role.decorator && !s.role.selects(parent) && !s.role.owesFinalize(parent) {
			s.forget(request.NamespacedName)
			return reconcile.Result{}, nil
		}
		if s.role.shares() && parent.GetAnnotations()[holderAnnotation] != s.role.name {
			// A finalizer that is nobody's dates from before the selector. It goes on, to be let go.
			if holder := holderOf(parent, s.peers(ctx)); holder != "" || !s.role.owesFinalize(parent) {
				s.forget(request.NamespacedName)
				return s.claim(ctx, parent, holder)
			}
		}
		// A parent that is being deleted can get no new finalizer, so its finalize runs under Metacontroller's.
		if s.role.plain || isDeleting(parent) && s.role.hasOldFinalizer(parent) && !controllerutil.ContainsFinalizer(parent, finalizer) {
			return retryConflict(s.reconcilePlain(ctx, parent.DeepCopy()))
		}
		return withLifecycle.Reconcile(ctx, request)
	}
}

// claim records that parent is ours, if holder says so. The lock lets only one Reconciler succeed, and the write causes the first pass.
func (s *service) claim(ctx context.Context, parent object, holder string) (reconcile.Result, error) {
	switch {
	case isDeleting(parent) && !s.role.owesFinalize(parent):
	case holder == s.role.name:
		claimed := parent.DeepCopy()
		kube.Annotate(claimed, holderAnnotation, holder)
		return retryConflict(reconcile.Result{}, s.env.Client.Patch(ctx, claimed, lockedPatch(parent)))
	case s.role.selects(parent):
		message := fmt.Sprintf("Reconciler %s selects %s, but %s has it until it lets it go; if both select it, change its labels or a selector", s.role.name, kube.IDOf(parent), holder)
		s.warn(parent, "AlreadyHeld", message)
		s.warn(s.sync.owner, "AlreadyHeld", message)
		return reconcile.Result{RequeueAfter: recheckOverlap}, nil
	}
	return reconcile.Result{}, nil
}

// functionFor returns what to call for parent. It is nil for one that is to be let go at once.
func (s *service) functionFor(parent object) *function {
	switch {
	case s.role.shares() && parent.GetAnnotations()[holderAnnotation] != s.role.name:
		return nil
	case !isDeleting(parent) && s.role.selects(parent):
		return &s.sync
	case !s.role.owesFinalize(parent):
		return nil
	}
	return s.finalize
}

func (s *service) forget(parent client.ObjectKey) {
	s.states.Delete(parent)
	s.relations.forget(parent)
}

func (s *service) warn(about runtime.Object, reason, message string) {
	s.events.Eventf(about, s.sync.owner, corev1.EventTypeWarning, reason, "Reconcile", "%s", text.Clip(message, maxEvent))
}

// lockedPatch sends the changes to a copy of o, or those made to o from now on, unless someone else has changed it.
func lockedPatch(o object) client.Patch {
	return client.MergeFromWithOptions(o.DeepCopy(), client.MergeFromWithOptimisticLock{})
}

func retryConflict(result reconcile.Result, err error) (reconcile.Result, error) {
	if apierrors.IsConflict(err) {
		return reconcile.Result{RequeueAfter: cacheLag}, nil
	} else if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return result, nil
}
