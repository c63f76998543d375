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
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// removeAll empties the source, children first, so that the garbage collector finds nothing that has a teardown.
func (c copier) removeAll(ctx context.Context, entries []*Entry) error {
	if err := each(ctx, where(entries, func(e *Entry) bool { return e.Action == Copy }), c.disown); err != nil {
		return err
	}
	return upwards(ctx, levels(where(entries, (*Entry).moves)), c.remove)
}

// disown keeps the garbage collector from an object that stays.
func (c copier) disown(ctx context.Context, e *Entry) error {
	_, err := c.Source.writer().Update(ctx, e.source, func(object *unstructured.Unstructured) error {
		owners := object.GetOwnerReferences()
		if kept := slices.DeleteFunc(slices.Clone(owners), func(ref metav1.OwnerReference) bool {
			return c.byUID[ref.UID] != nil && c.byUID[ref.UID].moves()
		}); len(kept) < len(owners) {
			object.SetOwnerReferences(kept)
		}
		return nil
	})
	if err != nil && !errors.Is(err, objects.ErrGone) {
		return fmt.Errorf("taking the owners that leave off %s: %w", e.ID, err)
	}
	return nil
}

// remove deletes only the very version that the target has. If there is a newer one, it copies that first.
func (c copier) remove(ctx context.Context, e *Entry) error {
	e.settled = true
	return retry.OnError(hold.Conflicts, apierrors.IsConflict, func() error {
		if e.source == nil {
			return nil
		}
		if err := c.sync(ctx, e); err != nil {
			return err
		}
		err := c.discard(ctx, c.Source, e.source)
		if apierrors.IsConflict(err) {
			fresh, failed := c.Source.get(ctx, e.ID, e.Version)
			if failed != nil || fresh == nil || fresh.GetUID() != e.source.GetUID() {
				return failed
			}
			e.source = fresh
		}
		return err
	})
}

// discard deletes object, unless it has changed, in such a way that its controller tears nothing down.
func (m *Mover) discard(ctx context.Context, s Side, object *unstructured.Unstructured) (err error) {
	defer func() {
		if err = client.IgnoreNotFound(err); err != nil {
			err = fmt.Errorf("removing %s from %s: %w", hold.IDOf(object), s.Host, err)
		}
	}()
	pause, _ := m.Profiles.PauseSwitch(ctx, s.Objects, object) // without one, the other order is safe
	finalized, deleted := len(object.GetFinalizers()) > 0, object.GetDeletionTimestamp() != nil
	// Such a controller puts its finalizer back even while paused, but not on an object that is being deleted.
	waits := pause != nil && pause.OnDelete == v1alpha1.OnDeleteWaits && pause.On(object.Object)
	if finalized && !waits && !deleted {
		stripped := object.DeepCopy()
		stripped.SetFinalizers(nil)
		objects.Annotate(stripped, hold.LeavingAnnotation, "interlock")
		if err := s.writer().Patch(ctx, object, stripped); err != nil {
			return err
		}
		object, finalized = stripped, len(stripped.GetFinalizers()) > 0
		if finalized {
			return errors.New("its finalizers were put back in the same write; check the webhooks")
		}
	}
	if !deleted {
		unchanged := client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())}
		err = m.throughHooks(ctx, func() error {
			return s.Client.Delete(ctx, object.DeepCopy(), unchanged, client.PropagationPolicy(metav1.DeletePropagationBackground))
		})
	}
	if err != nil || !finalized {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"uid":%q,"finalizers":null}}`, object.GetUID())
	return s.Client.Patch(ctx, object.DeepCopy(), client.RawPatch(types.MergePatchType, patch), client.FieldOwner(hold.FieldManager))
}

// undo removes the copies of entries, and only then lets their sources go on. Namespaces stay: others may be using them.
func (m *Mover) undo(ctx context.Context, j *journal, entries []*Entry) error {
	copies, err := m.Target.read(ctx, entries)
	if err != nil {
		return err
	}
	err = upwards(ctx, levels(entries), func(ctx context.Context, e *Entry) error {
		object := copies[e.ID]
		return retry.OnError(hold.Conflicts, apierrors.IsConflict, func() (err error) {
			if markOf(object).move != j.ID || containsOthers(object) {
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
		err = m.Target.release(ctx, j, m.Profiles, where(entries, func(e *Entry) bool { return copies[e.ID] != nil && containsOthers(copies[e.ID]) }))
	}
	if err != nil {
		return err
	}
	return m.Source.release(ctx, j, m.Profiles, entries)
}
