package reconciler

import (
	"context"
	"errors"
	"fmt"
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
	"interlock.dev/interlock/pkg/engine"
)

// unsuitableMark lets the reason for a failed start through the engine, which keeps only a message.
const unsuitableMark = "the kind is unsuitable: "

// takeOn records that the parents may get our finalizer, before any does. A Reconciler that never ran has no record,
// and so can be deleted whatever rights the operator lacks.
func (m *manager) takeOn(ctx context.Context, r *v1alpha1.Reconciler, parents v1alpha1.TargetResource) error {
	if problem, err := m.unsuitable(ctx, parents, r.Spec.Parent.Version); apierrors.IsNotFound(err) {
		return fmt.Errorf("%s%s is not a custom resource, so its status is another controller's; choose a kind that has a CRD", unsuitableMark, kindOf(&parents))
	} else if err != nil {
		return err
	} else if problem != nil {
		return errors.New(unsuitableMark + problem.Message)
	}
	return amend(ctx, m.client, m.live, r, func(live *v1alpha1.Reconciler) error {
		if live.Generation != r.Generation {
			return errors.New("the Reconciler has just been edited")
		}
		var kinds []metav1.GroupKind
		for _, child := range r.Spec.Children {
			kinds = append(kinds, metav1.GroupKind(groupKind(child.KindReference)))
		}
		// A parent that resumes looks only at the kinds that are declared.
		dropped := slices.DeleteFunc(live.Status.ChildKinds, func(kind metav1.GroupKind) bool { return slices.Contains(kinds, kind) })
		controllerutil.AddFinalizer(live, finalizer)
		live.Status.Parent, live.Status.ChildKinds = &parents, kinds
		return m.steward().release(ctx, kindOf(&parents), dropped)
	})
}

// amend stores a change to the finalizers and status of the live r. A finalizer is added first, and removed last.
func amend(ctx context.Context, c client.Client, live client.Reader, r *v1alpha1.Reconciler, change func(*v1alpha1.Reconciler) error) error {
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
		writes := []func() error{func() error {
			if slices.Equal(stored.Finalizers, wanted.Finalizers) {
				return nil
			}
			patch := client.MergeFromWithOptions(stored.DeepCopy(), client.MergeFromWithOptimisticLock{})
			stored.Finalizers = wanted.Finalizers
			return c.Patch(ctx, stored, patch)
		}, func() error {
			if reflect.DeepEqual(stored.Status, wanted.Status) {
				return nil
			}
			stored.Status = wanted.Status
			return c.Status().Update(ctx, stored)
		}}
		if len(wanted.Finalizers) < len(stored.Finalizers) {
			slices.Reverse(writes)
		}
		if err := writes[0](); err != nil {
			return err
		}
		return writes[1]()
	})
}

// retire takes back what r has put on the objects of the kind that it no longer runs for. The problem says what that
// waits for. Unless r comes first for that kind, the controller and the marks are another Reconciler's.
func (m *manager) retire(ctx context.Context, r *v1alpha1.Reconciler, first bool) (*condition.Problem, error) {
	if r.Status.Parent == nil && !controllerutil.ContainsFinalizer(r, finalizer) {
		return nil, nil
	}
	if !first {
		r = r.DeepCopy()
		r.Status.Parent = nil
	} else if r.Status.Parent != nil {
		name := controllerPrefix + kindOf(r.Status.Parent).String()
		if m.Engine.Stop(name); m.Engine.Status(name).State != engine.Stopped {
			return problemOf(m.Engine.Status(name)), nil
		}
	}
	if err := m.steward().leave(ctx, r, func(r *v1alpha1.Reconciler) { r.Status.Parent, r.Status.ChildKinds = nil, nil }); err != nil {
		return condition.Problemf("CannotLetGo", "%v; if the operator lacks a right, add it %s", err, condition.WhereRightsGo), nil
	}
	return nil, nil
}
