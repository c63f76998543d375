package report

import (
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/webhook"
)

// markTimeout is the most that a write loses while the operator does not answer.
const markTimeout = 2 * time.Second

// The API server decides which writes are changes, so the others never wait for the operator, and no replica needs
// to know the Profiles. Our own writes are told by their content, as a user may share the operator's identity.
var (
	ruleKeys = expr.QuoteList(readiness.RuleAnnotations)

	changed = `oldObject == null || ` + webhook.ContentChanged +
		` || ` + ruleKeys + `.exists(k, object.metadata.?annotations[?k] != oldObject.metadata.?annotations[?k])`

	// annotated includes the write that removes the rule, whose last report must not outlive it.
	annotated = ruleKeys + `.exists(k, object.metadata.?annotations[?k].hasValue() || oldObject != null && oldObject.metadata.?annotations[?k].hasValue())`
)

// notInheriting is the opposite of readiness.Inherits.
const notInheriting = `request.kind.group != "apps" || request.kind.kind != "ReplicaSet"` +
	` || !object.metadata.?ownerReferences.orValue([]).exists(o, o.kind == "Deployment" && o.?controller.orValue(false))`

// webhooksFor derives one webhook for each value of report, so that a thousand kinds still fit in one configuration.
func webhooksFor(kinds []coveredKind, exempt []string, endpoint webhook.Endpoint) []webhook.Webhook {
	var webhooks []webhook.Webhook
	add := func(mode v1alpha1.Report, conditions ...string) {
		if rules := rulesFor(kinds, mode); len(rules) > 0 {
			w := webhook.NewWebhook("report-"+strings.ToLower(string(mode)), endpoint.At(markPath), markTimeout, rules...)
			w.FailurePolicy, w.SideEffects = new(admissionv1.Ignore), new(admissionv1.SideEffectClassNone)
			w.NamespaceSelector, w.MatchConditions = webhook.Namespaces(exempt), webhook.Conditions(conditions...)
			webhooks = append(webhooks, w)
		}
	}
	add(v1alpha1.ReportAll, notInheriting, changed)
	add(v1alpha1.ReportAnnotated, notInheriting, annotated, changed)
	return webhooks
}

func rulesFor(kinds []coveredKind, mode v1alpha1.Report) []admissionv1.RuleWithOperations {
	byGroup := map[string][]string{}
	for _, k := range kinds {
		if k.mode == mode {
			byGroup[k.Group] = append(byGroup[k.Group], k.Resource.Resource)
		}
	}
	var rules []admissionv1.RuleWithOperations
	for _, group := range slices.Sorted(maps.Keys(byGroup)) {
		rule := webhook.Rule(admissionv1.Create, group, byGroup[group]...)
		rule.Operations = append(rule.Operations, admissionv1.Update)
		rules = append(rules, rule)
	}
	return rules
}
