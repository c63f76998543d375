package hooks

import (
	"cmp"
	"context"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

// checks finds what keeps Hooks from working. It asks about each right once, so it lives for one pass.
type checks struct {
	*cluster
	allowed map[authorizationv1.ResourceAttributes]bool
}

func newChecks(c *cluster) checks {
	return checks{c, map[authorizationv1.ResourceAttributes]bool{}}
}

// run returns the resource that the Hook guards, or nil if it can guard none, and its first problem.
func (c checks) run(ctx context.Context, hook *v1alpha1.Hook) (*v1alpha1.TargetResource, *condition.Problem) {
	g := guardOf(hook)
	if p := cmp.Or(g.unusable, c.exemption(g)); p != nil {
		return nil, p
	}
	resource, unresolved := c.resolve(ctx, hook)
	switch {
	case resource == nil:
		return nil, unresolved
	case !resource.Namespaced && (g.target.Namespace != "" || !g.target.NamespaceLabels.Empty()):
		return nil, condition.Problemf("InvalidTarget", "%s is cluster-scoped, so nothing is held; remove target.namespace and target.namespaceSelector", g.kind)
	case unresolved != nil:
		return resource, unresolved
	case g.whenErr != nil:
		return resource, condition.Problemf("InvalidExpression", "target.when does not compile, and counts as a match until it is fixed: %v", g.whenErr)
	}
	if p := c.subscriberProblem(ctx, hook); p != nil {
		return resource, p
	}
	return resource, c.rights(ctx, resource, g.target.Namespace)
}

func (c checks) exemption(g *guard) *condition.Problem {
	namespace := g.target.Namespace
	if g.kind == namespaceKind {
		namespace = g.target.Name
	}
	if slices.Contains(c.ExemptNamespaces, namespace) {
		return condition.Problemf("NeverHeld", "nothing is held in namespace %s; choose another target, or change the operator's --exempt-namespaces", namespace)
	}
	return nil
}

// resolve falls back on the last known resource: a guard must not drop because discovery blinks.
func (c checks) resolve(ctx context.Context, hook *v1alpha1.Hook) (*v1alpha1.TargetResource, *condition.Problem) {
	kind := kindOf(hook)
	r, err := c.objects.Resolve(ctx, kind)
	if err == nil {
		return &v1alpha1.TargetResource{Group: r.Group, Kind: r.Kind, Name: r.Resource, Namespaced: r.Namespaced}, nil
	}
	last := hook.Status.Resource
	if last != nil && (last.Group != kind.Group || last.Kind != kind.Kind) {
		last = nil
	}
	return last, condition.Unresolved(err, "Hook", "the target")
}

func (c checks) rights(ctx context.Context, r *v1alpha1.TargetResource, namespace string) *condition.Problem {
	var missing []string
	for _, verb := range []string{"get", "list"} {
		right := authorizationv1.ResourceAttributes{Verb: verb, Group: r.Group, Resource: r.Name, Namespace: namespace}
		if _, asked := c.allowed[right]; !asked {
			review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &right}}
			if err := c.client.Create(ctx, review); err != nil {
				return condition.Problemf("MissingRights", "cannot check the operator's rights to %s: %v", r.Name, err)
			}
			c.allowed[right] = review.Status.Allowed
		}
		if !c.allowed[right] {
			missing = append(missing, verb)
		}
	}
	if len(missing) == 0 {
		return nil
	}
	return condition.Problemf("MissingRights", `the operator may not %s %s; add the rule {apiGroups: [%q], resources: [%q], verbs: ["get", "list", "delete"]} %s`,
		strings.Join(missing, " or "), r.Name, r.Group, r.Name, condition.WhereRightsGo)
}
