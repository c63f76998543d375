package waiver

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	storagenames "k8s.io/apiserver/pkg/storage/names"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// Path is where every replica serves the Handler.
	Path = "/waivers"

	// maxForHook is how many Waivers for one Hook may be in force in a namespace.
	maxForHook = 20
	maxText    = 1024
)

// Webhook gets the creates of Waivers.
func Webhook(endpoint webhook.Endpoint) webhook.Webhook {
	w := webhook.NewWebhook("waivers", endpoint.At(Path), routes.Timeout, webhook.Rule(registrationv1.Create, v1alpha1.GroupVersion.Group, "waivers"))
	w.FailurePolicy = new(registrationv1.Fail)
	return w
}

// Handler records and signs a Waiver, or says why its requester may not grant it.
type Handler struct {
	Waivers Waivers
	Hooks   *lookup.Hooks
	Runs    *store.Store
	Users   match.Users
}

// Handle answers one create.
func (h *Handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	w := &v1alpha1.Waiver{}
	object, err := webhook.DecodeToSign(request, w, storagenames.MaxGeneratedNameLength)
	if err != nil {
		return admission.Denied("it cannot be read as a Waiver: " + err.Error())
	}
	hook, err := h.check(ctx, w, request.UserInfo)
	w.Status = v1alpha1.WaiverStatus{GrantedBy: request.UserInfo.Username, ExpiresAt: metav1.NewTime(h.Waivers.Clock.Now().Add(w.Spec.Duration.Duration)).Rfc3339Copy()}
	exists := slices.ContainsFunc(h.Waivers.in(ctx, w.Namespace), func(other v1alpha1.Waiver) bool { return other.Name == w.Name })
	if err == nil && exists {
		return admission.Allowed("") // unsigned, for the API server to say that it exists
	} else if err == nil && !ptr.Deref(request.DryRun, false) {
		err = h.record(ctx, w, hook)
	}
	if err != nil {
		return admission.Denied(text.Line(err.Error()))
	}
	object.Object["status"] = map[string]any{"grantedBy": w.Status.GrantedBy, "expiresAt": w.Status.ExpiresAt.ToUnstructured(), "signature": h.Waivers.sign(w)}
	amended, _ := object.MarshalJSON() // it came from JSON
	response := admission.PatchResponseFromRaw(request.Object.Raw, amended)
	if hookrun.IsApproval(hook.RunHook) && !hook.AllowSelfApprove && w.Spec.To == "" {
		return response.WithWarnings(fmt.Sprintf("hook %s is an approval, so this Waiver passes none of your own requests", hook.Name))
	}
	return response
}

// check repeats the CRD's limits, which the API server applies only after the grant is on record.
func (h *Handler) check(ctx context.Context, w *v1alpha1.Waiver, user authenticationv1.UserInfo) (*match.Hook, error) {
	spec, kind := w.Spec, "Hook"
	if spec.Local {
		kind = "LocalHook"
	}
	switch {
	case spec.Duration.Duration < time.Second || spec.Duration.Duration > v1alpha1.MaxWaiver:
		return nil, errors.New("a Waiver's duration must be from 1s to 24h")
	case strings.TrimSpace(spec.Reason) == "" || utf8.RuneCountInString(spec.Reason) > maxText || utf8.RuneCountInString(spec.To) > maxText:
		return nil, fmt.Errorf("a Waiver needs a reason; it and the user may have at most %d characters", maxText)
	case !h.Users.IsPerson(user.Username):
		return nil, errors.New("only a person, or one of the operator's --pipeline-users, can grant a Waiver; a controller cannot, whatever its rights")
	}
	right := authorizationv1.ResourceAttributes{Verb: "bypass", Group: v1alpha1.GroupVersion.Group, Resource: strings.ToLower(kind) + "s", Name: spec.Hook, Namespace: w.Namespace}
	if allowed, err := kube.UserMay(ctx, h.Waivers.Client, user, right); err != nil {
		return nil, fmt.Errorf("asking whether %s has the verb bypass: %w", user.Username, err)
	} else if !allowed {
		return nil, fmt.Errorf("%s needs the verb bypass on %s.interlock.dev/%s in namespace %s; ClusterRole interlock-waiver grants it", user.Username, right.Resource, spec.Hook, w.Namespace)
	}
	if err := h.Hooks.In(spec.Local).Await(ctx, 0); err != nil {
		return nil, err
	}
	hook := h.Hooks.Get(HookID(w))
	others := slices.DeleteFunc(h.Waivers.in(ctx, w.Namespace), func(other v1alpha1.Waiver) bool { return HookID(&other) != HookID(w) || !h.Waivers.inForce(&other) })
	switch {
	case hook == nil:
		return nil, fmt.Errorf("there is no %s %s; see `interlock hooks`", kind, spec.Hook)
	case hookrun.IsApproval(hook.RunHook) && !hook.AllowSelfApprove && spec.To == user.Username:
		return nil, fmt.Errorf("you cannot waive an approval for yourself; ask someone else, since %s %s does not set approval.allowSelf", kind, spec.Hook)
	case len(others) >= maxForHook:
		return nil, fmt.Errorf("namespace %s has %d Waivers for %s %s, which is the limit; delete one", w.Namespace, maxForHook, kind, spec.Hook)
	}
	return hook, nil
}

// record stores a run for the grant, by which it is announced and enters the history.
func (h *Handler) record(ctx context.Context, w *v1alpha1.Waiver, hook *match.Hook) error {
	part := hook.RunHook
	part.Waiver = new(recordOf(w))
	_, err := h.Runs.Join(ctx, hookrun.Request{HookRunSpec: v1alpha1.HookRunSpec{
		Event: v1alpha1.BeforeCreate, Bypass: v1alpha1.BypassWaiver, Requester: w.Status.GrantedBy, Hooks: []v1alpha1.RunHook{part}, HookNamespace: hook.Namespace,
		Object: v1alpha1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Waiver", Resource: "waivers", Namespace: w.Namespace, Name: w.Name},
		Change: &v1alpha1.RunChange{Digest: h.Waivers.sign(w)[:16]},
	}})
	if err != nil {
		return fmt.Errorf("recording the Waiver: %w", err)
	}
	return nil
}
