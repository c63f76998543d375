package reconciler

import (
	"context"
	"errors"
	"reflect"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
)

// recordKinds stores the parent and child kinds in r's status before any parent gets our finalizer, so that cleanup can
// find them. A Reconciler that never ran has no record, and so can be deleted whatever rights the operator lacks.
func (m *manager) recordKinds(ctx context.Context, r *v1alpha1.Reconciler, o role, parents v1alpha1.TargetResource) error {
	if problem, err := m.unsuitable(ctx, o, parents); apierrors.IsNotFound(err) {
		return condition.Error(*condition.Problemf(reasonUnsuitable, "%s is not a custom resource, so its status is another controller's; choose a kind that has a CRD, or set mode: Decorator", kindOf(&parents)))
	} else if err != nil {
		return err
	} else if problem != nil {
		return condition.Error(*problem)
	}
	return updateLive(ctx, m.client, m.live, r, func(live *v1alpha1.Reconciler) error {
		if live.Generation != r.Generation {
			return errors.New("the Reconciler has just been edited")
		}
		var kinds []metav1.GroupKind
		for _, child := range r.Spec.Children {
			kinds = append(kinds, metav1.GroupKind(groupKind(child.KindReference)))
		}
		// A parent that resumes releases only the declared kinds, so release the children of dropped kinds now.
		dropped := slices.DeleteFunc(live.Status.ChildKinds, func(kind metav1.GroupKind) bool { return slices.Contains(kinds, kind) })
		controllerutil.AddFinalizer(live, finalizer)
		live.Status.Parent, live.Status.ChildKinds = &parents, kinds
		return m.cleanup.releaseChildren(ctx, r, kindOf(&parents), dropped, !o.shares())
	})
}

// updateLive stores a change to the finalizers and status of the live r. A finalizer is added before the status is written,
// and removed after it.
func updateLive(ctx context.Context, c client.Client, live client.Reader, r *v1alpha1.Reconciler, change func(*v1alpha1.Reconciler) error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		stored := &v1alpha1.Reconciler{}
		if err := live.Get(ctx, client.ObjectKeyFromObject(r), stored); err != nil {
			return err
		} else if stored.UID != r.UID {
			return kube.ErrGone
		}
		wanted := stored.DeepCopy()
		if err := change(wanted); err != nil {
			return err
		}
		writeFinalizers := func() error {
			if slices.Equal(stored.Finalizers, wanted.Finalizers) {
				return nil
			}
			patch := client.MergeFromWithOptions(stored.DeepCopy(), client.MergeFromWithOptimisticLock{})
			stored.Finalizers = wanted.Finalizers
			return c.Patch(ctx, stored, patch)
		}
		if len(wanted.Finalizers) > len(stored.Finalizers) {
			if err := writeFinalizers(); err != nil {
				return err
			}
		}
		if !reflect.DeepEqual(stored.Status, wanted.Status) {
			stored.Status = wanted.Status
			if err := c.Status().Update(ctx, stored); err != nil {
				return err
			}
		}
		return writeFinalizers()
	})
}

// retire stops r's controller and cleans up the kind that r no longer serves. The problem says what that waits for.
// Unless r comes first for that kind, the kind's controller is another Reconciler's. Unless r is alone, so are the parents that do not name it.
func (m *manager) retire(ctx context.Context, r *v1alpha1.Reconciler, first, alone bool) (*condition.Problem, error) {
	if r.Status.Parent == nil && !controllerutil.ContainsFinalizer(r, finalizer) {
		return nil, nil
	}
	if r.Status.Parent != nil {
		// An edit may have added or removed its selector, so it may run under either name.
		kind := kindOf(r.Status.Parent)
		if problem := m.stop(kind, func(name string) bool { return name == ownName(r, kind) || first && name == kindName(kind) }); problem != nil {
			return problem, nil
		}
	}
	if err := m.cleanup.run(ctx, r, alone, func(r *v1alpha1.Reconciler) { r.Status.Parent, r.Status.ChildKinds = nil, nil }); err != nil {
		return condition.Problemf("CannotLetGo", "%v; if the operator lacks a right, add it %s", err, condition.WhereRightsGo), nil
	}
	return nil, nil
}
