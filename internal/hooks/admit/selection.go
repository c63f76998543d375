package admit

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// This file keeps a requester from getting round a Hook by changing whether it selects the object.

// crossing is a write that changes whether hook selects object.
type crossing struct {
	hook   *match.Hook
	object *unstructured.Unstructured
}

// admitSelection answers a write to an object that may change whether Hooks select it.
func (r *request) admitSelection(ctx context.Context) (admission.Response, error) {
	w, err := r.readWrite(ctx)
	if w == nil {
		return allow(), err
	}
	var crossings []crossing
	for _, hook := range r.called {
		if m := r.matcher(); !hook.GuardsSelectionOf(w.old) || m.Exempt(hook, w.old) || m.ExemptsRequester(hook, v1alpha1.BeforeUpdate) {
			continue
		}
		if inScope, err := r.matcher().InScope(ctx, hook, w.old); err != nil {
			return allow(), err
		} else if inScope && r.changesSelection(ctx, hook, w) {
			crossings = append(crossings, crossing{hook, w.old})
		}
	}
	if err := ctx.Err(); err != nil { // an expression that was cut short has said nothing
		return allow(), err
	}
	return r.admitCrossings(ctx, w, crossings)
}

func (r *request) changesSelection(ctx context.Context, hook *match.Hook, w *write) bool {
	useWhen := !r.handler.Matcher.Users.Components().Has(r.user())
	if hook.ChangesSelection(ctx, w.shape, w.old, withFieldOf(w.old, w.next, "metadata"), useWhen) {
		return true
	}
	// Other subscribers do not mind what `when` says of the content: their author chose it as the state that needs them.
	next := w.next
	if !r.byPerson {
		next = withFieldOf(next, w.old, "status") // a controller only reports it
	}
	return hookrun.IsApproval(hook.RunHook) && hook.ChangesSelection(ctx, w.shape, w.old, next, useWhen) && !r.holdsAsUpdate(ctx, hook, w)
}

// withFieldOf returns object with one top-level field as it is in other. It shares memory with both.
func withFieldOf(object, other *unstructured.Unstructured, field string) *unstructured.Unstructured {
	mixed := &unstructured.Unstructured{Object: maps.Clone(object.Object)}
	delete(mixed.Object, field)
	if value, found := other.Object[field]; found {
		mixed.Object[field] = value
	}
	return mixed
}

// holdsAsUpdate reports whether hook's approver will see this write's content anyway.
func (r *request) holdsAsUpdate(ctx context.Context, hook *match.Hook, w *write) bool {
	events := w.shape.Events(w.old, w.next)
	if len(events) == 0 || hook.Pauses {
		return false
	}
	s, _ := r.matcher().Select(ctx, []*match.Hook{hook}, events[0]) // an error holds the write here instead
	return len(s.Selecting) > 0
}

// admitNamespaceSelection answers a write that takes a namespace out of the namespaceSelector of Hooks.
func (r *request) admitNamespaceSelection(ctx context.Context) (admission.Response, error) {
	old, errOld := change.Decode(r.review.OldObject)
	next, errNext := change.Decode(r.review.Object)
	if err := errors.Join(errOld, errNext); err != nil {
		return allow(), err
	}
	var crossings []crossing
	for _, kind := range r.index().KindsIn(old.GetName()) {
		err := r.useHooks(ctx, match.Filter(r.index().For(kind, old.GetName()), func(hook *match.Hook) bool {
			selector := hook.Target.NamespaceLabels
			// Those with wildcards come once, for AnyKind.
			return hook.ByWildcard == (kind == match.AnyKind) && !r.matcher().ExemptsRequester(hook, v1alpha1.BeforeUpdate) && (hook.GuardsLeaving() || hook.GuardsEntering()) &&
				selector.Matches(labels.Set(old.GetLabels())) && !selector.Matches(labels.Set(next.GetLabels()))
		}))
		for _, hook := range r.called {
			object := old // with a wildcard, or an approval to create, the namespace counts even while it is empty
			if err == nil && !hook.GuardsEntering() && !hook.ByWildcard {
				object, err = r.anySelected(ctx, hook, old.GetName())
			}
			if err == nil && object != nil {
				crossings = append(crossings, crossing{hook, object})
			}
		}
		if err := r.unlessIgnored(ctx, err); err != nil {
			return allow(), err
		}
	}
	return r.admitCrossings(ctx, &write{change.Shape{Fingerprint: r.handler.Kinds.Fingerprint}, old, next}, crossings)
}

// anySelected returns an object in namespace that has hook's labels and name, or nil.
func (r *request) anySelected(ctx context.Context, hook *match.Hook, namespace string) (*unstructured.Unstructured, error) {
	resource, err := r.handler.Objects.Resolve(ctx, hook.Kind)
	if errors.Is(err, kube.ErrNoSuchKind) || err == nil && !resource.Namespaced {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// An object that is being deleted is past a held create or delete, but not past the other events.
	holdsLater := hook.Pauses || hook.OnAny(func(e v1alpha1.Event) bool { return e != v1alpha1.BeforeCreate && e != v1alpha1.BeforeDelete })
	for object, err := range r.handler.Objects.List(ctx, resource, namespace, commonSelectors([]*match.Hook{hook})) {
		if err != nil || object.GetDeletionTimestamp() == nil || holdsLater {
			return object, client.IgnoreNotFound(err)
		}
	}
	return nil, nil
}

// admitCrossings answers w. Each Hook takes the verb bypass, or else its approval. Other subscribers cannot stand in:
// a backup made now says nothing of a delete next month.
func (r *request) admitCrossings(ctx context.Context, w *write, crossings []crossing) (admission.Response, error) {
	e := change.Event{Type: v1alpha1.BeforeUpdate, Object: w.next, Old: w.old}
	var bypassed []v1alpha1.RunHook
	var wanted []hookrun.Request
	for _, c := range crossings {
		r.blamed = []string{c.hook.Name}
		allowed, err := r.mayBypass(ctx, c.hook.Name, w.old)
		switch {
		case err != nil:
			return allow(), err
		case allowed:
			bypassed = append(bypassed, c.hook.PartIn(e.Type))
			continue
		case !hookrun.IsApproval(c.hook.RunHook):
			return refuse(fmt.Sprintf("this write takes %s out of the selection of hook %s, which needs the verb bypass on %[3]s.interlock.dev/%[2]s. "+
				"That counts for a person or one of the operator's --pipeline-users, never for a controller.", hookrun.Describe(kube.Reference(c.object, "")), c.hook.Name, r.hookResource())), nil
		}
		approval := hookrun.Request{ByController: !r.byPerson, HookRunSpec: v1alpha1.HookRunSpec{
			Event: e.Type, Object: kube.Reference(w.old, r.review.Resource.Resource), Requester: r.user(), Waiter: r.waiter(e), Hooks: []v1alpha1.RunHook{c.hook.PartIn(e.Type)},
			HookNamespace: r.hookNamespace(),
		}}
		if err := r.handler.Authors.CheckObject(ctx, c.hook, approval.Object); err != nil {
			return allow(), err
		}
		approval.Change, approval.IgnoredFields = w.shape.IdentifySelection(e, approval.Object, c.hook.Ignore)
		if approval.Change.Patch, err = e.Patch(); err != nil {
			return allow(), err
		}
		approval.Diff = func() string { return change.StoredDiff(e.Old, e.Object) }
		wanted = append(wanted, approval)
	}
	response, err := r.hold(ctx, wanted)
	if err == nil && response.Allowed && len(bypassed) > 0 {
		err = r.recordBypass(ctx, v1alpha1.BypassSelection, e, bypassed)
	}
	return response, err
}
