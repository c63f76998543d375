package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
)

// onlyRecords reports whether a run holds nothing and asks nobody.
func onlyRecords(spec *v1alpha1.HookRunSpec) bool {
	return spec.Mode == v1alpha1.ModeAudit || spec.Bypass != ""
}

// mayBypass is never true of a controller. GitOps controllers are often cluster administrators, and would otherwise
// take whatever is in Git past every Hook.
func (r *request) mayBypass(ctx context.Context, hook string, object *unstructured.Unstructured) (bool, error) {
	if !r.patient {
		return false, nil
	}
	user, namespace := r.review.UserInfo, object.GetNamespace()
	if object.GroupVersionKind().GroupKind() == namespaceKind {
		namespace = object.GetName()
	}
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
		User: user.Username, UID: user.UID, Groups: user.Groups, Extra: map[string]authorizationv1.ExtraValue{},
		ResourceAttributes: &authorizationv1.ResourceAttributes{
			Verb: "bypass", Group: v1alpha1.GroupVersion.Group, Resource: "hooks", Name: hook, Namespace: namespace,
		},
	}}
	for key, value := range user.Extra {
		review.Spec.Extra[key] = authorizationv1.ExtraValue(value)
	}
	if err := r.client.Create(ctx, review); err != nil {
		return false, fmt.Errorf("asking whether %s has the verb bypass: %w", user.Username, err)
	}
	return review.Status.Allowed, nil
}

// recordBypass stores a run that says who took o past hooks. It must succeed before the request is admitted.
func (r *request) recordBypass(ctx context.Context, why v1alpha1.Bypass, o occurrence, resource string, hooks []v1alpha1.RunHook) error {
	// The words are the same for every object, so that a client shows them once for a whole move.
	r.warn(fmt.Sprintf("your verb bypass takes this request past hook %s; `interlock runs --all` shows each use", strings.Join(names(hooks), ", ")))
	if r.dryRun() {
		return nil
	}
	user := r.review.UserInfo.Username
	s := subject{HookRunSpec: v1alpha1.HookRunSpec{
		Event: o.event, Bypass: why, Object: objects.Reference(o.object, resource), Requester: user, Hooks: hooks,
		// The API server may call several times for one request, and those calls share a record.
		Change: &v1alpha1.RunChange{Digest: fmt.Sprint(user, "/", o.object.GetUID(), "/", o.object.GetResourceVersion())},
	}}
	if o.old == nil {
		s.Object.UID, s.Object.Generation = "", 0
	}
	if _, err := r.join(ctx, s); err != nil {
		return fmt.Errorf("recording the bypass: %w", err)
	}
	return nil
}

// bypassedByMove returns those of hooks that o goes past, because it is a move's create or delete by someone who may
// bypass them.
func (r *request) bypassedByMove(ctx context.Context, o occurrence, hooks []v1alpha1.RunHook) (bypassed []v1alpha1.RunHook, err error) {
	direct := o.event == v1alpha1.BeforeCreate || o.event == v1alpha1.BeforeDelete && r.door == deleteDoor && r.review.Name != ""
	annotations := o.object.GetAnnotations()
	_, moving := annotations[hold.MoveAnnotation]
	_, leaving := annotations[hold.LeavingAnnotation]
	if !direct || !moving && !leaving {
		return nil, nil
	}
	for _, hook := range hooks {
		allowed, err := r.mayBypass(ctx, hook.Name, o.object)
		if err != nil {
			return nil, err
		}
		if allowed {
			bypassed = append(bypassed, hook)
		}
	}
	switch {
	case r.guard.audit:
	case slices.Contains(names(bypassed), r.guard.Name):
		err = r.recordBypass(ctx, v1alpha1.BypassMove, o, r.resource, bypassed)
	case slices.Contains(names(hooks), r.guard.Name):
		r.warn(fmt.Sprintf("a move goes past hook %s only for a person, or one of the operator's --pipeline-users, with the verb bypass on it", r.guard.Name))
	}
	return bypassed, err
}
