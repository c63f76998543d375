package kube

import (
	"context"
	"fmt"
	"slices"

	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// unusedNamespace has no RoleBindings, so the rules in it are those that count in all.
const unusedNamespace = "interlock-cluster-wide"

// Watchable returns the kinds that the operator may list and watch in all namespaces. Under RBAC that takes one request,
// however many kinds there are.
func Watchable(ctx context.Context, c client.Writer, resources []Resource) ([]schema.GroupKind, error) {
	rules := &authorizationv1.SelfSubjectRulesReview{Spec: authorizationv1.SelfSubjectRulesReviewSpec{Namespace: unusedNamespace}}
	if err := c.Create(ctx, rules); err != nil {
		return nil, fmt.Errorf("asking for the operator's rights: %w", err)
	}
	var kinds []schema.GroupKind
	for _, r := range resources {
		allowed := grants(rules.Status.ResourceRules, r, "list") && grants(rules.Status.ResourceRules, r, "watch")
		if !allowed && rules.Status.Incomplete { // an authorizer that cannot list its rules
			var err error
			if allowed, err = May(ctx, c, authorizationv1.ResourceAttributes{Group: r.Group, Resource: r.Resource, Verb: "watch"}); err != nil {
				return nil, fmt.Errorf("asking for the operator's rights to %s: %w", r.GroupResource(), err)
			}
		}
		if allowed {
			kinds = append(kinds, r.GroupKind())
		}
	}
	return kinds, nil
}

func grants(rules []authorizationv1.ResourceRule, r Resource, verb string) bool {
	has := func(values []string, value string) bool {
		return slices.Contains(values, value) || slices.Contains(values, "*")
	}
	return slices.ContainsFunc(rules, func(rule authorizationv1.ResourceRule) bool {
		return len(rule.ResourceNames) == 0 && has(rule.APIGroups, r.Group) && has(rule.Resources, r.Resource) && has(rule.Verbs, verb)
	})
}
