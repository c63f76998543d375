package move

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
)

const (
	// asMover owns a copy only until it gets the source's field managers. It is not the claims' field manager, whose writes no Hook pauses.
	asMover = client.FieldOwner("interlock-move")
	// strictly makes an error of a field that the target would drop.
	strictly = client.FieldValidation(metav1.FieldValidationStrict)
)

// copier brings the objects of one plan to the target.
type copier struct {
	mover   *Mover
	journal *journal
	byUID   map[types.UID]*Entry
}

func (m *Mover) copier(p *Plan) copier {
	return copier{m, p.journal, newOwnerGraph(where(p.Entries, (*Entry).travels), nil).byUID}
}

// targetUID needs no lock: it is asked only about owners, whose level has been copied already.
func (c copier) targetUID(uid types.UID) types.UID {
	if e := c.byUID[uid]; e != nil && e.target != nil {
		return e.target.GetUID()
	}
	return ""
}

// copyOf is e's shape, paused.
func (j *journal) copyOf(e *Entry, targetUID targetUIDs) (*unstructured.Unstructured, error) {
	object := shape(e.source, targetUID)
	if e.target != nil && annotated(e.source, claim.LeavingAnnotation) { // we have taken the source's off
		object.SetFinalizers(finalizersOf(e.target))
	}
	return object, j.take(object, e)
}

// current reports whether sync would have nothing to do for e.
func (c copier) current(e *Entry) bool {
	switch {
	case e.source == nil:
		return true
	case e.target == nil:
		return false
	case moveOf(e.target) != c.journal.ID:
		return !e.moves() || sameContent(e.source, e.target)
	case strings.HasSuffix(annotationOf(e.target).detail, unfinished):
		return false
	case e.committed && (!e.moves() || e.source.GetDeletionTimestamp() != nil): // what has changed since is our doing
		return true
	}
	object, err := c.journal.copyOf(e, c.targetUID)
	return err == nil && annotationOf(e.target).detail == digestOf(e.source, object) && (e.pause == nil || e.pause.On(e.target.Object))
}

// sync makes e's copy, or brings it up to date. The copy is paused from its first write, and annotated as finished in its last.
func (c copier) sync(ctx context.Context, e *Entry) error {
	if c.current(e) {
		return nil
	}
	object, err := c.journal.copyOf(e, c.targetUID)
	if err != nil {
		return fmt.Errorf("holding the copy of %s: %w", e.ID, err)
	}
	finished := moveAnnotation{c.journal.ID, digestOf(e.source, object)}
	kube.Annotate(object, claim.MoveAnnotation, finished.String()+unfinished)
	// What an earlier try has stored is not written again: the target may have added fields that cannot be changed.
	if annotationOf(e.target) != annotationOf(object) || e.pause != nil && !e.pause.On(e.target.Object) {
		err = c.store(ctx, e, object)
	}
	if err == nil {
		err = c.restoreStatus(ctx, e, object.Object["status"])
	}
	if err == nil {
		err = c.restoreManagers(ctx, e, finished)
	}
	if err != nil {
		return fmt.Errorf("copying %s: %w", e.ID, err)
	}
	return nil
}

func (e *Entry) generations(target int64) generations {
	return generations{annotationOf(e.source).generation(), e.source.GetGeneration(), target}
}

// store sends the status along, since a kind may have no other way in for it.
func (c copier) store(ctx context.Context, e *Entry, object *unstructured.Unstructured) error {
	write := func() (err error) {
		next, generation := object.DeepCopy(), int64(1)
		if e.target != nil {
			generation += e.target.GetGeneration()
		}
		if status, has := next.Object["status"]; has {
			next.Object["status"] = e.generations(generation).rewrite(status, func(int64) bool { return true })
		}
		switch {
		case e.target == nil:
			err = c.mover.Target.Client.Create(ctx, next, asMover, strictly)
		case moveOf(e.target) != c.journal.ID:
			return errors.New("the target has another of that name; make them equal, or delete that")
		default:
			next.SetResourceVersion(e.target.GetResourceVersion())
			err = c.mover.Target.Client.Update(ctx, next, asMover, strictly)
		}
		if err == nil {
			e.target = next
		}
		return err
	}
	err := retry.OnError(claim.Conflicts, isStale, func() error {
		err := c.mover.throughHooks(ctx, write)
		if isStale(err) {
			fresh, failed := c.mover.Target.get(ctx, e.ID, e.Version)
			e.target = fresh
			if failed != nil {
				return failed
			}
		}
		return err
	})
	if err == nil && e.pause != nil && !e.pause.On(e.target.Object) {
		return fmt.Errorf("the target did not keep %s, so the copy is not paused; roll back, and check the target's webhooks", e.pause.Setting)
	}
	return err
}

func (c copier) restoreStatus(ctx context.Context, e *Entry, status any) error {
	resource, err := c.mover.Target.Objects.Resolve(ctx, e.GroupKind())
	if status == nil || err != nil || !c.mover.Target.Objects.KeepsStatusApart(resource.In(e.Version).GroupVersionResource) {
		return err
	}
	g := e.generations(e.target.GetGeneration())
	write := func(status any) error {
		patch, _ := json.Marshal([]map[string]any{ // it came from JSON
			{"op": "test", "path": "/metadata/uid", "value": e.target.GetUID()},
			{"op": "add", "path": "/status", "value": status},
		})
		return c.mover.Target.Client.Status().Patch(ctx, e.target, client.RawPatch(types.JSONPatchType, patch), asMover, strictly)
	}
	withZeros := g.rewrite(status, func(int64) bool { return true })
	if reflect.DeepEqual(withZeros, e.target.Object["status"]) {
		return nil
	}
	// Stale status has generation 0 on a new object. A schema that forbids that means the same by none.
	if err = write(withZeros); apierrors.IsInvalid(err) && strings.Contains(err.Error(), "observedGeneration") {
		err = write(g.rewrite(status, func(generation int64) bool { return generation > 0 }))
	}
	return err
}

// restoreManagers comes last, since the API server gives each write's fields to its writer.
func (c copier) restoreManagers(ctx context.Context, e *Entry, finished moveAnnotation) error {
	patch, _ := json.Marshal(map[string]any{"metadata": map[string]any{ // it came from JSON
		"uid": e.target.GetUID(), "managedFields": writtenBefore(e.target.GetCreationTimestamp().Time, managersOf(e.source, c.targetUID)),
		"annotations": map[string]string{claim.MoveAnnotation: finished.String()},
	}})
	return c.mover.Target.Client.Patch(ctx, e.target, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(claim.FieldManager))
}

// isStale is true if the target has changed since it was read.
func isStale(err error) bool { return apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) }
