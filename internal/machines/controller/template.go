package controller

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/machine"
)

const (
	// describeEvery picks up a driver's new defaults, and a driver that has come back or has learnt to describe.
	describeEvery = time.Minute
	maxResources  = 32
)

// plainQuantity leaves out exponents, since a large one takes very long to parse.
var plainQuantity = regexp.MustCompile(`^[0-9]{1,18}(\.[0-9]{1,9})?([mkMGTP]|[KMGTP]i)?$`)

func (c *controller) enqueueTemplate(t *v1alpha1.InterlockMachineTemplate) {
	c.templates.add(c.lifetime, c.queueOf(t.Spec.Template.Spec.Driver), reconcile.Request{NamespacedName: client.ObjectKeyFromObject(t)})
}

func (c *controller) templateEvents() handler.Funcs {
	return handler.Funcs{
		CreateFunc: func(_ context.Context, e event.CreateEvent, _ queue) {
			c.enqueueTemplate(e.Object.(*v1alpha1.InterlockMachineTemplate))
		},
		UpdateFunc: func(_ context.Context, e event.UpdateEvent, _ queue) {
			c.enqueueTemplate(e.ObjectNew.(*v1alpha1.InterlockMachineTemplate))
		},
	}
}

func (c *controller) enqueueTemplatesOf(ctx context.Context, driver string) {
	var templates v1alpha1.InterlockMachineTemplateList
	_ = c.client.List(ctx, &templates, client.UnsafeDisableDeepCopy) // a synced cache does not fail
	for i := range templates.Items {
		if t := &templates.Items[i]; t.Spec.Template.Spec.Driver == driver {
			c.enqueueTemplate(t)
		}
	}
}

// describeTemplate puts in a template's status what its driver says of the machines that it would make.
func (c *controller) describeTemplate(ctx context.Context, queueName string, request reconcile.Request) (reconcile.Result, error) {
	t := &v1alpha1.InterlockMachineTemplate{}
	if err := c.client.Get(ctx, request.NamespacedName, t); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	// If the template names another driver now, or its driver was created or deleted, another queue has it already.
	if c.queueOf(t.Spec.Template.Spec.Driver) != queueName {
		return reconcile.Result{}, nil
	}
	if installation, err := install.ReadInstallation(ctx, c.client); err != nil || installation.Disarmed != "" {
		return reconcile.Result{RequeueAfter: describeEvery}, client.IgnoreNotFound(err)
	}
	status, err := c.askDriver(ctx, t)
	if err != nil {
		// An outage of the driver must not keep the autoscaler from scaling up, so its last answer stays.
		if t.Status.ObservedGeneration == t.Generation && !errors.Is(err, machine.ErrInvalid) {
			status = t.Status
		}
		status.Message = text.Clip(err.Error(), maxMessage)
	}
	status.ObservedGeneration = t.Generation
	if !equality.Semantic.DeepEqual(status, t.Status) {
		t.Status = status
		if err := c.client.Status().Update(ctx, t); client.IgnoreNotFound(err) != nil {
			return reconcile.Result{}, err
		}
	}
	return reconcile.Result{RequeueAfter: describeEvery}, nil
}

func (c *controller) askDriver(ctx context.Context, t *v1alpha1.InterlockMachineTemplate) (none v1alpha1.InterlockMachineTemplateStatus, _ error) {
	spec := t.Spec.Template.Spec
	object, problem, err := c.driverFor(ctx, spec.Driver, t.Namespace)
	if err != nil {
		return none, err
	} else if problem != nil {
		return none, errors.New(problem.Message)
	}
	driver, err := c.driverClient(ctx, object)
	if err != nil {
		return none, err
	}
	var parameters json.RawMessage
	if spec.Parameters != nil {
		parameters = spec.Parameters.Raw
	}
	description, err := driver.(machine.Describer).Describe(ctx, parameters)
	if err != nil {
		return none, fmt.Errorf("asking MachineDriver %s to describe the machine, which only scaling from zero needs: %w", spec.Driver, err)
	}
	return templateStatusOf(description)
}

// templateStatusOf checks what a driver has described, and converts it.
func templateStatusOf(d machine.Description) (none v1alpha1.InterlockMachineTemplateStatus, _ error) {
	if len(d.Capacity) > maxResources || len(validation.IsValidLabelValue(d.Architecture))+len(validation.IsValidLabelValue(d.OperatingSystem)) > 0 {
		return none, fmt.Errorf("the driver's description must have at most %d resources, and an architecture and operating system that are valid in labels", maxResources)
	}
	capacity := corev1.ResourceList{}
	for name, value := range d.Capacity {
		if !plainQuantity.MatchString(value) || len(validation.IsQualifiedName(name)) > 0 {
			return none, fmt.Errorf("the driver's description has %q: %q, which is no resource with a quantity such as 2 or 4Gi", name, value)
		}
		capacity[corev1.ResourceName(name)] = resource.MustParse(value)
	}
	return v1alpha1.InterlockMachineTemplateStatus{Capacity: capacity, NodeInfo: v1alpha1.NodeInfo{Architecture: d.Architecture, OperatingSystem: d.OperatingSystem}}, nil
}
