package hook

import (
	"context"
	"slices"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// markedByAppliers returns the release sections of the controllers whose writes a Hook with `per: Release` must see.
// It has those that are not installed too, so that none is missed between its arrival and our reaction.
func markedByAppliers(ctx context.Context, c Config) (rules []v1alpha1.ReleaseRule) {
	for _, rule := range c.Owners.Rules(ctx) {
		if !rule.RunsHelm() {
			rules = append(rules, rule.Spec)
		}
	}
	return rules
}

// missingForReleases names a right that the operator needs to read Helm's records, or to follow a GitOps controller.
func (s *statusWriter) missingForReleases(ctx context.Context, hook *match.Hook, rights *kube.Rights) (*condition.Problem, error) {
	if !hook.PerRelease {
		return nil, nil
	}
	// With a namespaceSelector, the right may come from a RoleBinding in each. Where it lacks, a release is refused with the cure.
	if hook.Target.NamespaceLabels.Empty() {
		if problem, err := missingRights(ctx, rights, &v1alpha1.TargetResource{Name: "secrets"}, hook.Target.Namespace, `["get", "list"]`, "get", "list"); problem != nil || err != nil {
			return problem, err
		}
	}
	served, _, err := s.config.Objects.All(ctx)
	if err != nil {
		return nil, err
	}
	for _, rule := range s.config.Owners.Rules(ctx) {
		i := slices.IndexFunc(served, func(resource kube.Resource) bool { return resource.GroupKind() == rule.Kind })
		if i < 0 {
			continue
		}
		// A Hook's Kustomizations can be in any namespace.
		owner := &v1alpha1.TargetResource{Group: served[i].Group, Name: served[i].Resource}
		if problem, err := missingRights(ctx, rights, owner, hook.Namespace, `["get", "patch"]`, "get", "patch"); problem != nil || err != nil {
			return problem, err
		}
	}
	return nil, nil
}
