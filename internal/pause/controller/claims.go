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

// reviewClaims finds the Pause's claims that are in none of its trees. It releases them, unless the tree is only partly
// known, and reports whether it kept any. It goes by the label, so it also finds those of an earlier spec or tree.
func (d *decision) reviewClaims(ctx context.Context, kindsUnseen bool) (kept bool) {
	wanted, roots := sets.New[stepKey](), sets.New[kube.ID]()
	for _, s := range d.claims {
		wanted.Insert(s.key())
	}
	for _, o := range d.roots {
		roots.Insert(kube.IDOf(o))
	}
	for _, o := range d.view.claimed() {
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
			unknown := d.undecided.Has(s.root) || d.targetUnknown && s.root.GroupKind() == target.KindOf(d.spec.Target)
			mayBeInTree := roots.Has(s.root) && (kindsUnseen || d.partial.Has(s.root)) && s.depth > 0 && d.spec.Scope.Includes(s.depth) && d.wants(kindOf(o))
			switch {
			case d.isExempt(o), d.view.terminating(o) && (!roots.Has(s.root) || !d.orphans(ctx, o)):
				d.releases = append(d.releases, s)
			case d.view.terminating(o), unknown, mayBeInTree:
				d.claims, kept = append(d.claims, s), true
			default:
				d.releases = append(d.releases, s)
			}
		}
	}
	return kept
}

// orphans is true of an object whose deletion does not wait for the pause, but leaves behind what it manages.
// Releasing it would race its controller, and the winner would decide whether that is destroyed.
func (d *decision) orphans(ctx context.Context, o object) bool {
	sw, _ := d.view.profiles.PauseSwitch(ctx, d.view.kinds, o)
	return sw != nil && sw.OnDelete == v1alpha1.OnDeleteOrphans
}

func (d *decision) ours(c claim.Claim) bool { return c.Holder == d.holder }
