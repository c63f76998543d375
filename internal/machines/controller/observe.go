package controller

import (
	"context"
	"errors"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/pkg/machine"
)

// These are annotations, since a move or a restore loses status. A tenant can write them, so they give no right.
const (
	// hadAnnotation has the ID of the machine's last instance. It distinguishes an instance that has vanished from a mistyped ID.
	hadAnnotation = "interlock.dev/provider-id"
	// creatingAnnotation has the key of a create, from before the call until the ID is written.
	creatingAnnotation = "interlock.dev/creating"
)

func nameOf(m *v1alpha1.InterlockMachine) string { return m.Namespace + "/" + m.Name }

func allows(namespaces []string, namespace string) bool {
	return slices.Contains(namespaces, "*") || slices.Contains(namespaces, namespace)
}

func (p *pass) observe(ctx context.Context) (f facts, err error) {
	m := p.machine
	f = facts{
		id: m.Spec.ProviderID, had: m.Annotations[hadAnnotation],
		recreate: m.Spec.RecreatePolicy == v1alpha1.RecreateAlways && !underClusterAPI(m),
	}
	if f.id != "" {
		if f.named, err = p.get(ctx, machine.Query{ProviderID: f.id}); err != nil {
			return f, err
		}
	}
	if f.named == nil || f.had != f.id || m.Annotations[creatingAnnotation] != "" {
		if f.made, err = p.unrecordedInstance(ctx, f); err != nil {
			return f, err
		}
	}
	nodes, _, err := p.c.dependencies.nodesOf(f.id)
	if err != nil && !apierrors.IsForbidden(err) { // with no right to list them, none is marked
		return f, err
	}
	f.self = p.claimOf(ctx, m, nodes)
	for _, other := range p.c.claimants(ctx, f.id, f.named) {
		if nameOf(other) != f.self.name {
			f.others = append(f.others, p.claimOf(ctx, other, nodes))
		}
	}
	if f.id != "" && f.named == nil {
		if similar := p.c.listings.similar(m.Spec.Driver, f.id); similar != nil && f.self.strength(similar) > noRight {
			f.similar = similar.ProviderID
		}
	}
	return f, nil
}

// unrecordedInstance looks for an instance of the machine that its spec does not name. That is one whose create response
// was lost, here or before a restore, or the one that the machine had before someone edited the ID.
func (p *pass) unrecordedInstance(ctx context.Context, f facts) (*machine.Instance, error) {
	m := p.machine
	queries := []machine.Query{{Key: string(m.UID)}}
	if key := m.Annotations[creatingAnnotation]; key != "" && key != string(m.UID) {
		queries = append(queries, machine.Query{Key: key})
	}
	if f.id != "" && f.had != "" && f.had != f.id {
		queries = append(queries, machine.Query{ProviderID: f.had})
	}
	for _, query := range queries {
		instance, err := p.get(ctx, query)
		if err != nil {
			return nil, err
		}
		adopted := query.ProviderID != "" && p.c.mayAdopt(ctx, m, m.Spec.Driver)
		if instance != nil && instance.ProviderID != f.id && (adopted || instance.Machine == nameOf(m)) {
			return instance, nil
		}
	}
	return nil, nil
}

// get returns nil and no error only if the driver says that there is no such instance.
func (p *pass) get(ctx context.Context, query machine.Query) (*machine.Instance, error) {
	switch instance, err := p.driver.Get(ctx, query); {
	case errors.Is(err, machine.ErrNotFound):
		return nil, nil
	case err != nil:
		return nil, driverError{"looking for the instance", err}
	default:
		return &instance, nil
	}
}

// claimants are the machines that name id, and the one that instance was made for, even if it has yet to write the ID.
func (c *controller) claimants(ctx context.Context, id string, instance *machine.Instance) []*v1alpha1.InterlockMachine {
	found := c.machinesBy(ctx, byID, id)
	if instance == nil {
		return found
	}
	namespace, name, _ := strings.Cut(instance.Machine, "/")
	maker := &v1alpha1.InterlockMachine{}
	if c.client.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, maker, client.UnsafeDisableDeepCopy) != nil || maker.Spec.ProviderID == id {
		return found
	}
	if maker.Annotations[hadAnnotation] == id || instance.Key != "" && (instance.Key == string(maker.UID) || instance.Key == maker.Annotations[creatingAnnotation]) {
		return append(found, maker)
	}
	return found
}

// mayAdopt reports whether m may adopt the instance that it names, which belongs to the driver called of. If m uses another
// driver, its right counts only if that driver may have the instance too.
func (c *controller) mayAdopt(ctx context.Context, m *v1alpha1.InterlockMachine, of string) bool {
	if m.Spec.Driver != of && c.listings.lacks(m.Spec.Driver, m.Spec.ProviderID) {
		return false
	}
	var driver v1alpha1.MachineDriver
	_ = c.client.Get(ctx, client.ObjectKey{Name: m.Spec.Driver}, &driver, client.UnsafeDisableDeepCopy) // one that is missing allows nothing
	return allows(driver.Spec.Namespaces, m.Namespace) && allows(driver.Spec.AdoptNamespaces, m.Namespace)
}

// claimOf is given the Nodes of the instance in question.
func (p *pass) claimOf(ctx context.Context, m *v1alpha1.InterlockMachine, nodes []node) claimant {
	return claimant{
		name:      nameOf(m),
		mayAdopt:  p.c.mayAdopt(ctx, m, p.machine.Spec.Driver),
		linked:    slices.ContainsFunc(nodes, func(n node) bool { return n.Annotations[machineAnnotation] == nameOf(m) }),
		confirmed: m.Status.ProviderID != "" && m.Status.ProviderID == m.Spec.ProviderID,
		deleting:  m.DeletionTimestamp != nil,
	}
}
