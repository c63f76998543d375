package controller

import (
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/lifecycle"
	"interlock.dev/interlock/pkg/machine"
)

const (
	conditionConflict = "Conflict"

	reasonRunning = "Running"

	reasonNoOwner     = "WaitingForMachine"
	reasonNoCluster   = "WaitingForCluster"
	reasonNoBootstrap = "WaitingForBootstrapData"
	reasonDeleting    = "InstanceDeleting"

	reasonNoDriver      = "NoSuchDriver"
	reasonNotAllowed    = "NamespaceNotAllowed"
	reasonForbidden     = "Forbidden"
	reasonRefused       = "DriverRefused"
	reasonStopped       = "InstanceStopped"
	reasonGone          = "InstanceGone"
	reasonNotFound      = "InstanceNotFound"
	reasonConflict      = "Conflict"
	reasonIDChanged     = "ProviderIDChanged"
	reasonMismatch      = "Mismatch"
	reasonDuplicateNode = "DuplicateNode"

	reasonDriverError = "DriverError"
	reasonError       = "Error"
)

const (
	maxMessage   = 4096
	maxAddresses = 32
	maxAddress   = 256
	// soon is the requeue delay for a change that is expected shortly, and causes no event.
	soon = 2 * time.Second
)

var addressTypes = []string{"Hostname", "ExternalIP", "InternalIP", "ExternalDNS", "InternalDNS"}

// driverError is a call that failed, and so says nothing about the instance.
type driverError struct {
	doing string
	err   error
}

func (e driverError) Error() string { return e.doing + ": " + text.Clip(e.err.Error(), maxMessage/4) }

// setReady sets Ready, and says when to requeue. A Ready machine is enqueued by its driver's poll instead.
func (p *pass) setReady(problem *condition.Problem, err error) (lifecycle.Progress, error) {
	if errors.Is(err, errNodesUnread) { // the operator has just started, so leave the condition as it is
		return lifecycle.Progress{Pending: true}, nil
	}
	m := p.machine
	if _, fromDriver := errors.AsType[driverError](err); fromDriver {
		problem = condition.Problemf(reasonDriverError, "%v; this is tried again, and MachineDriver %s may say more", err, m.Spec.Driver)
	} else if err != nil {
		problem = condition.Problemf(reasonError, "%v; this is tried again", err)
	}
	ready := condition.Ready(m.Generation, problem, reasonRunning, "the instance is running")
	ready.Message, ready.LastTransitionTime = text.Clip(ready.Message, maxMessage), metav1.NewTime(p.c.clock.Now())
	if err != nil {
		ready.Status = metav1.ConditionUnknown
	}
	meta.SetStatusCondition(&m.Status.Conditions, ready)
	m.Status.ObservedGeneration = m.Generation

	switch ready.Reason {
	case reasonRunning:
		return lifecycle.Progress{}, nil
	case reasonNoBootstrap: // a Secret that is long overdue may never come
		waited := p.c.clock.Since(meta.FindStatusCondition(m.Status.Conditions, ready.Type).LastTransitionTime.Time)
		return lifecycle.Progress{Pending: true, RequeueAfter: min(max(soon, waited/10), p.poll)}, nil
	case condition.ReasonCreating, condition.ReasonPending, reasonDeleting:
		return lifecycle.Progress{Pending: true, RequeueAfter: min(soon, p.poll)}, nil
	}
	return lifecycle.Progress{Pending: true, RequeueAfter: p.poll}, err
}

func (p *pass) setConflict(message string) {
	m := p.machine
	if message == "" {
		meta.RemoveStatusCondition(&m.Status.Conditions, conditionConflict)
		return
	}
	meta.SetStatusCondition(&m.Status.Conditions, metav1.Condition{
		Type: conditionConflict, Status: metav1.ConditionTrue, ObservedGeneration: m.Generation,
		Reason: "SameProviderID", Message: text.Clip(message, maxMessage),
	})
}

// confirm notes that instance is the machine's.
func (p *pass) confirm(instance *machine.Instance) {
	m := p.machine
	metav1.SetMetaDataAnnotation(&m.ObjectMeta, hadAnnotation, instance.ProviderID)
	delete(m.Annotations, creatingAnnotation)
	m.Status.ProviderID, m.Status.Initialization.Provisioned, m.Status.Addresses = instance.ProviderID, new(true), nil
	for _, a := range instance.Addresses {
		// One that the API server would refuse must not keep the rest of the status out.
		if slices.Contains(addressTypes, a.Type) && a.Address != "" && len(a.Address) <= maxAddress && len(m.Status.Addresses) < maxAddresses {
			m.Status.Addresses = append(m.Status.Addresses, v1alpha1.MachineAddress{Type: a.Type, Address: text.Line(a.Address)})
		}
	}
}

// clearInstance updates the status of a machine that has no instance. If that vanished, the machine stays provisioned, as Cluster API's contract requires.
func (p *pass) clearInstance(vanished bool) {
	status := &p.machine.Status
	status.Addresses, status.NodeName = nil, ""
	if !vanished {
		status.ProviderID, status.Initialization.Provisioned = "", nil
	}
}

func notRunning(instance *machine.Instance) *condition.Problem {
	reason := condition.ReasonPending
	switch instance.State {
	case machine.Stopped:
		reason = reasonStopped
	case machine.Deleting:
		reason = reasonDeleting
	}
	problem := condition.Problemf(reason, "the instance's state is %q", instance.State)
	if instance.Message != "" {
		problem.Message += ": " + instance.Message
	}
	return problem
}
