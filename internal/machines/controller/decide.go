package controller

import (
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/pkg/machine"
)

// claimant is a machine that has, or names, an instance.
type claimant struct {
	// name is NAMESPACE/NAME, as an instance records it.
	name     string
	mayAdopt bool
	// linked is set if the instance's Node names this machine, and confirmed if its status has the ID.
	linked, confirmed bool
	deleting          bool
}

func (c claimant) namespace() string { return c.name[:strings.IndexByte(c.name, '/')] }

// The strengths of a claim on an instance. Each outweighs all before it. Current use counts for more than the name in the
// instance. Otherwise a new machine of that name could take it from one that has adopted it since.
const (
	noRight = 0
	asking  = 1 << iota
	madeFor
	confirmed
	linked
)

func (c claimant) strength(instance *machine.Instance) int {
	strength := asking
	if instance != nil && instance.Machine == c.name {
		strength += madeFor
	} else if !c.mayAdopt {
		return noRight
	}
	if c.confirmed {
		strength += confirmed
	}
	if c.linked {
		strength += linked
	}
	return strength
}

// facts are all that decides what becomes of a machine's instance.
type facts struct {
	self   claimant
	others []claimant
	// id is spec.providerID, and had is the ID of the instance that the machine last had.
	id, had string
	// named is the driver's answer for id, and made is another instance that was made for this machine, or that it had.
	// Each is nil only if the driver said that there is none, or if there was no cause to ask.
	named, made *machine.Instance
	// similar is the ID of an instance that id may be a misspelling of.
	similar  string
	recreate bool
}

// rivals are the other claimants. One in another namespace counts only if both have a right to the instance, so that
// namespaces cannot see or block each other.
func (f facts) rivals() []claimant {
	return slices.DeleteFunc(slices.Clone(f.others), func(other claimant) bool {
		return other.namespace() != f.self.namespace() && min(other.strength(f.named), f.self.strength(f.named)) == noRight
	})
}

// ownsInstance reports whether the named instance is this machine's.
func (f facts) ownsInstance() bool {
	own := f.self.strength(f.named)
	return f.named != nil && f.named.ProviderID == f.id && own > noRight &&
		!slices.ContainsFunc(f.others, func(other claimant) bool { return other.strength(f.named) >= own })
}

// conflict names the rivals, if there are any.
func (f facts) conflict() string {
	const few = 10
	var names []string
	for _, rival := range f.rivals() {
		names = append(names, rival.name)
	}
	slices.Sort(names)
	if len(names) == 0 {
		return ""
	} else if len(names) > few {
		names = append(names[:few], fmt.Sprint(len(names)-few, " more"))
	}
	return fmt.Sprintf("providerID %q is also claimed by %s; delete the machines that should not have it, which leaves the instance and its Node", f.id, strings.Join(names, ", "))
}

type action int

const (
	// report does nothing to the instance.
	report action = iota
	// keep confirms the named instance as the machine's.
	keep
	// record writes the ID of the instance that was made for the machine.
	record
	create
	// destroy deletes the named instance.
	destroy
	// deleteNodesOnly finishes the deletion of a machine whose instance is gone, and leave of one whose instance must stay.
	deleteNodesOnly
	leave
)

// decide is for a machine that is not being deleted. The problem comes with report.
func decide(f facts) (action, *condition.Problem) {
	vanished := f.id != "" && f.named == nil && f.had == f.id
	switch {
	case f.made != nil && (f.id == "" || vanished):
		return record, nil
	case f.made != nil:
		return report, condition.Problemf(reasonIDChanged, "spec.providerID is %q, but the machine has instance %q; set it back, and make another machine to adopt", f.id, f.made.ProviderID)
	case f.id == "", vanished && f.recreate:
		return create, nil
	case vanished:
		return report, condition.Problemf(reasonGone, "instance %q no longer exists; replace the machine, or, outside Cluster API, set recreatePolicy: Always", f.id)
	case f.ownsInstance():
		return keep, nil
	case f.named == nil && f.similar != "":
		return report, misspelt(f.id, f.similar)
	case f.named == nil:
		return report, condition.Problemf(reasonNotFound, "the driver has no instance %q; correct spec.providerID, or make a machine without one", f.id)
	case f.named.ProviderID != f.id && f.self.strength(f.named) > noRight:
		return report, misspelt(f.id, f.named.ProviderID)
	case f.conflict() != "":
		return report, &condition.Problem{Reason: reasonConflict, Message: f.conflict()}
	}
	return report, condition.Problemf(condition.ReasonMayNotAdopt, "instance %q was not made for this machine; to adopt it, namespace %s must be in the MachineDriver's spec.adoptNamespaces", f.id, f.self.namespace())
}

func misspelt(id, instance string) *condition.Problem {
	return condition.Problemf(reasonMismatch, "spec.providerID is %q, but the driver spells it %q; use the driver's spelling", id, instance)
}

// decideDeletion never destroys an instance that the machine only asked for, or that another still wants.
func decideDeletion(f facts) action {
	wanted := slices.ContainsFunc(f.rivals(), func(rival claimant) bool { return !rival.deleting })
	switch {
	case f.made != nil:
		return record
	case f.named == nil:
		return deleteNodesOnly
	case f.ownsInstance() && !wanted && (f.had == f.id || f.self.strength(f.named) > asking):
		return destroy
	}
	return leave
}
