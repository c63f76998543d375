package admission

import (
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// ExemptGroups are those that an administrator needs in order to repair Interlock. No job intercepts their kinds.
var ExemptGroups = []string{v1alpha1.GroupVersion.Group, admissionv1.GroupName}

// NewWebhook returns a webhook with what all of ours have in common.
func NewWebhook(name string, client admissionv1.WebhookClientConfig, timeout time.Duration, rules ...admissionv1.RuleWithOperations) admissionv1.ValidatingWebhook {
	return admissionv1.ValidatingWebhook{
		Name:                    name + "." + v1alpha1.GroupVersion.Group,
		ClientConfig:            client,
		Rules:                   rules,
		SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
		TimeoutSeconds:          new(int32(timeout / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// Mutating returns w for the mutating configuration.
func Mutating(w admissionv1.ValidatingWebhook) admissionv1.MutatingWebhook {
	return admissionv1.MutatingWebhook{
		Name: w.Name, ClientConfig: w.ClientConfig, Rules: w.Rules, FailurePolicy: w.FailurePolicy, MatchPolicy: w.MatchPolicy,
		NamespaceSelector: w.NamespaceSelector, ObjectSelector: w.ObjectSelector, MatchConditions: w.MatchConditions,
		SideEffects: w.SideEffects, TimeoutSeconds: w.TimeoutSeconds, AdmissionReviewVersions: w.AdmissionReviewVersions,
	}
}

// Rule covers every version, so that none is missed between a change to a CRD and our reaction.
func Rule(operation admissionv1.OperationType, group string, resources ...string) admissionv1.RuleWithOperations {
	return admissionv1.RuleWithOperations{
		Operations: []admissionv1.OperationType{operation},
		Rule:       admissionv1.Rule{APIGroups: []string{group}, APIVersions: []string{"*"}, Resources: resources},
	}
}

// Conditions has the API server call a webhook only if all of the CEL expressions are true.
func Conditions(expressions ...string) []admissionv1.MatchCondition {
	var conditions []admissionv1.MatchCondition
	for i, expression := range expressions {
		conditions = append(conditions, admissionv1.MatchCondition{Name: fmt.Sprint("condition-", i), Expression: expression})
	}
	return conditions
}

// Namespaces selects the namespace only, or all if it is empty, apart from the exempt ones.
func Namespaces(only string, exempt []string) *metav1.LabelSelector {
	selector := &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: exempt},
	}}
	if only != "" {
		selector.MatchLabels = map[string]string{corev1.LabelMetadataName: only}
	}
	return selector
}
