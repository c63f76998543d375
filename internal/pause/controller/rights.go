package controller

import (
	"context"
	"fmt"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
)

// unusedNamespace has no RoleBindings, so the rules in it are those that count in all.
const unusedNamespace = "interlock-cluster-wide"

// watchable returns the kinds that the operator may watch. Under RBAC that takes one request, however many there are.
// Left to the engine, every other kind would be tried again every few seconds.
func watchable(ctx context.Context, c client.Client, resources []kube.Resource) ([]schema.GroupKind, error) {
	rules := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: unusedNamespace}}
	if err := c.Create(ctx, rules); err != nil {
		return nil, fmt.Errorf("asking for the operator's rights: %w", err)
	}
	var kinds []schema.GroupKind
	for _, r := range resources {
		allowed := grants(rules.Status.ResourceRules, r, "list") && grants(rules.Status.ResourceRules, r, "watch")
		if !allowed && rules.Status.Incomplete { // an authorizer that cannot list its rules
			var err error
			if allowed, err = kube.May(ctx, c, authorizationv1.ResourceAttributes{Group: r.Group, Resource: r.Resource, Verb: "watch"}); err != nil {
				return nil, fmt.Errorf("asking for the operator's rights to %s: %w", r.GroupResource(), err)
			}
		}
		if allowed {
			kinds = append(kinds, r.GroupKind())
		}
	}
	return kinds, nil
}

func grants(rules []authorizationv1.ResourceRule, r kube.Resource, verb string) bool {
	has := func(values []string, value string) bool {
		return slices.Contains(values, value) || slices.Contains(values, "*")
	}
	return slices.ContainsFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return len(rule.ResourceNames) == 0 && has(rule.APIGroups, r.Group) && has(rule.Resources, r.Resource) && has(rule.Verbs, verb)
	})
}

// missingRights names all that it takes to hold a kind, so that one edit cures it.
func missingRights(resources ...kube.Resource) *condition.Problem {
	rules := make([]string, len(resources))
	for i, r := range resources {
		rules[i] = fmt.Sprintf(`{apiGroups: [%q], resources: [%q], verbs: [get, list, watch, patch]}`, r.Group, r.Resource)
	}
	return condition.Problemf("MissingRights", "the operator lacks rights; add %s these rules: [%s]", condition.WhereRightsGo, strings.Join(rules, ", "))
}
