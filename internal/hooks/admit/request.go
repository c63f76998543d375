package admit

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
)

// request is one call from the API server.
type request struct {
	handler *Handler
	address routes.Address
	review  admission.Request
	arrived time.Time
	// byPerson is set for a person or a pipeline, whose call may be kept waiting.
	byPerson   bool
	namespaces *lookup.Namespaces

	// resource is the plural of the kind at hand, and hooks are all that could select its object, since they share one run.
	resource string
	hooks    []*match.Hook
	// called are those among hooks that have this webhook's failure policy. The call answers for them, and the webhook with
	// the other policy for the rest.
	called []*match.Hook
	// blamed names the Hooks that an internal error is reported for. It is empty if no called Hook enforces.
	blamed []string

	// cascade is the delete of a namespace or CRD that the request is part of, if any.
	cascade  *cascade
	warnings []string
	// admittedBy names the runs that let the request through, for the API server's audit log.
	admittedBy []string
	// note is what a held requester should know, besides the run.
	note string
}

// kind is that of the object which the request is about. An Eviction and a Scale are kinds of their own.
func (r *request) kind(ctx context.Context) (schema.GroupKind, error) {
	switch r.review.SubResource {
	case "eviction":
		return kube.PodKind, nil
	case "scale":
		served, _, err := r.handler.Objects.All(ctx)
		for _, resource := range served {
			if resource.Group == r.review.Resource.Group && resource.Resource == r.review.Resource.Resource {
				return resource.GroupKind(), nil
			}
		}
		return schema.GroupKind{}, cmp.Or(err, fmt.Errorf("discovery does not show %s yet", r.review.Resource.Resource))
	}
	return schema.GroupKind{Group: r.review.Kind.Group, Kind: r.review.Kind.Kind}, nil
}

// index has the Hooks, or the LocalHooks, whichever this call is for.
func (r *request) index() *match.Index { return &r.handler.Hooks.In(r.address.Local).Index }

// hookNamespace is that of the runs which this call starts.
func (r *request) hookNamespace() string {
	if !r.address.Local {
		return ""
	} else if r.address.Route == routes.DeleteNamespace {
		return r.review.Name
	}
	return r.review.Namespace
}

// hookResource is the resource on which the verbs approve, skip and bypass count for this call.
func (r *request) hookResource() string {
	if r.address.Local {
		return "localhooks"
	}
	return "hooks"
}

// useHooks makes hooks, which are of one kind, the ones at hand. It leaves out those that can hold nothing.
func (r *request) useHooks(ctx context.Context, hooks []*match.Hook) error {
	r.setHooks(hooks)
	usable, err := r.handler.Kinds.Usable(ctx, hooks)
	if err == nil {
		r.setHooks(usable)
	}
	return err
}

func (r *request) setHooks(hooks []*match.Hook) {
	r.hooks, r.called, r.blamed = hooks, match.Filter(hooks, r.answersFor), nil
	for _, hook := range match.Filter(r.called, match.Enforcing) {
		r.blamed = append(r.blamed, hook.Name)
	}
}

func (r *request) answersFor(hook *match.Hook) bool {
	return routes.PolicyAt(hook, r.address.Route) == r.address.Policy
}

// calledAmong names the called Hooks that have one of parts.
func (r *request) calledAmong(parts []v1alpha1.RunHook) (names []string) {
	for _, hook := range r.called {
		if slices.ContainsFunc(parts, hookrun.SameAs(hook.RunHook)) {
			names = append(names, hook.Name)
		}
	}
	return names
}

// hooksOf returns the Hooks at hand that have one of parts.
func (r *request) hooksOf(parts []v1alpha1.RunHook) []*match.Hook {
	return match.WithParts(r.hooks, parts)
}

func (r *request) matcher() match.Matcher {
	m := r.handler.Matcher
	m.NamespaceLabels = r.namespaces.Labels
	m.Request = &match.Request{
		User: r.user(), Groups: r.review.UserInfo.Groups, Variable: r.variableOfWhen,
		Creates: r.review.Operation == admissionv1.Create && r.address.Route != routes.Evict,
	}
	m.WhenFailed = func(hook *match.Hook, message string) {
		if r.warn(message) && !r.dryRun() {
			r.handler.Matcher.WhenFailed(hook, message)
		}
	}
	return m
}

// selecting sorts hooks into those that select e and the others. One that a move goes past does not select it.
func (r *request) selecting(ctx context.Context, hooks []*match.Hook, e change.Event) (match.Selection, error) {
	s, err := r.matcher().Select(ctx, hooks, e)
	if err != nil || len(r.calledAmong(s.Selecting)) == 0 && r.address.Route != routes.Pause {
		return s, err
	}
	bypassed, err := r.bypassedByMove(ctx, e, s.Selecting)
	s.NotSelecting = append(s.NotSelecting, bypassed...)
	s.Selecting = slices.DeleteFunc(s.Selecting, func(hook v1alpha1.RunHook) bool { return slices.ContainsFunc(bypassed, hookrun.SameAs(hook)) })
	return s, err
}

// runFor returns the run that e needs from hooks, which are all in one mode. It has no Hooks if it needs none.
func (r *request) runFor(ctx context.Context, hooks []*match.Hook, e change.Event) (hookrun.Request, error) {
	s, err := r.selecting(ctx, hooks, e)
	wanted := hookrun.Request{
		HookRunSpec:  v1alpha1.HookRunSpec{Event: e.Type, Object: kube.Reference(e.Object, r.resource), Requester: r.user(), Waiter: r.waiter(e), Hooks: s.Selecting, HookNamespace: r.hookNamespace()},
		NotSelecting: s.NotSelecting, ByController: !r.byPerson, Seen: cmp.Or(e.Old, e.Object),
	}
	if slices.ContainsFunc(hooks, match.Auditing) {
		wanted.Mode, wanted.Waiter = v1alpha1.ModeAudit, nil
	}
	return wanted, err
}

// waiter is nil unless the requester is a controller that can be woken. Those that evict, delete a namespace or CRD,
// or write an object with no owner, are not found through the object, and come back in their own time.
func (r *request) waiter(e change.Event) *v1alpha1.Waiter {
	switch {
	case r.byPerson:
	case r.address.Route == routes.Delete:
		return &v1alpha1.Waiter{User: r.user(), PropagationPolicy: r.deleteOptions().PropagationPolicy}
	case e.Type != v1alpha1.BeforeDelete && metav1.GetControllerOf(e.Object) != nil:
		return &v1alpha1.Waiter{User: r.user()}
	}
	return nil
}

// variableOfWhen shows the request as one for the object itself, so that an expression means the same on every route.
func (r *request) variableOfWhen(e change.Event) (map[string]any, error) {
	kind := e.Object.GroupVersionKind()
	request := &admissionv1.AdmissionRequest{
		Operation: r.review.Operation, Name: e.Object.GetName(), Namespace: e.Object.GetNamespace(),
		Kind:     metav1.GroupVersionKind(kind),
		Resource: metav1.GroupVersionResource(kind.GroupVersion().WithResource(r.resource)),
		UserInfo: r.review.UserInfo, DryRun: new(r.dryRun()), Options: r.review.Options,
	}
	switch {
	case r.address.Route == routes.Evict, r.onReleaseRoute() && e.Type == v1alpha1.BeforeDelete:
		request.Operation = admissionv1.Delete
	case r.onReleaseRoute() && e.Type == v1alpha1.BeforeCreate:
		request.Operation = admissionv1.Create
	case r.onReleaseRoute():
		request.Operation = admissionv1.Update
	}
	if request.Operation == admissionv1.Delete {
		request.Options = runtime.RawExtension{Object: new(r.deleteOptions())}
	}
	return runtime.DefaultUnstructuredConverter.ToUnstructured(request)
}

func (r *request) user() string { return r.review.UserInfo.Username }

// deleteOptions are in the review's options for a delete, and in the body for an eviction.
func (r *request) deleteOptions() metav1.DeleteOptions {
	// The API server has validated both; what cannot be read has no options.
	if r.address.Route == routes.Evict {
		var eviction policyv1.Eviction
		_ = json.Unmarshal(r.review.Object.Raw, &eviction)
		return ptr.Deref(eviction.DeleteOptions, metav1.DeleteOptions{})
	}
	var options metav1.DeleteOptions
	_ = json.Unmarshal(r.review.Options.Raw, &options)
	return options
}

// dryRun also sees an eviction that asks in its body, as kubectl drain does.
func (r *request) dryRun() bool {
	return ptr.Deref(r.review.DryRun, false) || len(r.deleteOptions().DryRun) > 0
}
