package controller

import (
	"context"
	"reflect"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/machine"
)

const (
	defaultPoll  = 30 * time.Second
	maxUnclaimed = 100
	maxID        = 512
)

func pollInterval(d *v1alpha1.MachineDriver) time.Duration {
	if d.Spec.PollInterval == nil {
		return defaultPoll
	}
	return d.Spec.PollInterval.Duration
}

// driverFor returns the named MachineDriver, or why the namespace cannot use it.
func (c *controller) driverFor(ctx context.Context, name, namespace string) (*v1alpha1.MachineDriver, *condition.Problem, error) {
	driver := &v1alpha1.MachineDriver{}
	switch err := c.client.Get(ctx, client.ObjectKey{Name: name}, driver); {
	case apierrors.IsNotFound(err):
		return nil, condition.Problemf(reasonNoDriver, "there is no MachineDriver %q; create it", name), nil
	case err != nil:
		return nil, nil, err
	case !allows(driver.Spec.Namespaces, namespace):
		return nil, condition.Problemf(reasonNotAllowed, "MachineDriver %s is not for namespace %s; add that to its spec.namespaces", name, namespace), nil
	}
	return driver, nil, nil
}

// driverClient reads the signing Secret each time, so that a correction applies at once.
func (c *controller) driverClient(ctx context.Context, d *v1alpha1.MachineDriver) (machine.Driver, error) {
	endpoint, err := c.secrets.Endpoint(ctx, &d.Spec.HTTP)
	if err != nil {
		return nil, driverError{"preparing to call the driver", err}
	}
	return machine.NewClient(endpoint.Parts())
}

// poll updates a MachineDriver's status.
func (c *controller) poll(ctx context.Context, _ string, request reconcile.Request) (reconcile.Result, error) {
	d := &v1alpha1.MachineDriver{}
	if err := c.client.Get(ctx, request.NamespacedName, d); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	installation, err := install.ReadInstallation(ctx, c.client)
	if err != nil {
		return reconcile.Result{}, err
	}
	before, again := d.DeepCopy(), pollInterval(d)
	var problem *condition.Problem
	if installation.Disarmed != "" {
		problem = condition.Disarmed(installation.Disarmed)
	} else if err := c.listInstances(ctx, d); err != nil {
		problem = condition.Problemf(reasonDriverError, "%v; check spec.http and the driver's log. The counts are those of its last answer", err)
		again = min(again, 5*time.Second)
	}
	setDriverReady(d, problem)
	if !reflect.DeepEqual(before.Status, d.Status) {
		err = c.client.Status().Update(ctx, d)
	}
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	return reconcile.Result{RequeueAfter: again}, nil
}

func setDriverReady(d *v1alpha1.MachineDriver, problem *condition.Problem) {
	d.Status.ObservedGeneration = d.Generation
	meta.SetStatusCondition(&d.Status.Conditions, condition.Ready(d.Generation, problem, "Answering", "the driver lists its instances"))
}

// listInstances counts the driver's instances, and enqueues the machines that may be out of date. It does not update
// them itself, since the list may be stale by the time that it arrives.
func (c *controller) listInstances(ctx context.Context, d *v1alpha1.MachineDriver) error {
	driver, err := c.driverClient(ctx, d)
	if err != nil {
		return err
	}
	instances, err := driver.List(ctx)
	if err != nil {
		return driverError{"listing the instances", err}
	}
	now := listing{}
	var unclaimed []string
	for _, instance := range instances {
		now[sameInstance(instance.ProviderID)] = &instance
		if !slices.ContainsFunc(c.claimants(ctx, instance.ProviderID, &instance), func(m *v1alpha1.InterlockMachine) bool {
			return instance.Machine == nameOf(m) || c.mayAdopt(ctx, m, d.Name)
		}) {
			unclaimed = append(unclaimed, text.Clip(instance.ProviderID, maxID))
		}
	}
	slices.Sort(unclaimed)
	d.Status.Instances, d.Status.UnclaimedCount = int32(len(instances)), int32(len(unclaimed))
	d.Status.Unclaimed = unclaimed[:min(len(unclaimed), maxUnclaimed)]

	before := c.listings.swap(d.Name, now)
	for _, m := range c.machinesBy(ctx, byDriver, d.Name) {
		id := sameInstance(m.Spec.ProviderID)
		running := now[id] != nil && now[id].State == machine.Running
		if !reflect.DeepEqual(before[id], now[id]) || !running && meta.IsStatusConditionTrue(m.Status.Conditions, v1alpha1.ConditionReady) {
			c.enqueue(m)
		}
	}
	return nil
}

// listing has a driver's instances, by sameInstance. It is not changed once stored.
type listing map[string]*machine.Instance

// listings has the latest listing of each driver.
type listings struct{ byDriver sync.Map }

func (l *listings) swap(driver string, now listing) listing {
	stored, _ := l.byDriver.Swap(driver, now)
	before, _ := stored.(listing)
	return before
}

// lacks is false for a driver that has not answered yet.
func (l *listings) lacks(driver, id string) bool {
	stored, known := l.byDriver.Load(driver)
	return known && stored.(listing)[sameInstance(id)] == nil
}

// similar returns the instance that has id in another spelling, or nil.
func (l *listings) similar(driver, id string) *machine.Instance {
	stored, _ := l.byDriver.Load(driver)
	last, _ := stored.(listing)
	if instance := last[sameInstance(id)]; instance != nil && instance.ProviderID != id {
		return instance
	}
	return nil
}
