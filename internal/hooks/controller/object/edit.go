package object

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
)

// edit is one reconcile of one object. Its steps change the object in memory.
type edit struct {
	reconciler *reconciler
	object     *unstructured.Unstructured
	reference  v1alpha1.ObjectReference
	// hooks are those that have the object's namespace and name.
	hooks []*match.Hook
	now   time.Time
	// again is when to reconcile again although nothing has changed, or zero.
	again time.Duration
}

func (e *edit) requeue(after time.Duration) { e.again = min(cmp.Or(e.again, after), after) }

func (e *edit) matcher() match.Matcher { return e.reconciler.config.Matcher }

// join returns the run that answers wanted, and starts it if there is none. It is nil if none can start just now.
func (e *edit) join(ctx context.Context, wanted hookrun.Request) (*v1alpha1.HookRun, error) {
	wanted.Object = e.reference
	runs := e.reconciler.config.Runs
	run, err := runs.Find(ctx, wanted)
	if run == nil && err == nil && e.reconciler.isCurrent(ctx, e.hooks) {
		run, err = runs.Join(ctx, wanted)
	}
	if _, limited := errors.AsType[hookrun.LimitError](err); limited || run == nil && err == nil {
		e.requeue(hookrun.MinInterval)
		return nil, nil
	}
	return run, err
}

// runsLike returns the object's runs that share the key of spec, oldest first.
func (e *edit) runsLike(ctx context.Context, spec v1alpha1.HookRunSpec) []v1alpha1.HookRun {
	spec.Object = e.reference
	return e.reconciler.config.Runs.Of(ctx, &spec)
}

// hasPassed reports whether the object may go on from the event of wanted.
func (e *edit) hasPassed(ctx context.Context, wanted hookrun.Request) (bool, error) {
	if len(wanted.Hooks) == 0 {
		// Its Hooks are gone. A run under way is first left to say so.
		runs := e.runsLike(ctx, wanted.HookRunSpec)
		return len(runs) == 0 || !hookrun.Running(&runs[len(runs)-1]), nil
	}
	run, err := e.join(ctx, wanted)
	return run != nil && hookrun.Passed(run), err
}

// named returns the Hooks among those named on the object that serve event. A tenant can name any, so each must
// select the object by all that a tenant cannot choose.
func (e *edit) named(ctx context.Context, event v1alpha1.Event, names []string) (parts []v1alpha1.RunHook, _ error) {
	for _, hook := range e.hooks {
		if !slices.Contains(names, hook.Name) || !hook.On(event) || hook.Audit || change.Precedes(event) && !hook.Pauses || e.matcher().Exempt(e.object) {
			continue
		}
		if inScope, err := e.matcher().InScope(ctx, hook, e.object); err != nil {
			return nil, err
		} else if inScope {
			parts = append(parts, hook.PartIn(event))
		}
	}
	return parts, nil
}

// resume is the second half of hold: Reconcile. It starts a run for each pending event that is persisted, and
// drops the events that have passed, were undone or never came.
func (e *edit) resume(ctx context.Context) error {
	if !pending.Paused(e.object) {
		return nil
	}
	kinds := e.reconciler.config.Kinds
	record, errRead := pending.Read(e.object)
	shape, errShape := kinds.Shape(ctx, e.object)
	if err := errors.Join(errRead, errShape); err != nil {
		return err
	}
	var waiting pending.Record
	for _, event := range record.Events {
		hooks, err := e.named(ctx, event.Event, event.Hooks)
		if err != nil {
			return err
		}
		if len(hooks) > 0 {
			event.Hooks = slices.Sorted(slices.Values(hookrun.Names(hooks)))
		}
		if !event.Persisted(shape, e.object) {
			if event.Until != nil && e.now.Before(event.Until.Time) && len(hooks) > 0 && e.object.GetDeletionTimestamp() == nil {
				waiting.Events = append(waiting.Events, event)
				e.requeue(event.Until.Sub(e.now))
			}
			continue
		}
		passed, err := e.hasPassed(ctx, hookrun.Request{ByController: !e.matcher().Users.IsPerson(event.User), HookRunSpec: v1alpha1.HookRunSpec{
			Event: event.Event, Hold: v1alpha1.HoldReconcile, Change: event.Change(shape, e.object), Hooks: hooks, Requester: event.User,
		}})
		if err != nil {
			return err
		}
		if !passed {
			event.Until = nil
			waiting.Events = append(waiting.Events, event)
		}
	}
	switches, err := kinds.Switches(ctx, e.object)
	if err != nil {
		return err
	}
	return waiting.Store(e.object, shape.Pause, switches, e.now)
}

// finalize keeps the finalizers of a live object right, and runs the Hooks of one that is being deleted.
func (e *edit) finalize(ctx context.Context) error {
	if pending.LeavesByMove(e.object) {
		pending.KeepFinalizers(e.object, nil)
		return nil
	}
	if e.object.GetDeletionTimestamp() == nil {
		hooks, err := e.matcher().SelectStored(ctx, e.hooks, v1alpha1.Finalize, e.object)
		if err == nil {
			pending.SetFinalizers(e.object, hooks)
		}
		return err
	}
	waitsFor := pending.FinalizingHooks(e.object)
	if len(waitsFor) == 0 || slices.Contains(e.object.GetFinalizers(), pending.Key) { // BeforeDelete comes first
		return nil
	}
	hooks, err := e.named(ctx, v1alpha1.Finalize, waitsFor)
	if err != nil {
		return err
	}
	passed, err := e.hasPassed(ctx, hookrun.Request{HookRunSpec: v1alpha1.HookRunSpec{Event: v1alpha1.Finalize, Hooks: hooks}})
	if passed {
		pending.KeepFinalizers(e.object, nil)
	} else if len(hooks) > 0 {
		pending.KeepFinalizers(e.object, hooks)
	}
	return err
}
