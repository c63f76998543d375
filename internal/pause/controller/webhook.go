package controller

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/webhook"
)

const (
	enforcePath = "/pause"
	// enforceTimeout is the most that a write to a claimed object loses while the operator does not answer.
	enforceTimeout = 2 * time.Second
)

// enforcement is the webhook that keeps switches on. It reads only the object's record and the Profiles, so any replica can answer.
func enforcement(exempt []string, endpoint webhook.Endpoint) webhook.Webhook {
	w := webhook.NewWebhook("pause", endpoint.At(enforcePath), enforceTimeout, webhook.Rule(admissionv1.Update, "*", "*"))
	w.FailurePolicy, w.SideEffects = new(admissionv1.Ignore), new(admissionv1.SideEffectClassNone)
	w.NamespaceSelector = webhook.Namespaces(exempt)
	w.ObjectSelector = &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: claim.Label, Operator: metav1.LabelSelectorOpExists}}}
	w.MatchConditions = webhook.Conditions(
		// Our own writes are recognized by their field manager, as a user may share the operator's identity.
		`request.?options.?fieldManager.orValue("") != `+expr.Quote(claim.FieldManager),
		fmt.Sprintf(`oldObject.metadata.?annotations[?%s].orValue("").contains('"enforced":true')`, expr.Quote(claim.Annotation)),
		`!has(oldObject.metadata.deletionTimestamp)`,
		`request.kind.group != "" || request.kind.kind != "Secret"`,
		`!(request.kind.group in `+expr.QuoteList(webhook.ExemptGroups)+`)`,
	)
	return w
}

// enforcer keeps claimed switches on through an update, and saves what the writer wanted. It never refuses.
type enforcer struct {
	profiles *profile.Cached
	kinds    profile.Kinds
}

func (e enforcer) Handle(ctx context.Context, request admission.Request) admission.Response {
	stored, next := &unstructured.Unstructured{}, &unstructured.Unstructured{}
	if stored.UnmarshalJSON(request.OldObject.Raw) != nil || next.UnmarshalJSON(request.Object.Raw) != nil {
		return admission.Allowed("")
	}
	profiles, _ := e.profiles.Set(ctx)
	switches, err := claim.SwitchFinder{Kinds: e.kinds, Profiles: profiles, Cluster: e.profiles.Cache}.Find(ctx, stored)
	if err != nil {
		return admission.Allowed("")
	}
	asked := next.DeepCopy()
	if changed, err := claim.Enforce(stored, next, switches); err != nil || !changed {
		return admission.Allowed("") // the reconciler reports a record that is damaged
	}
	amended, err := json.Marshal(next)
	if err != nil {
		return admission.Allowed("")
	}
	response := admission.PatchResponseFromRaw(request.Object.Raw, amended)
	record, _ := claim.Read(next) // Enforce has just written it
	for _, sw := range record.Switches {
		if !sw.On(asked.Object) && sw.On(next.Object) {
			response = response.WithWarnings(fmt.Sprintf("%s stays on while %s holds this object; your change to it takes effect after that", sw.Setting, pause.Holders(sw.Claims)))
		}
	}
	return response
}
