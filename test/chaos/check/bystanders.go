package check

import (
	"encoding/base64"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
)

// unselected counts as its cases the writes that were made while no operator ran or all were cut off, and any that a webhook stopped.
func unselected(h *history, result *Result) {
	for _, r := range h.requests {
		concerned := func(hook v1alpha1.Hook) bool { return h.concerns(hook, r) }
		// The operator records the author of a LocalHook or a Waiver as it is written.
		authored := r.ObjectRef.Resource == "localhooks" || r.ObjectRef.Resource == "waivers" && r.creates()
		if !r.writes() || authored || slices.ContainsFunc(h.Hooks, concerned) || slices.ContainsFunc(h.hooksOf(r.ObjectRef.Namespace), concerned) {
			continue
		}
		stopped := r.stoppedByWebhook()
		if stopped || (r.within(h.Outages) || r.within(h.Cutoffs)) && r.succeeded() {
			result.expect(!stopped, "the %s failed: %s", r, r.ResponseStatus.Message)
		}
	}
}

// concerns reports whether a request is for an object that the Hook selects, or uses one of its side doors.
func (h *history) concerns(hook v1alpha1.Hook, r request) bool {
	ref, deletes := r.ObjectRef, slices.Contains(hook.Spec.Events, v1alpha1.BeforeDelete)
	if hook.Spec.Per == v1alpha1.PerRelease && ref.Namespace == hook.Spec.Target.Namespace && (ref.Resource == "secrets" || ref.Resource == resourceOf(hook)) {
		return true
	}
	switch ref.Resource {
	case "namespaces":
		relabels := r.Verb == "patch" && decode[Object](r.RequestObject).Labels != nil
		return deletes && r.deletes() || hook.Spec.Target.NamespaceSelector != nil && relabels
	case crds:
		return deletes && r.deletes() && ref.Name == resourceOf(hook)+"."+hook.Spec.Target.Group
	case resourceOf(hook):
		return selects(hook, h.of(r.key())) || ref.Subresource == "scale" || deletes && (ref.Subresource == "eviction" || r.Verb == "deletecollection")
	}
	return false
}

// secretsStay counts as its cases the calls about Secrets, and each leak.
func secretsStay(h *history, result *Result) {
	encoded := base64.StdEncoding.EncodeToString([]byte(h.Secret))
	leaks := func(text string) bool { return strings.Contains(text, h.Secret) || strings.Contains(text, encoded) }
	for _, c := range h.Calls {
		if leaked := leaks(string(c.Body)); leaked || c.Object.Kind == "Secret" {
			result.expect(!leaked, "it is in a call of run %s", c.Run)
		}
	}
	for _, r := range h.requests {
		// All that the operator sends, and not only runs and Events.
		sent := r.User.Username == h.Operator && r.RequestObject != nil && leaks(string(r.RequestObject.Raw))
		if sent || leaks(r.ResponseStatus.Message) {
			result.expect(false, "it is in the %s, or in the answer", r)
		}
	}
	if leaks(h.Log) {
		result.expect(false, "it is in the operator's log")
	}
}
