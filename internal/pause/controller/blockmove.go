package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/target"
)

// blockMove makes clusterctl wait, whatever its value. So ours names the Pauses that want it, and any other is left alone.
const blockMove = claim.BlockMoveAnnotation

// maxBlockers bounds the work that a forged value can cause, since each name in it enqueues the reconciler.
const maxBlockers = 64

// blockPrefix names the object too, since controllers copy annotations to children.
func blockPrefix(o object) string {
	return "Interlock has yet to hold what is under " + kube.IDOf(o).String() + " for "
}

// blockers returns the holders that block a move of o.
func blockers(o object) []string {
	value, found, _ := unstructured.NestedString(o.Object, "metadata", "annotations", blockMove)
	if !found {
		return nil
	}
	if names, ours := strings.CutPrefix(value, blockPrefix(o)); ours && strings.Count(names, ", ") < maxBlockers {
		return strings.Split(names, ", ")
	}
	return nil
}

// setBlock adds holder to o's blockers, or removes it.
func setBlock(o object, holder string, on bool) {
	holders, annotations := blockers(o), o.GetAnnotations()
	if _, present := annotations[blockMove]; present && holders == nil || slices.Contains(holders, holder) == on {
		return
	}
	if on && len(holders) == maxBlockers {
		return // it is blocked as it is, and holder joins when another leaves
	}
	holders = slices.DeleteFunc(holders, func(h string) bool { return h == holder })
	if on {
		holders = append(holders, holder)
	}
	value := ""
	if len(holders) > 0 {
		value = blockPrefix(o) + strings.Join(slices.Sorted(slices.Values(holders)), ", ")
	}
	kube.Annotate(o, blockMove, value)
}

// writeBlock stores the result of setBlock.
func writeBlock(ctx context.Context, w claim.Writer, o object, holder string, on bool) (object, error) {
	stored, err := w.Update(ctx, o, func(o object) error {
		setBlock(o, holder, on)
		return nil
	})
	switch {
	case errors.Is(err, kube.ErrGone):
		return o, nil
	case err != nil:
		return o, fmt.Errorf("writing annotation %s: %w", blockMove, err)
	}
	return stored, nil
}

type blockChange struct {
	object object
	on     bool
}

// blockChanges returns the objects whose move is to be blocked, or no longer.
func (d *decision) blockChanges(unfinished sets.Set[kube.ID]) (changes []blockChange) {
	claimedRoots, roots, selected := sets.New[kube.ID](), sets.New[kube.ID](), sets.New[kube.ID]()
	for _, s := range d.claims {
		claimedRoots.Insert(s.root)
	}
	for _, o := range d.roots {
		roots.Insert(kube.IDOf(o))
	}
	for _, o := range d.selected {
		id := kube.IDOf(o)
		selected.Insert(id)
		paused := roots.Has(id) && !unfinished.Has(id) && !d.partial.Has(id) && !d.incomplete
		if d.undecided.Has(id) && claimedRoots.Has(id) && d.spec.BlockMove {
			continue
		}
		if on := d.spec.BlockMove && !paused; on != slices.Contains(blockers(o), d.holder) {
			changes = append(changes, blockChange{o, on})
		}
	}
	for _, o := range d.blocked {
		if unknown := d.targetUnknown && d.spec.BlockMove && kindOf(o) == target.KindOf(d.spec.Target); !unknown && !selected.Has(kube.IDOf(o)) {
			changes = append(changes, blockChange{o, false})
		}
	}
	return changes
}
