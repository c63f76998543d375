package hooks

import (
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/target"
)

// webhookTimeout is how long the API server waits for us.
const webhookTimeout = 15 * time.Second

// door is a way in which a guarded object can be lost. Each is a webhook of its own, because selectors
// and the failure policy belong to a webhook, and are what keeps other requests independent of the operator.
type door string

const (
	deleteDoor    door = "delete"
	evictionDoor  door = "evict"
	namespaceDoor door = "delete-namespace"
	crdDoor       door = "delete-crd"
	// The label doors refuse a change that would take an object out of a Fail hook's selection.
	labelDoor          door = "unlabel"
	namespaceLabelDoor door = "unlabel-namespace"
)

// gatePath names the Hook's generation, so that a replica can tell when its cache is behind the API server.
const gatePath = "/hooks/{door}/{name}/{uid}/{generation}"

// notTerminating lets a deletion that has been admitted run to its end.
const notTerminating = "!has(oldObject.metadata.deletionTimestamp)"

// webhooksFor derives the webhooks that enforce one Hook.
func webhooksFor(g *guard, r v1alpha1.TargetResource, exempt []string, endpoint admission.Endpoint) []admissionv1.ValidatingWebhook {
	var webhooks []admissionv1.ValidatingWebhook
	add := func(d door, rule admissionv1.RuleWithOperations, namespaces, objects *metav1.LabelSelector, conditions ...string) {
		w := admission.NewWebhook(fmt.Sprintf("%s.%s", d, g.Name), endpoint.At(fmt.Sprintf("/hooks/%s/%s/%s/%d", d, g.Name, g.UID, g.generation)), webhookTimeout, rule)
		w.FailurePolicy = new(admissionv1.FailurePolicyType(g.FailurePolicy))
		w.NamespaceSelector, w.ObjectSelector, w.MatchConditions = namespaces, objects, admission.Conditions(conditions...)
		webhooks = append(webhooks, w)
	}

	t, all := &g.target, &metav1.LabelSelector{}
	named := admission.Namespaces(t.Namespace, exempt)
	namespaces := target.Both(named, t.NamespaceSelector)
	object := notTerminating
	if t.Name != "" {
		object += " && oldObject.metadata.name == " + admission.Quote(t.Name)
	}
	if g.kind == crdKind {
		object += " && oldObject.spec.group != " + admission.Quote(v1alpha1.GroupVersion.Group)
	}

	add(deleteDoor, admission.Rule(admissionv1.Delete, r.Group, r.Name), namespaces, t.Selector, object)
	if g.kind == podKind {
		// An Eviction does not carry the Pod's labels, so only namespace and name can narrow this door.
		var conditions []string
		if t.Name != "" {
			conditions = append(conditions, "request.name == "+admission.Quote(t.Name))
		}
		add(evictionDoor, admission.Rule(admissionv1.Create, "", "pods/eviction"), namespaces, all, conditions...)
	}
	if r.Namespaced {
		add(namespaceDoor, admission.Rule(admissionv1.Delete, "", "namespaces"), namespaces, all, notTerminating)
	}
	if strings.Contains(r.Group, ".") { // a CRD's group must have a dot
		add(crdDoor, admission.Rule(admissionv1.Delete, crdKind.Group, "customresourcedefinitions"), all, all,
			notTerminating+" && oldObject.metadata.name == "+admission.Quote(r.Name+"."+r.Group))
	}
	if g.FailurePolicy != v1alpha1.FailurePolicyFail {
		return webhooks
	}
	if !g.target.Labels.Empty() {
		add(labelDoor, labelRule(r.Group, r.Name), namespaces, t.Selector, object+" && "+unselects(g.target.Labels, g.Name))
	}
	if !g.target.NamespaceLabels.Empty() {
		add(namespaceLabelDoor, labelRule("", "namespaces"), named, t.NamespaceSelector, unselects(g.target.NamespaceLabels, g.Name))
	}
	return webhooks
}

// labelRule includes the subresources through which some built-in kinds accept label changes.
func labelRule(group, resource string) admissionv1.RuleWithOperations {
	return admission.Rule(admissionv1.Update, group, resource, resource+"/status", resource+"/finalize", resource+"/approval")
}

// unselects is true for an update that takes an object out of selector, by a user who may not bypass the Hook.
// The API server evaluates it, so other updates never reach the operator.
func unselects(selector labels.Selector, hook string) string {
	return fmt.Sprintf("%s && !%s && !authorizer.group(%s).resource('hooks').name(%s).namespace(request.?namespace.orValue('')).check('bypass').allowed()",
		admission.SelectorCEL("oldObject", selector), admission.SelectorCEL("object", selector),
		admission.Quote(v1alpha1.GroupVersion.Group), admission.Quote(hook))
}
