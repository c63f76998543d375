package report

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/json"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/webhook"
)

const (
	webhookPath = "/report"
	// webhookTimeout is the most that a write loses while the operator does not answer.
	webhookTimeout = 2 * time.Second
)

// The API server decides which writes are changes, so the others never wait for the operator, and no replica needs
// to know the Profiles. Our own writes are recognized by their content, as a user may share the operator's identity.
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
			w := webhook.NewWebhook("report-"+strings.ToLower(string(mode)), endpoint.At(webhookPath), webhookTimeout, rules...)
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

// addPending adds the pending report to a write. It leaves alone an object that it cannot parse, or that has no room for it.
func addPending(_ context.Context, request admission.Request) admission.Response {
	var object struct {
		Metadata *metav1.ObjectMeta `json:"metadata"`
	}
	if err := json.Unmarshal(request.Object.Raw, &object); err != nil || object.Metadata == nil {
		return admission.Allowed("")
	}
	annotations := pending.onto(object.Metadata.Annotations)
	if err := validation.ValidateAnnotationsSize(annotations); err != nil {
		return admission.Allowed("").WithWarnings("Interlock cannot report on this object, since its annotations leave no room")
	}
	return admission.Patched("", ctrlwebhook.JSONPatchOp{Operation: "add", Path: "/metadata/annotations", Value: annotations})
}
