// Package controller puts the kinds InterlockMachine and MachineDriver into effect.
//
// A machine is a service of pkg/lifecycle: it observes, decides and acts. Each driver has its own workers, and is polled
// with one list, which wakes the machines whose instances have changed.
package controller

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/dynamic"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/pkg/lifecycle"
)

const (
	finalizer        = "interlock.dev/machine"
	workersPerDriver = 8
)

// Config is what the operator tells this job.
type Config struct {
	// Namespace holds the signing Secrets.
	Namespace string
}

type controller struct {
	// lifetime is the operator's. The lanes and watches that a pass starts outlive that pass.
	lifetime context.Context //nolint:containedctx // see above
	// client reads machines, drivers and CRD metadata from the cache.
	client  client.Client
	live    client.Reader
	secrets callout.Secrets

	lifecycle       *lifecycle.Reconciler[*v1alpha1.InterlockMachine]
	machines, polls *lanes
	surroundings    *surroundings
	listings        listings
	// created has the UIDs of the machines that got an instance within their driver's pollInterval.
	created *cache.Expiring
}

// Setup adds the controllers to the leader.
func Setup(ctx context.Context, mgr manager.Manager, config Config) error {
	c := &controller{
		lifetime: ctx, client: mgr.GetClient(), live: mgr.GetAPIReader(), created: cache.NewExpiring(),
		secrets: callout.Secrets{Live: mgr.GetAPIReader(), Namespace: config.Namespace},
	}
	c.machines = &lanes{name: "machines", workers: workersPerDriver, reconcile: c.reconcileMachine, open: map[string]lane{}}
	c.polls = &lanes{name: "machinedrivers", workers: 1, reconcile: c.poll, open: map[string]lane{}}
	c.surroundings = &surroundings{mapper: mgr.GetRESTMapper(), wanted: c.anyDriver, changed: c.wakeAround}

	var errs [4]error
	c.surroundings.core, errs[0] = typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	c.surroundings.dynamic, errs[1] = dynamic.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	c.lifecycle, errs[2] = lifecycle.New(c.client, &v1alpha1.InterlockMachine{}, lifecycle.Options[*v1alpha1.InterlockMachine]{
		Finalizer: finalizer, Services: []lifecycle.Service[*v1alpha1.InterlockMachine]{service{c}},
	})
	errs[3] = addIndexes(ctx, mgr.GetFieldIndexer())
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	// This controller's requests are names of drivers. It only hands work to their lanes.
	return builder.ControllerManagedBy(mgr).Named("machines").
		For(&v1alpha1.MachineDriver{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.InterlockMachine{}, c.machineEvents()).
		Watches(install.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(c.allDrivers),
			builder.WithPredicates(predicate.NewPredicateFuncs(install.IsAnchor), predicate.AnnotationChangedPredicate{})).
		Complete(reconcile.Func(c.dispatch))
}

// dispatch wakes a driver and its machines. The empty name stands for all machines that have no driver.
func (c *controller) dispatch(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	c.surroundings.follow(c.lifetime)
	if c.exists(ctx, request.Name) {
		c.polls.add(c.lifetime, request.Name, request)
	} else if request.Name != "" {
		c.polls.close(request.Name)
		c.machines.close(request.Name)
		c.listings.byDriver.Delete(request.Name)
	}
	var machines v1alpha1.InterlockMachineList
	err := c.client.List(ctx, &machines, client.UnsafeDisableDeepCopy)
	for i := range machines.Items {
		if m := &machines.Items[i]; m.Spec.Driver == request.Name || request.Name == "" && !c.exists(ctx, m.Spec.Driver) {
			c.wake(m)
		}
	}
	return reconcile.Result{}, err
}

func (c *controller) exists(ctx context.Context, driver string) bool {
	return !apierrors.IsNotFound(c.client.Get(ctx, client.ObjectKey{Name: driver}, &v1alpha1.MachineDriver{}, client.UnsafeDisableDeepCopy))
}

func (c *controller) anyDriver(ctx context.Context) bool {
	var drivers v1alpha1.MachineDriverList
	return c.client.List(ctx, &drivers, client.Limit(1), client.UnsafeDisableDeepCopy) == nil && len(drivers.Items) > 0
}

func (c *controller) allDrivers(ctx context.Context, _ client.Object) []reconcile.Request {
	var drivers v1alpha1.MachineDriverList
	_ = c.client.List(ctx, &drivers, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	requests := []reconcile.Request{{}}
	for i := range drivers.Items {
		requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&drivers.Items[i])})
	}
	return requests
}

// reconcileMachine stands down while Interlock is disarmed, and takes back a finalizer that it added as that began.
func (c *controller) reconcileMachine(ctx context.Context, lane string, request reconcile.Request) (reconcile.Result, error) {
	// A retry can outlast a machine's time in its lane, and two lanes must not work on it at once.
	if m := (&v1alpha1.InterlockMachine{}); c.client.Get(ctx, request.NamespacedName, m, client.UnsafeDisableDeepCopy) == nil && c.laneOf(m) != lane {
		c.wake(m)
		return reconcile.Result{}, nil
	}
	switch installation, err := install.ReadInstallation(ctx, c.client); {
	case err != nil:
		return reconcile.Result{}, err
	case installation.Disarmed != "":
		return reconcile.Result{}, letGo(ctx, c.client, request.NamespacedName)
	}
	return c.lifecycle.Reconcile(ctx, request)
}
