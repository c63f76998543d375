package controller

import (
	"context"
	"errors"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/lifecycle"
	"interlock.dev/interlock/pkg/machine"
)

// service is the one [lifecycle.Service] of an InterlockMachine.
type service struct{ c *controller }

// pass is one reconciliation of a machine.
type pass struct {
	c       *controller
	machine *v1alpha1.InterlockMachine
	driver  machine.Driver
	poll    time.Duration
}

func (service) Name() string { return "instance" }

func (s service) Reconcile(ctx context.Context, m *v1alpha1.InterlockMachine) (lifecycle.Progress, error) {
	p, problem, err := s.begin(ctx, m)
	if problem == nil && err == nil {
		problem, err = p.reconcile(ctx)
	}
	return p.setReady(problem, err)
}

func (s service) Delete(ctx context.Context, m *v1alpha1.InterlockMachine) (lifecycle.Progress, error) {
	if metav1.HasAnnotation(m.ObjectMeta, claim.LeavingAnnotation) { // its copy has the instance now
		return lifecycle.Progress{}, nil
	}
	p, problem, err := s.begin(ctx, m)
	switch {
	case problem != nil && m.Annotations[hadAnnotation] == "" && m.Annotations[creatingAnnotation] == "":
		problem = nil // it never had an instance, or asked for one
	case problem != nil:
		problem.Message += "; or, to leave the instance as it is, remove finalizer " + finalizer
	case err == nil:
		problem, err = p.delete(ctx)
	}
	if problem == nil && err == nil {
		return lifecycle.Progress{}, nil
	}
	return p.setReady(problem, err)
}

func (s service) begin(ctx context.Context, m *v1alpha1.InterlockMachine) (*pass, *condition.Problem, error) {
	p := &pass{c: s.c, machine: m, poll: defaultPoll}
	driver, problem, err := s.c.driverFor(ctx, m.Spec.Driver, m.Namespace)
	if problem != nil || err != nil {
		return p, problem, err
	}
	s.c.dependencies.startOrStop(s.c.lifetime) // at startup, a machine can be reconciled before its driver
	p.poll = pollInterval(driver)
	p.driver, err = s.c.driverClient(ctx, driver)
	return p, nil, err
}

func (p *pass) reconcile(ctx context.Context) (*condition.Problem, error) {
	f, err := p.observe(ctx)
	if err != nil {
		return nil, err
	}
	p.setConflict(f.conflict())
	switch action, problem := decide(f); action {
	case keep:
		return p.keep(ctx, f.named)
	case record:
		return p.record(f.made), nil
	case create:
		return p.create(ctx)
	default:
		p.clearInstance(problem.Reason == reasonGone)
		return problem, nil
	}
}

func (p *pass) keep(ctx context.Context, instance *machine.Instance) (*condition.Problem, error) {
	p.confirm(instance)
	// A driver that was interrupted continues only when Create is called again. Use the instance's key: a move changes the machine's UID.
	if instance.State == machine.Pending && instance.Key != "" && instance.Machine == nameOf(p.machine) {
		if problem, err := p.finish(ctx, instance); problem != nil || err != nil {
			return problem, err
		}
	}
	problem, err := p.link(ctx)
	if instance.State != machine.Running {
		problem = notRunning(instance)
	}
	return problem, err
}

func (p *pass) finish(ctx context.Context, instance *machine.Instance) (*condition.Problem, error) {
	request, problem, err := p.request(ctx, instance.Key)
	if problem != nil || err != nil {
		return problem, err
	}
	answer, err := p.driver.Create(ctx, request)
	if err == nil && answer.ProviderID != instance.ProviderID && answer.Machine == request.Machine {
		// The instance has just vanished, so the call made another. Whether to replace it is for recreatePolicy to say.
		err = p.driver.Delete(ctx, answer.ProviderID)
	}
	if err != nil {
		return nil, driverError{"finishing the instance", err}
	}
	return nil, nil
}

// record only writes the ID. The next pass checks it as it would any other.
func (p *pass) record(instance *machine.Instance) *condition.Problem {
	p.machine.Spec.ProviderID = instance.ProviderID
	metav1.SetMetaDataAnnotation(&p.machine.ObjectMeta, hadAnnotation, instance.ProviderID)
	delete(p.machine.Annotations, creatingAnnotation)
	return condition.Problemf(condition.ReasonCreating, "the driver has made instance %q", instance.ProviderID)
}

func (p *pass) create(ctx context.Context) (*condition.Problem, error) {
	m := p.machine
	if id := m.Spec.ProviderID; id != "" {
		p.clearInstance(true)
		// Without this delay, a driver whose instances die at once would be called in a tight loop.
		if _, recently := p.c.created.Get(m.UID); recently {
			return condition.Problemf(reasonGone, "instance %q vanished within a pollInterval of being made; another follows after the next", id), nil
		}
		// Delete the old Node first: it could not be found later, and the new Node may need its name.
		if problem, err := p.removeNodes(ctx); problem != nil || err != nil {
			return problem, err
		}
	}
	request, problem, err := p.request(ctx, string(m.UID))
	if problem != nil || err != nil {
		return problem, err
	}
	if m.Annotations[creatingAnnotation] != request.Key {
		metav1.SetMetaDataAnnotation(&m.ObjectMeta, creatingAnnotation, request.Key)
		return condition.Problemf(condition.ReasonCreating, "asking MachineDriver %s for an instance", m.Spec.Driver), nil
	}
	switch instance, err := p.driver.Create(ctx, request); {
	case errors.Is(err, machine.ErrInvalid):
		return condition.Problemf(reasonRefused, "MachineDriver %s refuses the machine: %v; correct spec.parameters", m.Spec.Driver, err), nil
	case err != nil:
		return nil, driverError{"creating the instance", err}
	case instance.Key != request.Key || instance.Machine != request.Machine:
		return nil, driverError{"creating the instance", errors.New("the driver answered with one that lacks the request's key and machine, and may be another's; mend the driver")}
	default:
		p.c.created.Set(m.UID, nil, p.poll)
		return p.record(&instance), nil
	}
}

func (p *pass) request(ctx context.Context, key string) (request machine.Request, problem *condition.Problem, err error) {
	request = machine.Request{Key: key, Machine: nameOf(p.machine)}
	if parameters := p.machine.Spec.Parameters; parameters != nil {
		request.Parameters = parameters.Raw
	}
	request.Bootstrap, problem, err = p.bootstrap(ctx)
	return request, problem, err
}

func (p *pass) delete(ctx context.Context) (*condition.Problem, error) {
	f, err := p.observe(ctx)
	if err != nil {
		return nil, err
	}
	switch decideDeletion(f) {
	case record:
		return p.record(f.made), nil
	case deleteNodesOnly:
		return p.removeNodes(ctx)
	case destroy:
		return p.destroy(ctx, f.named)
	default:
		return nil, nil
	}
}

// destroy removes the Node last, since a kubelet that still runs could register it again.
func (p *pass) destroy(ctx context.Context, instance *machine.Instance) (*condition.Problem, error) {
	if !underClusterAPI(p.machine) {
		if problem, err := p.markNodes(ctx); problem != nil || err != nil {
			return problem, err
		}
	}
	if err := p.driver.Delete(ctx, instance.ProviderID); err != nil {
		return nil, driverError{"deleting the instance", err}
	}
	if left, err := p.get(ctx, machine.Query{ProviderID: instance.ProviderID}); left != nil || err != nil {
		return condition.Problemf(reasonDeleting, "waiting for instance %q to go", instance.ProviderID), err
	}
	return p.deleteNodes(ctx, func(node) bool { return true })
}
