package routes

import (
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/match"
)

// wildcardConditions must be true for any request that goes to a webhook of wildcard Hooks. They are the webhook's own,
// so that they stay however tightly it is packed: without them, an outage of the operator would stop the cluster.
func wildcardConditions(route Route, users match.Users) []string {
	conditions := []string{
		"!" + users.NotHeldByWildcards(route == Delete || route == Release).CEL(),
		"!(request.resource.group in " + expr.QuoteList(match.NotByWildcardGroups) + ")",
	}
	if route != DeleteNamespace && route != SelectNamespace {
		conditions = append(conditions, `request.kind.group != "" || !(request.kind.kind in `+expr.QuoteList(match.NotByWildcardKinds)+")")
	}
	return conditions
}

// matchingKinds is true if one of a Hook's wildcards matches the kind that group and kind give. kind may be empty.
func matchingKinds(hook *match.Hook, group, kind string) string {
	var alternatives []string
	for _, pattern := range hook.Wildcards {
		var inGroup, ofKind string
		if domain, wild := strings.CutPrefix(pattern.Group, "*"); !wild {
			inGroup = group + " == " + expr.Quote(pattern.Group)
		} else if domain != "" {
			inGroup = group + ".endsWith(" + expr.Quote(domain) + ")"
		}
		if pattern.Kind != "*" && kind != "" {
			ofKind = kind + " == " + expr.Quote(pattern.Kind)
		}
		alternatives = append(alternatives, and(inGroup, ofKind))
	}
	return or(alternatives...)
}

// localConditions must be true for any request that goes to a webhook of LocalHooks, however tightly it is packed.
// They keep a tenant from holding up the cluster's administrators, also while the operator is down.
func localConditions(route Route, users match.Users) []string {
	switch route {
	case Delete:
		// The namespace controller deletes by collection, which names no object.
		return []string{"!" + users.NotHeldByWildcards(true).CEL() + ` || request.?name.orValue("") != "" && (request.resource.group != "" || request.resource.resource != "pods")`}
	case DeleteNamespace:
		return []string{`!authorizer.group("").resource("namespaces").check("delete").allowed()`}
	}
	return nil
}

// notExempt is true of a request by someone who is not in a Hook's exempt.
func notExempt(exempt v1alpha1.Exempt) string {
	var byUser, byGroup string
	if len(exempt.Users) > 0 {
		byUser = "!(request.userInfo.username in " + expr.QuoteList(exempt.Users) + ")"
	}
	if len(exempt.Groups) > 0 {
		byGroup = "!request.userInfo.?groups.orValue([]).exists(g, g in " + expr.QuoteList(exempt.Groups) + ")"
	}
	return and(byUser, byGroup)
}
