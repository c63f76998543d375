package controller

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
)

// reviewMarks sorts the claims that no tree accounts for into those to drop and those to keep for want of knowledge.
// It finds them by their label, so it does not matter what the Pause or the tree was when they were taken.
func (d *decision) reviewMarks(ctx context.Context, kindsUnseen bool) (withheld bool) {
	wanted, roots := sets.New[stepKey](), sets.New[kube.ID]()
	for _, s := range d.holds {
		wanted.Insert(s.key())
	}
	for _, o := range d.roots {
		roots.Insert(kube.IDOf(o))
	}
	for _, o := range d.view.marked() {
		if slices.Contains(blockers(o), d.holder) {
			d.blocked = append(d.blocked, o)
			d.kinds.Insert(kindOf(o))
		}
		record, _ := claim.Read(o) // a damaged one is reported if a tree has it
		for _, c := range record.Claims(d.ours) {
			s := step{o, c.Root, c.Depth}
			d.kinds.Insert(kindOf(o))
			d.members.Insert(o.GetUID())
			if wanted.Has(s.key()) {
				continue
			}
			wanted.Insert(s.key()) // it may be on two switches
			unknown := d.undecided.Has(s.root) || d.blind && s.root.GroupKind() == target.KindOf(d.spec.Target)
			outOfSight := roots.Has(s.root) && (kindsUnseen || d.partial.Has(s.root)) && s.depth > 0 && d.spec.Scope.Includes(s.depth) && d.wants(kindOf(o))
			switch {
			case d.isExempt(o), d.view.terminating(o) && (!roots.Has(s.root) || !d.orphans(ctx, o)):
				d.releases = append(d.releases, s)
			case d.view.terminating(o), unknown, outOfSight:
				d.holds, withheld = append(d.holds, s), true
			default:
				d.releases = append(d.releases, s)
			}
		}
	}
	return withheld
}

// orphans is true of an object whose deletion does not wait for the pause, but leaves behind what it manages.
// Letting it go would race its controller, and the winner would decide whether that is destroyed.
func (d *decision) orphans(ctx context.Context, o object) bool {
	sw, _ := d.view.profiles.PauseSwitch(ctx, d.view.kinds, o)
	return sw != nil && sw.OnDelete == v1alpha1.OnDeleteOrphans
}

func (d *decision) ours(c claim.Claim) bool { return c.Holder == d.holder }
