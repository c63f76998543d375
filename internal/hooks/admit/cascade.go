package admit

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/kube"
)

// maxCascade is how many objects one delete of a namespace or CRD can start runs for.
const maxCascade = store.MaxRunningInNamespace

var errCascadeTooLarge = fmt.Errorf("it contains more than %d guarded objects; delete some of them first", maxCascade)

// cascade is the delete of a namespace or CRD, which takes other objects with it.
type cascade struct {
	of v1alpha1.ObjectReference
	// acceptedAt is zero while that delete is held.
	acceptedAt time.Time
}

// namesCascade reports whether the request names a namespace or CRD, and not the selected objects themselves.
func (r *request) namesCascade() bool {
	return r.address.Route == routes.DeleteNamespace || r.address.Route == routes.DeleteCRD
}

// acceptedDelete returns nil unless the namespace is terminating.
func (r *request) acceptedDelete(ctx context.Context, name string) (*cascade, error) {
	namespace, err := r.namespaces.Get(ctx, name)
	if err != nil || namespace.DeletionTimestamp == nil {
		return nil, err
	}
	of := v1alpha1.ObjectReference{APIVersion: "v1", Kind: kube.NamespaceKind.Kind, Resource: "namespaces", Name: name, UID: namespace.UID}
	return &cascade{of, namespace.DeletionTimestamp.Time}, nil
}

// admitCascade answers the delete of a namespace or CRD. It waits for the runs of all that would go with it.
func (r *request) admitCascade(ctx context.Context) (admission.Response, error) {
	deleted, err := change.Decode(r.review.OldObject)
	if err != nil {
		return allow(), err
	}
	r.review.Name = deleted.GetName() // a collection delete leaves it empty
	r.cascade = &cascade{of: kube.Reference(deleted, r.review.Resource.Resource)}

	var all []hookrun.Request
	var blamed []string
	for _, part := range r.partsOf(deleted) {
		wanted, err := r.runsIn(ctx, part)
		if err := r.unlessIgnored(ctx, err); err != nil {
			return allow(), err
		}
		if len(wanted) > 0 {
			all, blamed = append(all, wanted...), append(blamed, r.blamed...)
		}
		if len(all) > maxCascade {
			return allow(), errCascadeTooLarge
		}
	}
	r.blamed = blamed
	return r.hold(ctx, all)
}

// collection is the objects of one kind in one namespace, or in all if that is empty.
type collection struct {
	kind      schema.GroupKind
	namespace string
	hooks     []*match.Hook
}

// partsOf returns the collections that go with a namespace or CRD, of those that a Hook could select from.
func (r *request) partsOf(deleted *unstructured.Unstructured) (parts []collection) {
	index := r.index()
	if r.address.Route == routes.DeleteNamespace {
		for _, kind := range index.KindsIn(deleted.GetName()) {
			parts = append(parts, collection{kind, deleted.GetName(), match.Filter(index.For(kind, deleted.GetName()), func(hook *match.Hook) bool {
				return hook.ByWildcard == (kind == match.AnyKind) && hook.Target.NamespaceLabels.Matches(labels.Set(deleted.GetLabels()))
			})})
		}
		return parts
	}
	var kind schema.GroupKind
	kind.Group, _, _ = unstructured.NestedString(deleted.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(deleted.Object, "spec", "names", "kind")
	scope, _, _ := unstructured.NestedString(deleted.Object, "spec", "scope")
	hooks, namespaces := index.OfKind(kind, scope == "Namespaced"), sets.New[string]()
	for _, hook := range match.Filter(hooks, r.answersForDelete) {
		namespaces.Insert(hook.Target.Namespace)
	}
	if namespaces.Has("") {
		return []collection{{kind, "", hooks}}
	}
	// The operator may have rights in just these.
	for _, namespace := range sets.List(namespaces) {
		parts = append(parts, collection{kind, namespace, index.For(kind, namespace)})
	}
	return parts
}

func (r *request) answersForDelete(hook *match.Hook) bool {
	return hook.On(v1alpha1.BeforeDelete) && r.answersFor(hook)
}

// runsIn lists a collection once, and returns the runs that deleting its objects needs.
func (r *request) runsIn(ctx context.Context, c collection) (all []hookrun.Request, _ error) {
	hooks := match.Filter(c.hooks, func(hook *match.Hook) bool { return hook.On(v1alpha1.BeforeDelete) })
	if err := r.useHooks(ctx, hooks); err != nil || len(r.called) == 0 {
		return nil, err
	}
	if c.kind == match.AnyKind {
		return r.runsForWildcards(ctx), nil
	}
	// A CRD that is being deleted is served, so there a kind that is not found is an error, and no answer.
	mayBeGone := r.address.Route != routes.DeleteCRD
	resource, err := r.handler.Objects.Resolve(ctx, c.kind)
	if errors.Is(err, kube.ErrNoSuchKind) && mayBeGone || err == nil && !resource.Namespaced && c.namespace != "" {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	r.resource = resource.Resource

	var audits []hookrun.Request
	for object, err := range r.handler.Objects.List(ctx, resource, c.namespace, commonSelectors(r.called)) {
		if apierrors.IsNotFound(err) && mayBeGone {
			break // the CRD has gone ahead of discovery
		} else if err != nil {
			return nil, fmt.Errorf("listing %s: %w", resource.GroupResource(), err)
		}
		if len(audits) < maxCascade {
			audited, _ := r.runsForDelete(ctx, object, match.Auditing)
			audits = append(audits, audited...)
		}
		wanted, err := r.runsForDelete(ctx, object, match.Enforcing)
		if err != nil {
			return nil, err
		}
		all = append(all, wanted...)
		if len(all) > maxCascade {
			return nil, errCascadeTooLarge
		}
	}
	r.audit(ctx, audits)
	return all, nil
}

// runsForWildcards returns one run for the namespace itself. To find the objects that wildcards match, the operator
// would have to read every kind, Secrets included.
func (r *request) runsForWildcards(ctx context.Context) (wanted []hookrun.Request) {
	for _, mode := range []v1alpha1.Mode{v1alpha1.ModeAudit, ""} {
		request := hookrun.Request{ByController: !r.byPerson, HookRunSpec: v1alpha1.HookRunSpec{
			Event: v1alpha1.BeforeDelete, Mode: mode, Object: r.cascade.of, DeletedWith: &r.cascade.of, Requester: r.user(), HookNamespace: r.hookNamespace(),
		}}
		for _, hook := range r.hooks {
			if hook.Audit == (mode != "") && !r.matcher().ExemptsRequester(hook, v1alpha1.BeforeDelete) {
				request.Hooks = append(request.Hooks, hook.PartIn(v1alpha1.BeforeDelete))
			}
		}
		if wanted = r.answeredFor([]hookrun.Request{request}); mode != "" {
			r.audit(ctx, wanted)
		}
	}
	return wanted
}

// commonSelectors has the API server filter a list by the labels and the name that all of hooks select.
func commonSelectors(hooks []*match.Hook) (options metav1.ListOptions) {
	first := hooks[0].Target
	if !slices.ContainsFunc(hooks, func(hook *match.Hook) bool { return hook.Target.Labels.String() != first.Labels.String() }) {
		options.LabelSelector = first.Labels.String()
	}
	if first.Name != "" && !slices.ContainsFunc(hooks, func(hook *match.Hook) bool { return hook.Target.Name != first.Name }) {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", first.Name).String()
	}
	return options
}

// startSiblings spares a terminating namespace from running its hooks one by one: its controller deletes
// by collection, which stops at the first object held. Other collection deletes do not show us their
// selector, so there we cannot know the siblings, and must not run hooks on objects that will stay.
func (r *request) startSiblings(ctx context.Context) {
	if r.address.Route != routes.Delete || r.review.Name != "" || r.cascade == nil {
		return
	}
	siblings, err := r.runsIn(ctx, collection{r.hooks[0].Kind, r.review.Namespace, r.hooks})
	if err == nil {
		_, err = r.joinAll(ctx, siblings)
	}
	if err != nil {
		log.FromContext(ctx).Error(err, "The hooks in a terminating namespace will run one by one")
	}
}
