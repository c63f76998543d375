package move

import (
	"context"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
)

// moveFinalizer keeps a deleted object in the source while the move looks for dependants that it does not know of.
const moveFinalizer = "interlock.dev/move"

// removeAll empties the source, children first, so that the garbage collector finds nothing that has a teardown.
// It stops short of an object that has dependants which are not among entries, and returns those.
func (c copier) removeAll(ctx context.Context, entries []*Entry) (late []*Entry, err error) {
	if err := each(ctx, where(entries, sharesSettings), c.shareSettings); err != nil {
		return nil, err
	}
	if err := each(ctx, where(entries, func(e *Entry) bool { return e.Action == Copy }), c.disown); err != nil {
		return nil, err
	}
	for _, level := range slices.Backward(levels(where(entries, (*Entry).moves))) {
		// The delete comes before the look, so that no dependant can be made between the two unseen.
		if err := each(ctx, where(level, (*Entry).canTerminate), c.atCopiedVersion(c.terminate)); err != nil {
			return nil, err
		}
		if late, err := c.newDependants(ctx, level, entries); len(late) > 0 || err != nil {
			return late, err
		}
		discard := func(ctx context.Context, e *Entry) error { return c.mover.discard(ctx, c.mover.Source, e.source) }
		if err := each(ctx, level, c.atCopiedVersion(discard)); err != nil {
			return nil, err
		}
	}
	return nil, nil
}

// canTerminate reports whether the object can have a deletionTimestamp without a controller tearing anything down.
// Some controllers do that on the timestamp alone, whether or not their finalizer is there.
func (e *Entry) canTerminate() bool {
	switch {
	case e.source == nil:
		return false
	case e.pause != nil && !isBuiltIn(e.source):
		return e.pause.On(e.source.Object) && (e.pause.OnDelete == v1alpha1.OnDeleteWaits || e.pause.OnDelete == v1alpha1.OnDeleteOrphans)
	}
	// An earlier try may have taken the finalizers off the source.
	return len(finalizersOf(e.source)) == 0 && (e.target == nil || len(finalizersOf(e.target)) == 0)
}

// terminate deletes e's object in such a way that a finalizer keeps it in the source.
func (c copier) terminate(ctx context.Context, e *Entry) (err error) {
	if e.source.GetDeletionTimestamp() != nil || !e.canTerminate() {
		return nil
	}
	kept := e.source.DeepCopy()
	if waits := e.pause != nil && e.pause.OnDelete == v1alpha1.OnDeleteWaits; !waits || len(finalizersOf(kept)) == 0 {
		kept.SetFinalizers([]string{moveFinalizer})
		kube.Annotate(kept, claim.LeavingAnnotation, "interlock")
		err = c.mover.Source.writer().Patch(ctx, e.source, kept)
	}
	if err == nil {
		err = c.mover.deleteUnchanged(ctx, c.mover.Source, kept)
	}
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("removing %s from %s: %w", e.ID, c.mover.Source.Host, err)
	}
	kept.SetDeletionTimestamp(new(metav1.Now()))
	e.source = kept
	return nil
}

// newDependants returns what would be deleted along with level, though the plan does not say so.
func (c copier) newDependants(ctx context.Context, level, planned []*Entry) (late []*Entry, err error) {
	actions := map[kube.ID]Action{}
	for _, e := range slices.Concat(c.journal.entries, planned) {
		if e.source != nil || e.moves() { // a reference that did not exist may do so now
			actions[e.ID] = e.Action
		}
	}
	walker := c.mover.walker(graph.Live{Objects: c.mover.Source.Objects, Profiles: c.mover.Profiles})
	for _, e := range where(level, func(e *Entry) bool { return e.source != nil }) {
		nodes, err := walker.Tree(ctx, e.source)
		if err != nil {
			return nil, fmt.Errorf("looking for new dependants of %s: %w", e.ID, err)
		}
		// A controller that cannot be stopped replaces each child that we remove, and makes its own at the target.
		stillRuns := e.pause == nil && !e.canTerminate()
		for _, node := range nodes[1:] {
			child, id := node.Object, kube.IDOf(node.Object)
			owned := slices.ContainsFunc(child.GetOwnerReferences(), func(ref metav1.OwnerReference) bool { return ref.UID == e.source.GetUID() })
			switch action, known := actions[id]; {
			case child.GetDeletionTimestamp() != nil, whyLeft(child) != "", stillRuns && metav1.IsControlledBy(child, e.source):
			case !known && (owned || node.Depth == 1), action == Copy && owned:
				late = append(late, &Entry{ID: id})
			}
		}
	}
	if gaps := graph.Summarize(walker.Gaps()); gaps != "" && !c.mover.AllowUnlisted {
		return nil, fmt.Errorf("new dependants may have been missed: %s; mend that, or pass --allow-unlisted", gaps)
	}
	return late, nil
}

// disown keeps the garbage collector from an object that stays.
func (c copier) disown(ctx context.Context, e *Entry) error {
	_, err := c.mover.Source.writer().Update(ctx, e.source, func(object *unstructured.Unstructured) error {
		owners := object.GetOwnerReferences()
		if kept := slices.DeleteFunc(slices.Clone(owners), func(ref metav1.OwnerReference) bool {
			return c.byUID[ref.UID] != nil && c.byUID[ref.UID].moves()
		}); len(kept) < len(owners) {
			object.SetOwnerReferences(kept)
		}
		return nil
	})
	if err != nil && !errors.Is(err, kube.ErrGone) {
		return fmt.Errorf("taking the owners that leave off %s: %w", e.ID, err)
	}
	return nil
}

// atCopiedVersion has remove act only on the very version that the target has. If there is a newer one, it copies that first.
func (c copier) atCopiedVersion(remove func(context.Context, *Entry) error) func(context.Context, *Entry) error {
	return func(ctx context.Context, e *Entry) error {
		e.committed = true
		return retry.OnError(claim.Conflicts, apierrors.IsConflict, func() error {
			if e.source == nil {
				return nil
			}
			if err := c.sync(ctx, e); err != nil {
				return err
			}
			err := remove(ctx, e)
			if apierrors.IsConflict(err) {
				fresh, failed := c.mover.Source.get(ctx, e.ID, e.Version)
				if failed != nil || fresh == nil || fresh.GetUID() != e.source.GetUID() {
					e.source = nil
					return failed
				}
				e.source = fresh
			}
			return err
		})
	}
}

func (m *Mover) deleteUnchanged(ctx context.Context, s Side, object *unstructured.Unstructured) error {
	unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
	return m.throughHooks(ctx, func() error {
		return s.Client.Delete(ctx, object.DeepCopy(), unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground))
	})
}

// discard deletes object, unless it has changed, in such a way that its controller tears nothing down.
func (m *Mover) discard(ctx context.Context, s Side, object *unstructured.Unstructured) (err error) {
	defer func() {
		if err = client.IgnoreNotFound(err); err != nil {
			err = fmt.Errorf("removing %s from %s: %w", kube.IDOf(object), s.Host, err)
		}
	}()
	pause, _ := m.Profiles.PauseSwitch(ctx, s.Objects, object) // without one, the other order is safe
	finalized, deleted := len(object.GetFinalizers()) > 0, object.GetDeletionTimestamp() != nil
	// Such a controller puts its finalizer back even while paused, but not on an object that is being deleted.
	waits := pause != nil && pause.OnDelete == v1alpha1.OnDeleteWaits && pause.On(object.Object)
	if finalized && !waits && !deleted {
		stripped := object.DeepCopy()
		stripped.SetFinalizers(nil)
		kube.Annotate(stripped, claim.LeavingAnnotation, "interlock")
		if err := s.writer().Patch(ctx, object, stripped); err != nil {
			return err
		}
		object, finalized = stripped, len(stripped.GetFinalizers()) > 0
		if finalized {
			return errors.New("its finalizers were put back in the same write; check the webhooks")
		}
	}
	if !deleted {
		err = m.deleteUnchanged(ctx, s, object)
	}
	if err != nil || !finalized {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, object.GetUID())
	return s.Client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, patch), client.FieldOwner(claim.FieldManager))
}

// undo removes the copies of entries, and only then lets their sources go on. Namespaces stay: others may be using them.
func (m *Mover) undo(ctx context.Context, j *journal, entries []*Entry) error {
	copies, err := m.Target.read(ctx, entries)
	if err != nil {
		return err
	}
	err = upwards(ctx, levels(entries), func(ctx context.Context, e *Entry) error {
		object := copies[e.ID]
		return retry.OnError(claim.Conflicts, apierrors.IsConflict, func() (err error) {
			if moveOf(object) != j.ID || containsOthers(object) {
				return nil
			}
			if err = m.discard(ctx, m.Target, object); apierrors.IsConflict(err) {
				var failed error
				if object, failed = m.Target.get(ctx, e.ID, e.Version); failed != nil {
					return failed
				}
			}
			return err
		})
	})
	if err == nil {
		err = m.release(ctx, m.Target, j, where(entries, func(e *Entry) bool { return copies[e.ID] != nil && containsOthers(copies[e.ID]) }))
	}
	if err != nil {
		return err
	}
	return m.release(ctx, m.Source, j, entries)
}
