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
	// withoutLocalHooks is set if the object must not wait for any.
	withoutLocalHooks bool
	now               time.Time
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
	if run == nil && err == nil && e.reconciler.isCurrent(ctx, match.WithParts(e.hooks, wanted.Hooks)) {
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

// stillWaitsFor returns those of names, the Hooks and LocalHooks that the object waits for at the event of wanted, that
// have yet to pass. The Hooks share one run, and the LocalHooks another.
func (e *edit) stillWaitsFor(ctx context.Context, wanted hookrun.Request, names []string) (waiting []string, _ error) {
	for _, local := range []bool{false, true} {
		inScope := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return isLocal(name) != local })
		if len(inScope) == 0 || local && e.withoutLocalHooks {
			continue
		}
		hooks, err := e.named(ctx, wanted.Event, inScope)
		if err != nil {
			return names, err
		}
		wanted.Hooks, wanted.HookNamespace = nil, e.hookNamespace(local)
		for _, hook := range hooks {
			wanted.Hooks = append(wanted.Hooks, hook.PartIn(wanted.Event))
		}
		if len(hooks) == 0 {
			// They are gone. A run under way is first left to say so.
			if runs := e.runsLike(ctx, wanted.HookRunSpec); len(runs) > 0 && hookrun.Running(&runs[len(runs)-1]) {
				waiting = append(waiting, inScope...)
			}
		} else if run, err := e.join(ctx, wanted); err != nil {
			return names, err
		} else if run == nil || !hookrun.Passed(run) {
			waiting = append(waiting, match.NamesOnObjects(hooks)...)
		}
	}
	return slices.Sorted(slices.Values(waiting)), nil
}

func isLocal(nameOnObject string) bool {
	_, local := match.CutLocal(nameOnObject)
	return local
}

func (e *edit) hookNamespace(local bool) string {
	if local {
		return e.object.GetNamespace()
	}
	return ""
}

// named returns the Hooks among those named on the object that serve event. A tenant can name any, so each must
// select the object by all that a tenant cannot choose.
func (e *edit) named(ctx context.Context, event v1alpha1.Event, names []string) (hooks []*match.Hook, _ error) {
	for _, hook := range e.hooks {
		if !slices.Contains(names, hook.NameOnObjects()) || !hook.On(event) || hook.Audit || change.Precedes(event) && !hook.Pauses || e.matcher().Exempt(hook, e.object) {
			continue
		}
		if inScope, err := e.matcher().InScope(ctx, hook, e.object); err != nil {
			return nil, err
		} else if inScope {
			hooks = append(hooks, hook)
		}
	}
	return hooks, nil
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
		if !event.Persisted(shape, e.object) {
			hooks, err := e.named(ctx, event.Event, event.Hooks)
			if err != nil {
				return err
			}
			event.Hooks = slices.Sorted(slices.Values(match.NamesOnObjects(hooks)))
			if event.Until != nil && e.now.Before(event.Until.Time) && len(hooks) > 0 && e.object.GetDeletionTimestamp() == nil {
				waiting.Events = append(waiting.Events, event)
				e.requeue(event.Until.Sub(e.now))
			}
			continue
		}
		hooks, err := e.stillWaitsFor(ctx, hookrun.Request{ByController: !e.matcher().Users.IsPerson(event.User), HookRunSpec: v1alpha1.HookRunSpec{
			Event: event.Event, Hold: v1alpha1.HoldReconcile, Change: event.Change(shape, e.object), Requester: event.User,
		}}, event.Hooks)
		if err != nil {
			return err
		}
		if len(hooks) > 0 {
			event.Hooks, event.Until = hooks, nil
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
	// BeforeDelete comes first, but a LocalHook's does not delay a Hook.
	record, errRecord := pending.Read(e.object)
	var due, later []string
	for _, name := range pending.FinalizingHooks(e.object) {
		if before := record.Find(v1alpha1.BeforeDelete); errRecord != nil || before != nil && (isLocal(name) || slices.ContainsFunc(before.Hooks, func(other string) bool { return !isLocal(other) })) {
			later = append(later, name)
		} else {
			due = append(due, name)
		}
	}
	waiting, err := e.stillWaitsFor(ctx, hookrun.Request{HookRunSpec: v1alpha1.HookRunSpec{Event: v1alpha1.Finalize}}, due)
	pending.KeepFinalizers(e.object, append(waiting, later...))
	return err
}
