// Package controller implements the kinds InterlockMachine, InterlockMachineTemplate and MachineDriver.
//
// A machine is reconciled by a service of pkg/lifecycle, which observes, decides and acts. Each driver has its own queue and
// workers. It is polled with one list, and the machines whose instances have changed are enqueued.
package controller

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/cache"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/callout"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/pkg/lifecycle"
)

const (
	finalizer        = "interlock.dev/machine"
	workersPerDriver = 8
)

// Config is what this feature needs from the operator.
type Config struct {
	Objects *kube.Client
	Clock   clock.PassiveClock
	// Namespace holds the signing Secrets.
	Namespace string
}

type controller struct {
	// lifetime is the operator's context. The queues and watches that a pass starts must outlive that pass.
	lifetime context.Context //nolint:containedctx // see above
	// client reads machines, drivers and CRD metadata from the cache.
	client  client.Client
	live    client.Reader
	secrets callout.Secrets
	clock   clock.PassiveClock

	lifecycle                  *lifecycle.Reconciler[*v1alpha1.InterlockMachine]
	machines, polls, templates *driverQueues
	dependencies               *dependencies
	listings                   listings
	// created has the UIDs of the machines that got an instance within their driver's pollInterval.
	created *cache.Expiring
}

// Setup adds the controllers to the leader.
func Setup(ctx context.Context, mgr manager.Manager, config Config) error {
	c := &controller{
		lifetime: ctx, client: mgr.GetClient(), live: mgr.GetAPIReader(), clock: config.Clock, created: cache.NewExpiring(),
		secrets: callout.Secrets{Live: mgr.GetAPIReader(), Namespace: config.Namespace},
	}
	c.machines = &driverQueues{name: "machines", workers: workersPerDriver, reconcile: c.reconcileMachine, open: map[string]driverQueue{}}
	c.polls = &driverQueues{name: "machinedrivers", workers: 1, reconcile: c.poll, open: map[string]driverQueue{}}
	c.templates = &driverQueues{name: "machinetemplates", workers: 1, reconcile: c.describeTemplate, open: map[string]driverQueue{}}
	c.dependencies = &dependencies{objects: config.Objects, wanted: c.anyDriver, changed: c.enqueueDependents}

	var errs [3]error
	c.dependencies.core, errs[0] = typedcorev1.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	c.lifecycle, errs[1] = lifecycle.New(c.client, &v1alpha1.InterlockMachine{}, lifecycle.Options[*v1alpha1.InterlockMachine]{
		Finalizer: finalizer, Services: []lifecycle.Service[*v1alpha1.InterlockMachine]{service{c}},
	})
	errs[2] = addIndexes(ctx, mgr.GetFieldIndexer())
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	// This controller's requests are names of drivers. It only fills their queues.
	return builder.ControllerManagedBy(mgr).Named("machines").
		For(&v1alpha1.MachineDriver{}, builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(&v1alpha1.InterlockMachine{}, c.machineEvents()).
		Watches(&v1alpha1.InterlockMachineTemplate{}, c.templateEvents(), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		Watches(install.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(c.allDrivers),
			builder.WithPredicates(predicate.NewPredicateFuncs(install.IsAnchor), predicate.AnnotationChangedPredicate{})).
		Complete(reconcile.Func(c.dispatch))
}

// dispatch enqueues a driver, its machines and its templates. The empty name stands for all machines whose driver does not exist.
func (c *controller) dispatch(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	c.dependencies.startOrStop(c.lifetime)
	if c.exists(ctx, request.Name) {
		c.polls.add(c.lifetime, request.Name, request)
	} else if request.Name != "" {
		c.polls.close(request.Name)
		c.machines.close(request.Name)
		c.templates.close(request.Name)
		c.listings.byDriver.Delete(request.Name)
	}
	c.enqueueTemplatesOf(ctx, request.Name)
	var machines v1alpha1.InterlockMachineList
	err := c.client.List(ctx, &machines, client.UnsafeDisableDeepCopy)
	for i := range machines.Items {
		if m := &machines.Items[i]; m.Spec.Driver == request.Name || request.Name == "" && !c.exists(ctx, m.Spec.Driver) {
			c.enqueue(m)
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

// reconcileMachine reconciles a machine. While Interlock is disarmed, it only removes a finalizer that was added during the disarm.
func (c *controller) reconcileMachine(ctx context.Context, queueName string, request reconcile.Request) (reconcile.Result, error) {
	// A retry can remain in the old queue after the machine has moved to another. Two queues must not work on it at once.
	if m := (&v1alpha1.InterlockMachine{}); c.client.Get(ctx, request.NamespacedName, m, client.UnsafeDisableDeepCopy) == nil && c.queueOf(m.Spec.Driver) != queueName {
		c.enqueue(m)
		return reconcile.Result{}, nil
	}
	switch installation, err := install.ReadInstallation(ctx, c.client); {
	case err != nil:
		return reconcile.Result{}, err
	case installation.Disarmed != "":
		return reconcile.Result{}, removeFinalizer(ctx, c.client, request.NamespacedName)
	}
	return c.lifecycle.Reconcile(ctx, request)
}
