package admit

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
)

// mayBypass is never true of a controller. GitOps controllers are often cluster administrators, and would otherwise
// take whatever is in Git past every Hook.
func (r *request) mayBypass(ctx context.Context, hook string, object *unstructured.Unstructured) (bool, error) {
	if !r.byPerson {
		return false, nil
	}
	namespace := object.GetNamespace()
	if object.GroupVersionKind().GroupKind() == kube.NamespaceKind {
		namespace = object.GetName()
	}
	allowed, err := kube.UserMay(ctx, r.handler.Client, r.review.UserInfo, authorizationv1.ResourceAttributes{
		Verb: "bypass", Group: v1alpha1.GroupVersion.Group, Resource: r.hookResource(), Name: hook, Namespace: namespace,
	})
	if err != nil {
		return false, fmt.Errorf("asking whether %s has the verb bypass: %w", r.user(), err)
	}
	return allowed, nil
}

// recordBypass stores a run that says who took e past hooks. It must succeed before the request is admitted.
func (r *request) recordBypass(ctx context.Context, why v1alpha1.Bypass, e change.Event, hooks []v1alpha1.RunHook) error {
	// The words are the same for every object, so that a client shows them once for a whole move.
	r.warn(fmt.Sprintf("your verb bypass takes this request past hook %s; `interlock runs --all` shows each use", strings.Join(hookrun.Names(hooks), ", ")))
	if r.dryRun() {
		return nil
	}
	record := hookrun.Request{HookRunSpec: v1alpha1.HookRunSpec{
		Event: e.Type, Bypass: why, Object: kube.Reference(e.Object, r.review.Resource.Resource), Requester: r.user(), Hooks: hooks, HookNamespace: r.hookNamespace(),
		// The API server may call several times for one request, and those calls share a record.
		Change: &v1alpha1.RunChange{Digest: fmt.Sprint(r.user(), "/", e.Object.GetUID(), "/", e.Object.GetResourceVersion())},
	}}
	if e.Old == nil {
		record.Object.UID, record.Object.Generation = "", 0
	}
	run, err := r.handler.Runs.Join(ctx, record)
	if err != nil {
		return fmt.Errorf("recording the bypass: %w", err)
	}
	r.admittedBy = append(r.admittedBy, run.Name)
	return nil
}

// bypassedByMove returns those of hooks that e goes past, because it is a move's create or delete by someone who may
// bypass them.
func (r *request) bypassedByMove(ctx context.Context, e change.Event, hooks []v1alpha1.RunHook) (bypassed []v1alpha1.RunHook, _ error) {
	direct := e.Type == v1alpha1.BeforeCreate || e.Type == v1alpha1.BeforeDelete && (r.address.Route == routes.Delete || r.address.Route == routes.Release) && r.review.Name != ""
	annotations := e.Object.GetAnnotations()
	_, moving := annotations[claim.MoveAnnotation]
	_, leaving := annotations[claim.LeavingAnnotation]
	if !direct || !moving && !leaving {
		return nil, nil
	}
	audits := slices.ContainsFunc(r.hooksOf(hooks), match.Auditing)
	for _, hook := range hooks {
		switch allowed, err := r.mayBypass(ctx, hook.Name, e.Object); {
		case err != nil:
			return nil, err
		case allowed:
			bypassed = append(bypassed, hook)
		case !audits:
			r.warn(fmt.Sprintf("a move goes past hook %s only for a person, or one of the operator's --pipeline-users, with the verb bypass on it", hook.Name))
		}
	}
	if audits || len(r.calledAmong(bypassed)) == 0 {
		return bypassed, nil
	}
	return bypassed, r.recordBypass(ctx, v1alpha1.BypassMove, e, bypassed)
}
