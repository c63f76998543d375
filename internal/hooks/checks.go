package hooks

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/objects"
)

// checks finds what keeps Hooks from working. It asks about each right once, so it lives for one pass.
type checks struct {
	*cluster
	allowed map[authorizationv1.ResourceAttributes]bool
}

func newChecks(c *cluster) checks {
	return checks{c, map[authorizationv1.ResourceAttributes]bool{}}
}

// run fills in what the Hook can guard, and its first problem. It fails only if it cannot tell.
func (c checks) run(ctx context.Context, p *plan) error {
	g := guardOf(p.hook)
	if p.problem = cmp.Or(g.unusable, c.exemption(g)); p.problem != nil {
		return nil
	}
	resource, unresolved := c.resolve(ctx, p.hook)
	if p.problem = unresolved; resource == nil {
		return nil
	}
	if !resource.Namespaced && (g.target.Namespace != "" || !g.target.NamespaceLabels.Empty()) {
		p.problem = condition.Problemf("InvalidTarget", "%s is cluster-scoped, so nothing is held; remove target.namespace and target.namespaceSelector", g.kind)
		return nil
	}
	if g.pauses {
		switch sw, cannot, err := c.switchFor(ctx, g); {
		case err != nil:
			p.problem = condition.Unresolved(err, "Hook", "the target")
		case cannot != nil:
			p.problem = cannot
			return nil
		case !freezes(sw, v1alpha1.BeforeScaleUp):
			resource.ReplicasPaths = nil // so that /scale does not depend on the operator for nothing
		}
	}
	p.resource = resource
	if g.needsKeeper() {
		lacking, err := c.rights(ctx, resource, "", `["get", "list", "watch", "patch", "delete"]`, "get", "list", "watch", "patch")
		if err != nil {
			return err
		}
		p.kept, p.problem = lacking == nil, cmp.Or(p.problem, lacking)
		if !p.kept && g.FailurePolicy == v1alpha1.FailurePolicyFail {
			// Losing a right must not open a guard. What is paused meanwhile waits for the keeper, which stays on record.
			record, err := readKept(ctx, c.live)
			if err != nil {
				return err
			}
			p.kept = record.Kinds.Has(g.kind)
		}
	}
	if len(resource.ReplicasPaths) == 0 && slices.ContainsFunc(g.events, scales) {
		p.problem = cmp.Or(p.problem, condition.Problemf("NotScalable", "%s has no scale subresource, so its replicas cannot be told; give its CRD one, or use BeforeUpdate with target.when", g.kind))
	}
	p.problem = cmp.Or(p.problem, c.unknownPoint(ctx, g))
	if g.whenErr != nil {
		p.problem = cmp.Or(p.problem, condition.Problemf("InvalidExpression", "target.when does not compile, and counts as a match until it is fixed: %v", g.whenErr))
	}
	if g.ignoreErr != nil {
		p.problem = cmp.Or(p.problem, condition.Problemf("InvalidExpression", "an entry of ignore has no effect until it is fixed: %v", g.ignoreErr))
	}
	if p.problem == nil {
		p.problem = c.subscriberProblem(ctx, p.hook)
	}
	var err error
	if p.problem == nil {
		p.problem, err = c.rights(ctx, resource, g.target.Namespace, `["get", "list", "delete"]`, "get", "list")
	}
	return err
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
	var paths map[string]string
	if err == nil {
		paths, err = c.objects.ReplicasPaths(ctx, kind)
	}
	if err == nil && !slices.Contains(r.Verbs, "list") {
		return nil, condition.Problemf("NeverHeld", "the cluster stores no objects of %s; choose another target", kind)
	} else if err == nil {
		resource := &v1alpha1.TargetResource{
			Group: r.Group, Kind: r.Kind, Name: r.Resource, Namespaced: r.Namespaced,
			ReplicasPaths: slices.Compact(slices.Sorted(maps.Values(paths))), StopSwitch: c.stopSwitchInMetadata(ctx, kind),
		}
		if len(r.Versions) > 1 {
			resource.Version = r.Version
		}
		return resource, nil
	}
	last := hook.Status.Resource.DeepCopy()
	if last != nil && (last.Group != kind.Group || last.Kind != kind.Kind) {
		last = nil
	}
	return last, condition.Unresolved(err, "Hook", "the target")
}

// rights checks for verbs, and advises a rule that also has those which only help.
func (c checks) rights(ctx context.Context, r *v1alpha1.TargetResource, namespace, advised string, verbs ...string) (*condition.Problem, error) {
	var missing []string
	for _, verb := range verbs {
		right := authorizationv1.ResourceAttributes{Verb: verb, Group: r.Group, Resource: r.Name, Namespace: namespace}
		if _, asked := c.allowed[right]; !asked {
			allowed, err := objects.May(ctx, c.client, right)
			if err != nil {
				return nil, fmt.Errorf("checking the operator's rights to %s: %w", r.Name, err)
			}
			c.allowed[right] = allowed
		}
		if !c.allowed[right] {
			missing = append(missing, verb)
		}
	}
	if len(missing) == 0 {
		return nil, nil
	}
	return condition.Problemf("MissingRights", `the operator may not %s %s; add the rule {apiGroups: [%q], resources: [%q], verbs: %s} %s`,
		strings.Join(missing, " or "), r.Name, r.Group, r.Name, advised, condition.WhereRightsGo), nil
}
