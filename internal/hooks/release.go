package hooks

import (
	"context"
	"errors"
	"slices"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
)

// pausedByHook reports whether object shows any trace of hold: Reconcile.
func pausedByHook(object *unstructured.Unstructured) bool {
	_, own := parsePending(object)
	return own || len(hold.Hooks(object)) > 0 || slices.Contains(object.GetFinalizers(), pendingKey)
}

// release is the keeper's half of hold: Reconcile. It starts a run for each pending event that has landed, and
// drops the events that have passed, were undone or never came.
func (v *visit) release(ctx context.Context) error {
	if !pausedByHook(v.object) {
		return nil
	}
	p, errRead := readPending(v.object)
	s, errShape := v.shapeOf(ctx, v.object)
	if err := errors.Join(errRead, errShape); err != nil {
		return err
	}
	var waiting []pendingEvent
	for _, e := range p.Events {
		hooks, err := v.named(ctx, e.Event, e.Hooks)
		if err != nil {
			return err
		}
		if len(hooks) > 0 {
			e.Hooks = names(hooks)
			slices.Sort(e.Hooks)
		}
		if !e.landed(s, v.object) {
			if e.Until != nil && v.now.Before(e.Until.Time) && len(hooks) > 0 && v.object.GetDeletionTimestamp() == nil {
				waiting = append(waiting, e)
				v.revisit(e.Until.Sub(v.now))
			}
			continue
		}
		through, err := v.through(ctx, subject{byController: !v.patient(e.User), HookRunSpec: v1alpha1.HookRunSpec{
			Event: e.Event, Hold: v1alpha1.HoldReconcile, Change: e.change(s, v.object), Hooks: hooks, Requester: e.User,
		}})
		if err != nil {
			return err
		}
		if e.Until = nil; !through {
			waiting = append(waiting, e)
		}
	}
	return v.storePending(ctx, pending{Events: waiting}, v.object, s.pause, v.now)
}

// change is what a pass must cover. It is taken from the object as it is now, so a later write needs a later run.
func (e pendingEvent) change(s shape, object *unstructured.Unstructured) *v1alpha1.RunChange {
	if e.Event == v1alpha1.BeforeDelete {
		return nil
	}
	change, revert := &v1alpha1.RunChange{Base: e.Base}, []byte(e.Revert)
	switch e.Event {
	case v1alpha1.BeforeCreate:
		change.Digest = s.digest([]any{s.content(object, s.switches()), s.replicas(object)})
	case v1alpha1.BeforeUpdate:
		change.Digest = s.digest(s.content(object, s.switches()))
	}
	if to := s.replicas(object); e.From != nil && *e.From != to {
		change.Replicas = &v1alpha1.Replicas{From: *e.From, To: to}
		rescale, _ := difference(object.Object, s.scaled(object, *e.From).Object) // both are objects
		if !e.Edited {
			revert = rescale
		} else if revert != nil {
			revert, _ = jsonpatch.MergeMergePatches(revert, rescale) // as are these
		}
	}
	if revert != nil {
		change.Revert = &runtime.RawExtension{Raw: revert}
	}
	return change
}
