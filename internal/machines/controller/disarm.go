package controller

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
)

// Disarm removes our finalizer from every machine, with the caller's rights. It calls no driver, so the instances stay.
// It calls done for each change, and continues after an error.
//
// Only the MachineDrivers become not Ready, because Cluster API would treat such machines as broken.
func Disarm(ctx context.Context, c client.Client, note string, done func(string)) error {
	var (
		machines v1alpha1.InterlockMachineList
		drivers  v1alpha1.MachineDriverList
		errs     []error
	)
	for _, list := range []client.ObjectList{&machines, &drivers} {
		if err := c.List(ctx, list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
			errs = append(errs, fmt.Errorf("listing machines and their drivers: %w", err))
		}
	}
	for _, m := range machines.Items {
		if !controllerutil.ContainsFinalizer(&m, finalizer) {
			continue
		}
		err := removeFinalizer(ctx, c, client.ObjectKeyFromObject(&m))
		errs = append(errs, err)
		if err == nil {
			done(fmt.Sprintf("removed the finalizer of InterlockMachine %s, whose instance now outlives it", nameOf(&m)))
		}
	}
	for _, d := range drivers.Items {
		patch := client.MergeFrom(d.DeepCopy())
		setDriverReady(&d, condition.Disarmed(note))
		if err := c.Status().Patch(ctx, &d, patch); client.IgnoreNotFound(err) != nil {
			errs = append(errs, fmt.Errorf("updating the status of MachineDriver %s: %w", d.Name, err))
		} else {
			done("disarmed MachineDriver " + d.Name)
		}
	}
	return errors.Join(errs...)
}

func removeFinalizer(ctx context.Context, c client.Client, key client.ObjectKey) error {
	err := retry.RetryOnConflict(retry.DefaultRetry, func() error {
		m := &v1alpha1.InterlockMachine{}
		if err := c.Get(ctx, key, m); err != nil {
			return err
		}
		patch := client.MergeFromWithOptions(m.DeepCopy(), client.MergeFromWithOptimisticLock{})
		if !controllerutil.RemoveFinalizer(m, finalizer) {
			return nil
		}
		if m.Annotations[claim.BlockMoveAnnotation] == finalizer {
			delete(m.Annotations, claim.BlockMoveAnnotation)
		}
		return c.Patch(ctx, m, patch)
	})
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("letting go of InterlockMachine %s: %w", key, err)
	}
	return nil
}
