package webhook

import (
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

// ExemptGroups are those that an administrator needs in order to repair Interlock. No feature intercepts their kinds.
var ExemptGroups = []string{v1alpha1.GroupVersion.Group, admissionv1.GroupName}

// Webhook is one of either configuration. A mutating webhook has all the fields of a validating one.
type Webhook = admissionv1.MutatingWebhook

// NewWebhook returns a webhook with what all of ours have in common.
func NewWebhook(name string, client admissionv1.WebhookClientConfig, timeout time.Duration, rules ...admissionv1.RuleWithOperations) Webhook {
	return Webhook{
		Name:                    name + "." + v1alpha1.GroupVersion.Group,
		ClientConfig:            client,
		Rules:                   rules,
		SideEffects:             new(admissionv1.SideEffectClassNoneOnDryRun),
		TimeoutSeconds:          new(int32(timeout / time.Second)),
		AdmissionReviewVersions: []string{"v1"},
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

// Namespaces selects all but the exempt ones.
func Namespaces(exempt []string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{
		{Key: corev1.LabelMetadataName, Operator: metav1.LabelSelectorOpNotIn, Values: exempt},
	}}
}

// ContentChanged is a CEL condition that is true of an update to anything but metadata and status.
const ContentChanged = `object.exists(k, !(k in ["metadata", "status"]) && object[?k] != oldObject[?k])` +
	` || oldObject.exists(k, !(k in ["metadata", "status"]) && !(k in object))`
