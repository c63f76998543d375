package admit

import (
	"context"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// admitDelete answers a delete or an eviction.
func (r *request) admitDelete(ctx context.Context) (admission.Response, error) {
	object, err := r.readDeleted(ctx)
	if object == nil {
		return allow(), err
	}
	// The namespace controller deletes by collection, and the garbage collector joins in.
	if name := object.GetNamespace(); name != "" && (r.review.Name == "" || r.handler.Matcher.Users.Components().Has(r.user())) {
		if r.cascade, err = r.acceptedDelete(ctx, name); err != nil {
			return allow(), err
		}
	}
	if r.cascade != nil && r.address.Local { // LocalHooks go with their namespace, and cannot keep it
		return allow(), nil
	}
	audits, _ := r.runsForDelete(ctx, object, match.Auditing)
	r.audit(ctx, audits)
	wanted, err := r.runsForDelete(ctx, object, match.Enforcing)
	if err != nil || len(wanted) == 0 {
		return allow(), err
	}
	// A foreground delete takes the children at once, and an eviction does not wait for a paused Pod.
	if r.address.Route != routes.Delete || r.inForeground(object) || !r.mayPause(ctx, wanted) {
		return r.hold(ctx, wanted)
	}
	sw, _, err := r.handler.Kinds.PauseSwitch(ctx, r.hooksOf(wanted[0].Hooks)[0])
	if err != nil {
		return allow(), err
	}
	return r.pauseFirst(ctx, object, sw, func(record *pending.Record) error {
		record.Add(v1alpha1.BeforeDelete, match.NamesOnObjects(r.hooksOf(wanted[0].Hooks)), r.user(), "")
		return nil
	})
}

func (r *request) inForeground(object *unstructured.Unstructured) bool {
	if policy := r.deleteOptions().PropagationPolicy; policy != nil {
		return *policy == metav1.DeletePropagationForeground
	}
	return slices.Contains(object.GetFinalizers(), metav1.FinalizerDeleteDependents)
}

// readDeleted returns the object that the request would delete, or nil if it is gone.
func (r *request) readDeleted(ctx context.Context) (object *unstructured.Unstructured, err error) {
	if r.address.Route == routes.Evict {
		pods := r.handler.Objects.For(v1alpha1.ObjectReference{APIVersion: "v1", Resource: "pods", Namespace: r.review.Namespace})
		object, err = pods.Get(ctx, r.review.Name, metav1.GetOptions{})
	} else {
		object, err = change.Decode(r.review.OldObject)
	}
	if err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return r.inPreferredVersion(ctx, object)
}

// inPreferredVersion keeps a client from dodging `when` by asking in a version whose fields differ.
func (r *request) inPreferredVersion(ctx context.Context, object *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	if !slices.ContainsFunc(r.hooks, func(hook *match.Hook) bool { return hook.When != nil }) {
		return object, nil
	}
	preferred, err := r.handler.Objects.Resolve(ctx, object.GroupVersionKind().GroupKind())
	if err != nil {
		return nil, err
	} else if preferred.GroupVersion().String() == object.GetAPIVersion() {
		return object, nil
	}
	ref := kube.Reference(object, r.resource)
	ref.APIVersion = preferred.GroupVersion().String()
	// ErrGone is not taken for an answer: the version may just have stopped being served. The client will ask again.
	return r.handler.Objects.Get(ctx, ref)
}

// runsForDelete returns the runs that the delete of object needs from the Hooks of one mode, of those that this call answers for.
func (r *request) runsForDelete(ctx context.Context, object *unstructured.Unstructured, inMode func(*match.Hook) bool) (all []hookrun.Request, _ error) {
	hooks := match.Filter(r.hooks, inMode)
	if !slices.ContainsFunc(r.called, inMode) {
		return nil, nil
	}
	events := sets.New(v1alpha1.BeforeDelete)
	for _, hook := range hooks {
		for _, event := range hook.Spec.Events {
			// An audit leaves no finalizer or annotation, so these events can only be recorded now.
			if hook.Audit && r.address.Route == routes.Delete && (event == v1alpha1.Finalize || profile.IsPoint(event)) {
				events.Insert(event)
			}
		}
	}
	for _, event := range sets.List(events) {
		wanted, err := r.runFor(ctx, hooks, change.Event{Type: event, Object: object, Old: object})
		if err != nil {
			return nil, err
		} else if len(wanted.Hooks) == 0 {
			continue
		}
		if r.cascade != nil {
			wanted.DeletedWith, wanted.AcceptedAt = &r.cascade.of, r.cascade.acceptedAt
		}
		if wanted.ContentDigest, err = r.handler.Kinds.ContentDigest(ctx, object); err != nil {
			return nil, err
		}
		all = append(all, wanted)
	}
	return r.answeredFor(all), nil
}
