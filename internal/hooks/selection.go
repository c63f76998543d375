package hooks

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
)

// This file keeps a requester from getting round a Hook by changing whether it selects the object.

// guardsLeaving reports whether g minds a write that takes an object out of its selection.
func (g *guard) guardsLeaving() bool {
	return !g.audit && slices.ContainsFunc(g.events, func(event v1alpha1.Event) bool {
		if isApproval(g.RunHook) {
			return event != v1alpha1.BeforeCreate && event != v1alpha1.AfterReady
		}
		return event != v1alpha1.BeforeCreate && precedes(event) && g.partIn(event).FailurePolicy == v1alpha1.FailurePolicyFail
	})
}

// guardsEntering reports whether g minds a write that brings an object into its selection, since creating the
// object outside of it would otherwise avoid the approval.
func (g *guard) guardsEntering() bool {
	return !g.audit && isApproval(g.RunHook) && g.on(v1alpha1.BeforeCreate)
}

// judgesChange reports whether `when` sees a change at event, rather than one state of the object.
func judgesChange(event v1alpha1.Event) bool { return event == v1alpha1.BeforeUpdate || scales(event) }

// couldMatch reports whether `when` could be true for object at event, under some request. What is unknown is left
// out of the variables: CEL's && and || then decide without it if they can, and else fail, which counts as a match.
func (g *guard) couldMatch(ctx context.Context, event v1alpha1.Event, object *unstructured.Unstructured) bool {
	views := []expr.Variables{{"object": object.Object, "oldObject": object.Object}}
	if judgesChange(event) {
		views = []expr.Variables{{"object": object.Object}, {"oldObject": object.Object}}
	} else if event == v1alpha1.BeforeCreate {
		views[0]["oldObject"] = nil
	}
	return g.when == nil || !slices.ContainsFunc(views, func(variables expr.Variables) bool {
		matches, err := g.when.Eval(ctx, variables)
		return err == nil && !matches
	})
}

// changesSelection reports whether the write from old to next takes the object out of g's selection, or brings it
// in, in a way that g minds. The object's namespace and name are selected. Without useWhen, only labels count.
func (g *guard) changesSelection(ctx context.Context, s shape, old, next *unstructured.Unstructured, useWhen bool) bool {
	selected := func(event v1alpha1.Event, object *unstructured.Unstructured) bool {
		return g.target.Labels.Matches(labels.Set(object.GetLabels())) && (!useWhen || g.couldMatch(ctx, event, object))
	}
	// `when` may be false now and true at the event, so losing the labels counts whatever it says.
	unlabelled := g.target.Labels.Matches(labels.Set(old.GetLabels())) && !g.target.Labels.Matches(labels.Set(next.GetLabels()))
	return slices.ContainsFunc(g.events, func(event v1alpha1.Event) bool {
		switch {
		case event == v1alpha1.BeforeCreate:
			return g.guardsEntering() && !selected(event, old) && selected(event, next)
		case event == v1alpha1.AfterReady, !g.guardsLeaving(), old.GetDeletionTimestamp() != nil && !outlastsDeletion(event, g.pauses):
			return false
		case scales(event) && s.replicas(old) != s.replicas(next):
			// Scaling is the event itself, which `when` is there to judge.
			return unlabelled || selected(event, old) && !selected(event, s.scaled(next, s.replicas(old)))
		}
		return unlabelled || selected(event, old) && !selected(event, next)
	})
}

// admitSelection answers a write to an object that may change whether the called Hook selects it.
func (r *request) admitSelection(ctx context.Context) (webhook.Response, error) {
	w, err := r.write(ctx)
	if w == nil || r.matcher().exempt(w.old) || !r.guard.names(w.old) {
		return allow(), err
	}
	g, useWhen := r.guard, !r.components().has(r.review.UserInfo.Username)
	relabelled := withFieldOf(w.old, w.next, "metadata")
	if g.changesSelection(ctx, w.shape, w.old, relabelled, useWhen) {
		return r.guardSelection(ctx, w, r.resource, w.old)
	}
	// Other subscribers do not mind what `when` says of the content: their author chose it as the state that needs them.
	next := w.next
	if !r.patient {
		next = withFieldOf(next, w.old, "status") // a controller only reports it
	}
	if !isApproval(g.RunHook) || !g.changesSelection(ctx, w.shape, w.old, next, useWhen) || r.holdsAsUpdate(ctx, w) {
		return allow(), ctx.Err()
	}
	return r.guardSelection(ctx, w, r.resource, w.old)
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

// holdsAsUpdate reports whether the called Hook's approver will see this write's content anyway.
func (r *request) holdsAsUpdate(ctx context.Context, w *write) bool {
	occurrences := w.occurrences(w.old, w.next)
	if len(occurrences) == 0 || r.guard.pauses {
		return false
	}
	hooks, _, _ := r.matcher().match(ctx, occurrences[0], func(g *guard) bool { return g == r.guard })
	return len(hooks) > 0
}

// admitNamespaceSelection answers a write that takes a namespace out of the called Hook's namespaceSelector.
func (r *request) admitNamespaceSelection(ctx context.Context) (webhook.Response, error) {
	old, errOld := decode(r.review.OldObject)
	next, errNext := decode(r.review.Object)
	if err := errors.Join(errOld, errNext); err != nil {
		return webhook.Response{}, err
	}
	g, selector := r.guard, r.guard.target.NamespaceLabels
	if !g.guardsLeaving() && !g.guardsEntering() || !selector.Matches(labels.Set(old.GetLabels())) || selector.Matches(labels.Set(next.GetLabels())) {
		return allow(), nil
	}
	guarded := old
	if !g.guardsEntering() {
		var err error
		if guarded, err = r.anyIn(ctx, old.GetName()); err != nil || guarded == nil {
			return allow(), err
		}
	}
	return r.guardSelection(ctx, &write{shape: shape{fingerprint: r.Certificates.Fingerprint}, old: old, next: next}, "namespaces", guarded)
}

// anyIn returns an object in namespace that has the called Hook's labels and name, or nil.
func (r *request) anyIn(ctx context.Context, namespace string) (*unstructured.Unstructured, error) {
	resource, err := r.objects.Resolve(ctx, r.guard.kind)
	if errors.Is(err, objects.ErrNoSuchKind) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	// An object that is being deleted is past a held create or delete, but not past the other events.
	holdsLater := r.guard.pauses || slices.ContainsFunc(r.guard.events, func(e v1alpha1.Event) bool { return e != v1alpha1.BeforeCreate && e != v1alpha1.BeforeDelete })
	for object, err := range r.labelled(ctx, resource, namespace) {
		if err != nil || object.GetDeletionTimestamp() == nil || holdsLater {
			return object, client.IgnoreNotFound(err)
		}
	}
	return nil, nil
}

// guardSelection answers w, which changes whether the called Hook selects guarded. It takes the verb bypass, or else
// the Hook's approval. Other subscribers cannot stand in: a backup made now says nothing of a delete next month.
func (r *request) guardSelection(ctx context.Context, w *write, resource string, guarded *unstructured.Unstructured) (webhook.Response, error) {
	o := occurrence{event: v1alpha1.BeforeUpdate, object: w.next, old: w.old}
	hooks := []v1alpha1.RunHook{r.guard.partIn(o.event)}
	switch allowed, err := r.mayBypass(ctx, r.guard.Name, w.old); {
	case err != nil:
		return webhook.Response{}, err
	case allowed:
		return allow(), r.recordBypass(ctx, v1alpha1.BypassSelection, o, resource, hooks)
	case !isApproval(r.guard.RunHook):
		return refuse(fmt.Sprintf("this write takes %s out of the selection of hook %s, which needs the verb bypass on hooks.interlock.dev/%[2]s. "+
			"That counts for a person or one of the operator's --pipeline-users, never for a controller.", Describe(objects.Reference(guarded, "")), r.guard.Name)), nil
	}
	s := subject{byController: !r.patient, HookRunSpec: v1alpha1.HookRunSpec{
		Event: o.event, Object: objects.Reference(w.old, resource), Requester: r.review.UserInfo.Username, Waiter: r.waiter(o), Hooks: hooks,
	}}
	old, next := selectable(w.old), selectable(w.next)
	s.Change = &v1alpha1.RunChange{Selection: true, Base: w.digest(old), Digest: w.digest(next), Fields: w.digestsOf(s.Object).changed(old, next)}
	s.ignored = ignoredFields(s.Change.Fields, next, []*guard{r.guard})
	var err error
	if s.Change.Patch, err = o.asked(); err != nil {
		return webhook.Response{}, err
	}
	return r.hold(ctx, []subject{s})
}

// selectable is object without the metadata that the API server keeps. It shares memory with object.
func selectable(object *unstructured.Unstructured) map[string]any {
	view := maps.Clone(object.Object)
	stored, _ := view["metadata"].(map[string]any)
	metadata := maps.Clone(stored)
	maps.DeleteFunc(metadata, func(field string, _ any) bool {
		return !slices.Contains([]string{"name", "labels", "annotations", "ownerReferences", "finalizers"}, field)
	})
	view["metadata"] = metadata
	return view
}
