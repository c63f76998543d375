package controller

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/providerid"
)

// The indexes of machines.
const (
	byID       = "providerID"
	byInstance = "instance"
	byDriver   = "driver"
)

func addIndexes(ctx context.Context, indexer client.FieldIndexer) error {
	index := func(name string, value func(v1alpha1.InterlockMachineSpec) string) error {
		return indexer.IndexField(ctx, &v1alpha1.InterlockMachine{}, name, func(object client.Object) []string {
			if value := value(object.(*v1alpha1.InterlockMachine).Spec); value != "" {
				return []string{value}
			}
			return nil
		})
	}
	return errors.Join(
		index(byID, func(spec v1alpha1.InterlockMachineSpec) string { return spec.ProviderID }),
		index(byInstance, func(spec v1alpha1.InterlockMachineSpec) string { return sameInstance(spec.ProviderID) }),
		index(byDriver, func(spec v1alpha1.InterlockMachineSpec) string { return spec.Driver }),
	)
}

// sameInstance is equal for all spellings of one ID. It is text, since an index takes nothing else.
func sameInstance(id string) string {
	parsed, err := providerid.Parse(id)
	if err != nil {
		return ""
	}
	return fmt.Sprint(parsed.Key())
}

// machinesBy returns machines that must not be changed.
func (c *controller) machinesBy(ctx context.Context, index, value string) []*v1alpha1.InterlockMachine {
	var list v1alpha1.InterlockMachineList
	_ = c.client.List(ctx, &list, client.MatchingFields{index: value}, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	machines := make([]*v1alpha1.InterlockMachine, len(list.Items))
	for i := range list.Items {
		machines[i] = &list.Items[i]
	}
	return machines
}

// queueOf puts all machines whose driver does not exist in one queue. Otherwise tenants could create a queue for each name.
func (c *controller) queueOf(driver string) string {
	if !c.exists(c.lifetime, driver) {
		return ""
	}
	return driver
}

func (c *controller) enqueue(machines ...*v1alpha1.InterlockMachine) {
	for _, m := range machines {
		c.machines.add(c.lifetime, c.queueOf(m.Spec.Driver), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(m)})
	}
}

// machineEvents enqueues a changed machine, and the other machines with its providerID if that has changed. Our other writes
// to status enqueue nothing: an error whose message varies would be retried without backoff.
func (c *controller) machineEvents() handler.Funcs {
	enqueueClaimants := func(ctx context.Context, object client.Object) {
		c.enqueue(c.machinesBy(ctx, byID, object.(*v1alpha1.InterlockMachine).Spec.ProviderID)...)
	}
	return handler.Funcs{
		CreateFunc: func(ctx context.Context, e event.CreateEvent, _ queue) {
			c.enqueue(e.Object.(*v1alpha1.InterlockMachine))
			if !e.IsInInitialList {
				enqueueClaimants(ctx, e.Object)
			}
		},
		DeleteFunc: func(ctx context.Context, e event.DeleteEvent, _ queue) { enqueueClaimants(ctx, e.Object) },
		UpdateFunc: func(ctx context.Context, e event.UpdateEvent, _ queue) {
			before, after := e.ObjectOld.(*v1alpha1.InterlockMachine), e.ObjectNew.(*v1alpha1.InterlockMachine)
			if before.Generation != after.Generation || before.UID != after.UID || before.Status.ProviderID != after.Status.ProviderID {
				enqueueClaimants(ctx, before)
				enqueueClaimants(ctx, after)
			}
			metadata := after.ObjectMeta
			metadata.ResourceVersion = before.ResourceVersion
			if !reflect.DeepEqual(metadata, before.ObjectMeta) || len(after.Status.Conditions) < len(before.Status.Conditions) {
				c.enqueue(after)
			}
		},
	}
}

// enqueueDependents enqueues the machines of a Node, a Cluster or a Machine.
func (c *controller) enqueueDependents(object client.Object) {
	ctx := c.lifetime
	var requests []reconcile.Request
	switch object := object.(type) {
	case node:
		c.enqueue(c.machinesBy(ctx, byInstance, sameInstance(object.Spec.ProviderID))...)
	case *unstructured.Unstructured:
		if object.GroupVersionKind() == clusterKind {
			requests = c.lifecycle.ObjectsOfCluster(ctx, object)
		} else {
			requests = []reconcile.Request{{NamespacedName: client.ObjectKey{Namespace: object.GetNamespace(), Name: stringAt(object, ownerTarget)}}}
		}
	}
	for _, request := range requests {
		if m := (&v1alpha1.InterlockMachine{}); c.client.Get(ctx, request.NamespacedName, m, client.UnsafeDisableDeepCopy) == nil {
			c.enqueue(m)
		}
	}
}
