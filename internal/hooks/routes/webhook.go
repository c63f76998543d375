package routes

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// maxTerms is how many different terms one webhook has. The API server evaluates them one after the other.
	maxTerms = 200
	// maxCondition keeps a match condition well below CEL's 100,000 characters.
	maxCondition = 60_000

	crdResource = "customresourcedefinitions"
)

func (t term) size() int { return len(t.selects) + len(t.changes) }

// split divides terms among webhooks. It goes by namespace, so that the API server can skip all but one or two of them
// by their namespaceSelector.
func split(terms []term) (parts [][]term) {
	slices.SortFunc(terms, func(a, b term) int {
		return cmp.Or(strings.Compare(a.namespace, b.namespace), strings.Compare(a.hook.Name, b.hook.Name), strings.Compare(a.changes, b.changes))
	})
	type condition struct {
		rule             rule
		selects, changes string
	}
	start, size, distinct := 0, 0, sets.New[condition]()
	for i, t := range terms {
		const ruleAndNamespace = 200
		c := condition{t.rule, t.selects, t.changes}
		if i > start && (size+t.size() > maxCondition || distinct.Len() == maxTerms && !distinct.Has(c)) {
			parts = append(parts, terms[start:i])
			start, size, distinct = i, 0, sets.New[condition]()
		}
		size += len(t.namespace) + len(`"", `)
		if !distinct.Has(c) {
			distinct.Insert(c)
			size += t.size() + ruleAndNamespace
		}
	}
	return append(parts, terms[start:])
}

// webhookFor returns the webhook that gets the requests which any of terms needs. They have one namespaceSelector.
func webhookFor(address Address, terms []term, o Options) webhook.Webhook {
	rules, namespaces := map[string]rule{}, sets.New[string]()
	for _, t := range terms {
		rules[fmt.Sprint(t.rule)] = t.rule
		namespaces.Insert(t.namespace)
		address.Revision = max(address.Revision, t.hook.Revision)
	}
	name := address.name()
	if terms[0].hook.ByWildcard {
		name += ".wildcard"
	} else if len(rules) == 1 {
		name += "." + terms[0].rule.resource
	}
	w := webhook.NewWebhook(name, o.Endpoint.At(address.path()), Timeout)
	w.FailurePolicy = new(registrationv1.FailurePolicyType(address.Policy))
	w.NamespaceSelector = target.Both(webhook.Namespaces(o.ExemptNamespaces), terms[0].namespaceSelector)
	if !namespaces.Has("") {
		w.NamespaceSelector.MatchExpressions = append(w.NamespaceSelector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpIn, Values: sets.List(namespaces)})
	}

	conditions := []string{anyOf(address.Route, terms, namespaces, len(rules) > 1)}
	if terms[0].hook.ByWildcard {
		conditions = append(conditions, wildcardConditions(address.Route, o.Users)...)
	}
	if address.Local {
		conditions = append(conditions, localConditions(address.Route, o.Users)...)
	}
	if address.Route == Pause {
		conditions = append(conditions, "request.?options.?fieldManager.orValue('') != "+expr.Quote(claim.FieldManager))
	}
	for _, key := range slices.Sorted(maps.Keys(rules)) {
		w.Rules = append(w.Rules, rules[key].on(address.Route))
		if rules[key].resource == crdResource && address.Route != DeleteCRD { // disarming writes to ours
			conditions = append(conditions, fmt.Sprintf("!request.?name.orValue('').matches(%s)", expr.Quote(`^[^.]*\.`+regexp.QuoteMeta(v1alpha1.GroupVersion.Group)+"$")))
		}
	}
	w.MatchConditions = webhook.Conditions(slices.DeleteFunc(slices.Compact(conditions), func(c string) bool { return c == "" })...)
	return w
}

func (r rule) on(route Route) registrationv1.RuleWithOperations {
	var resources []string
	for subresource := range strings.FieldsSeq(r.subresources) {
		resources = append(resources, path.Join(r.resource, subresource))
	}
	rule := webhook.Rule(registrationv1.Update, r.group, resources...)
	rule.APIVersions = []string{r.version}
	if r.resource == "*" {
		rule.Scope = new(registrationv1.NamespacedScope)
	}
	switch route {
	case Create, Finalizer, Evict:
		rule.Operations[0] = registrationv1.Create
	case Delete, DeleteNamespace, DeleteCRD:
		rule.Operations[0] = registrationv1.Delete
	case Release, ReleaseProgress:
		rule.Operations = append(rule.Operations, registrationv1.Create, registrationv1.Delete)
	case Pause:
		rule.Operations = append(rule.Operations, registrationv1.Create)
	}
	return rule
}

// anyOf is true if any of terms is, given that the request is in one of namespaces. It says once what terms have in
// common, so Hooks that differ only in their namespace cost a few bytes each.
func anyOf(route Route, terms []term, namespaces sets.Set[string], manyResources bool) string {
	namespaceOfRequest := "request.?namespace.orValue('')"
	if route == DeleteNamespace || route == SelectNamespace {
		namespaceOfRequest = "oldObject.metadata.name"
	}
	// By what a request changes, and then by what it selects.
	grouped := map[string]map[string]sets.Set[string]{}
	for _, t := range terms {
		selects := t.selects
		if manyResources {
			selects = and(fmt.Sprintf("request.resource.group == %s && request.resource.resource == %s", expr.Quote(t.rule.group), expr.Quote(t.rule.resource)), selects)
		}
		if grouped[t.changes] == nil {
			grouped[t.changes] = map[string]sets.Set[string]{}
		}
		if grouped[t.changes][selects] == nil {
			grouped[t.changes][selects] = sets.New[string]()
		}
		grouped[t.changes][selects].Insert(t.namespace)
	}
	var alternatives []string
	for _, changes := range slices.Sorted(maps.Keys(grouped)) {
		var selected []string
		for _, selects := range slices.Sorted(maps.Keys(grouped[changes])) {
			inNamespace := ""
			if in := grouped[changes][selects]; !in.Has("") && !in.Equal(namespaces) {
				inNamespace = namespaceOfRequest + " in " + expr.QuoteList(sets.List(in))
			}
			selected = append(selected, and(inNamespace, selects))
		}
		alternatives = append(alternatives, and(or(selected...), changes))
	}
	return or(alternatives...)
}
