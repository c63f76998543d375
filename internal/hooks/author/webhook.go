package author

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// Path is where every replica serves the Handler.
	Path = "/local-hooks"

	// Each change rewrites the webhook configuration that all namespaces share, so a namespace gets a burst of them, and
	// then one in each changeInterval.
	changeBurst, changeInterval = 3 * match.MaxLocalHooks, 5 * time.Second
	// maxAnnotation is far above the groups of a real user.
	maxAnnotation = 32 << 10
)

// Webhook gets the writes that change the spec of a LocalHook, or its author.
func Webhook(endpoint webhook.Endpoint) webhook.Webhook {
	rule := webhook.Rule(registrationv1.Create, v1alpha1.GroupVersion.Group, "localhooks")
	rule.Operations = append(rule.Operations, registrationv1.Update)
	w := webhook.NewWebhook("localhooks", endpoint.At(Path), routes.Timeout, rule)
	w.FailurePolicy, w.ReinvocationPolicy = new(registrationv1.Fail), new(registrationv1.IfNeededReinvocationPolicy)
	annotation := ".metadata.?annotations[?" + expr.Quote(match.AuthorAnnotation) + "]"
	w.MatchConditions = webhook.Conditions("oldObject == null || object.spec != oldObject.spec || object" + annotation + " != oldObject" + annotation)
	return w
}

// Handler makes the requester the author of a LocalHook, or says what it asks for that they may not have.
type Handler struct {
	Authors          Authors
	Objects          *kube.Client
	LocalHooks       *lookup.Watched
	ExemptNamespaces []string
	// CheckSubscriber says why the LocalHook may not call its server.
	CheckSubscriber func(context.Context, *match.Hook) error

	// changes has a *rate.Limiter for each namespace.
	changes sync.Map
}

// Handle answers one write.
func (h *Handler) Handle(ctx context.Context, request admission.Request) admission.Response {
	const maxPrefix = 52 // a LocalHook's name may have 57 characters, and five are generated
	local := &v1alpha1.LocalHook{}
	object, err := webhook.DecodeToSign(request, local, maxPrefix)
	if err != nil {
		return admission.Denied("it cannot be read as a LocalHook: " + err.Error())
	}
	if err := h.check(ctx, match.Compile((*v1alpha1.Hook)(local)), request.UserInfo); err != nil {
		return admission.Denied(text.Line(fmt.Sprintf("LocalHook %s/%s: %v", local.Namespace, local.Name, err)))
	}
	annotation := h.Authors.annotation(local, request.UserInfo)
	if len(annotation) > maxAnnotation {
		return admission.Denied(fmt.Sprintf("your user's groups take more than the %d KiB that a LocalHook can record; write it as a service account", maxAnnotation>>10))
	}
	limiter, _ := h.changes.LoadOrStore(request.Namespace, rate.NewLimiter(rate.Every(changeInterval), changeBurst))
	if !ptr.Deref(request.DryRun, false) && !limiter.(*rate.Limiter).Allow() {
		return admission.Response{AdmissionResponse: admissionv1.AdmissionResponse{Result: &apierrors.NewTooManyRequests(
			fmt.Sprintf("the LocalHooks of namespace %s keep changing, so one change in %s is accepted", request.Namespace, changeInterval), int(changeInterval/time.Second)).ErrStatus}}
	}
	kube.Annotate(object, match.AuthorAnnotation, annotation)
	amended, _ := object.MarshalJSON() // it came from JSON
	return admission.PatchResponseFromRaw(request.Object.Raw, amended)
}

func (h *Handler) check(ctx context.Context, hook *match.Hook, user authenticationv1.UserInfo) error {
	if err := h.LocalHooks.Await(ctx, 0); err != nil {
		return err
	}
	switch {
	case hook.Unusable != nil:
		return errors.New(hook.Unusable.Message)
	case slices.ContainsFunc(hook.Spec.Notify, func(target v1alpha1.NotifyTarget) bool { _, server := target.Service(); return server == nil }):
		return errors.New("each entry of notify must set one of slack, teams, discord, email and cloudEvents") // the CRD is checked only after us
	case slices.Contains(h.ExemptNamespaces, hook.Namespace):
		return fmt.Errorf("nothing is held in namespace %s", hook.Namespace)
	case !h.LocalHooks.Index.HasRoom(hook.ID()):
		return fmt.Errorf("the namespace has %d LocalHooks, which is the limit; merge some with target.kinds, or delete one", match.MaxLocalHooks)
	}
	var resources []schema.GroupResource
	for _, kind := range hook.Kinds {
		switch resource, err := h.Objects.Resolve(ctx, kind); {
		case errors.Is(err, kube.ErrNoSuchKind) && !hook.NeedsWatch(): // its CRD may follow, and each run is checked
		case err != nil:
			return err
		case !resource.Namespaced:
			return fmt.Errorf("%s is cluster-scoped, and a LocalHook selects only in its own namespace; ask an administrator for a Hook", kind)
		default:
			resources = append(resources, resource.GroupResource())
		}
	}
	if missing, err := h.Authors.firstMissing(ctx, user, hook, append(needs(hook, hook.Target.Name, resources), needsToNotify(hook.Spec.Notify...)...)); err != nil {
		return err
	} else if missing != "" {
		return fmt.Errorf("it would %s, and you may not; ask for that right in namespace %s", missing, hook.Namespace)
	}
	return h.CheckSubscriber(ctx, hook)
}
