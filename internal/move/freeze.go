package move

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

func (j *journal) holder() string { return claim.MovePrefix + j.ID }

func (j *journal) made(c claim.Claim) bool { return c.Holder == j.holder() }

// take adds the move's claim to object, which is e's in either cluster, in memory.
func (j *journal) take(object *unstructured.Unstructured, e *Entry) error {
	if e.pause == nil {
		return nil
	}
	_, err := claim.Take(object, e.pause.Setting, claim.Claim{
		Holder: j.holder(), Root: e.root, Depth: max(e.Depth, 0), User: j.User, Reason: "moving to " + j.Target.Host, Since: j.Since,
	})
	return err
}

// freeze pauses the source from the top down: a running parent could undo a child's switch, or make another child.
func (m *Mover) freeze(ctx context.Context, j *journal, entries []*Entry) error {
	answered := false
	for _, level := range levels(entries) {
		// A controller that answers a parent's switch usually updates the children too. One list then saves a conflict on each.
		if answered {
			if err := m.refresh(ctx, where(level, func(e *Entry) bool { return e.source != nil && !e.committed })); err != nil {
				return err
			}
		}
		answered = answered || slices.ContainsFunc(level, (*Entry).answers)
		if err := each(ctx, level, func(ctx context.Context, e *Entry) error { return m.freezeOne(ctx, j, e) }); err != nil {
			return err
		}
		if err := m.await(ctx, level, "an acknowledgement of", "check that its controller runs", unacknowledged); err != nil {
			return err
		}
	}
	// Last, since it may stay until the descendants are paused.
	return m.await(ctx, entries, "annotation "+claim.BlockMoveAnnotation+" to leave", "see whoever has put it there", blocksMove)
}

// answers reports whether e's controller is expected to acknowledge the move's claim.
func (e *Entry) answers() bool {
	return e.moves() && e.source != nil && !e.committed && e.pause != nil && e.pause.Acknowledges()
}

// refresh reads the sources of entries again. One that has gone stays as it was, for the next write or pass to find out.
func (m *Mover) refresh(ctx context.Context, entries []*Entry) error {
	fresh, err := m.Source.read(ctx, entries)
	for _, e := range entries {
		if object := fresh[e.ID]; object != nil && object.GetUID() == e.source.GetUID() {
			e.source = object
		}
	}
	return err
}

// freezeOne leaves e.source nil if the object has gone.
func (m *Mover) freezeOne(ctx context.Context, j *journal, e *Entry) error {
	stored, err := m.Source.writer().Update(ctx, e.source, func(object *unstructured.Unstructured) error {
		switch other := moveOf(object); other {
		case "":
			ours := moveAnnotation{move: j.ID}
			if e.pause != nil && !e.pause.InMetadata() && !e.pause.On(object.Object) {
				ours.detail = strconv.FormatInt(object.GetGeneration(), 10)
			}
			kube.Annotate(object, claim.MoveAnnotation, ours.String())
		case j.ID:
		default:
			return errors.New("it " + takenBy(other))
		}
		return j.take(object, e)
	})
	if err == nil && e.pause != nil && !e.pause.On(stored.Object) {
		err = fmt.Errorf("the API server did not keep %s; check its webhooks", e.pause.Setting)
	}
	e.source = stored
	if err != nil && !errors.Is(err, kube.ErrGone) {
		return fmt.Errorf("holding %s: %w", e.ID, err)
	}
	return nil
}

// frozen reports whether freeze would have nothing to do for e.
func (j *journal) frozen(ctx context.Context, e *Entry) bool {
	return moveOf(e.source) == j.ID && (e.pause == nil || e.pause.On(e.source.Object)) && !unacknowledged(ctx, e) && !blocksMove(ctx, e)
}

// unacknowledged is false once someone has undone the switch: waiting would not help, and the next pass turns it on again.
func unacknowledged(ctx context.Context, e *Entry) bool {
	if e.pause == nil || !e.pause.Acknowledges() || !e.pause.On(e.source.Object) {
		return false
	}
	confirmed, _ := e.pause.Confirmed(ctx, e.source) // a broken rule confirms nothing
	return !confirmed
}

func blocksMove(_ context.Context, e *Entry) bool {
	return annotated(e.source, claim.BlockMoveAnnotation)
}

// await reads entries again until none is pending.
func (m *Mover) await(ctx context.Context, entries []*Entry, what, cure string, pending func(context.Context, *Entry) bool) error {
	isPending := func(e *Entry) bool { return e.source != nil && !e.committed && pending(ctx, e) }
	entries = where(entries, isPending)
	return m.poll(ctx, func() (string, error) {
		fresh, err := m.Source.read(ctx, entries)
		if err != nil {
			return "", err
		}
		for _, e := range entries {
			e.source = fresh[e.ID]
		}
		entries = where(entries, isPending)
		if len(entries) == 0 {
			return "", nil
		}
		return fmt.Sprintf("%s %s; %s", what, some(entries), cure), nil
	})
}
