package hook

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/pkg/engine"
)

const (
	// probeGrace is how long probes must fail before a Hook that was Ready no longer is. One slow call proves nothing.
	probeGrace = 30 * time.Second
	// recheckSpacing slows the rechecks of thousands of Hooks to ten a second.
	recheckSpacing = 100 * time.Millisecond
)

// statusWriter validates one Hook, and says in its status whether it is in effect.
type statusWriter struct {
	config    Config
	published *atomic.Pointer[published]
}

func (s *statusWriter) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	hook := &v1alpha1.Hook{}
	stored := lookup.Stored(request.NamespacedName, hook)
	if err := s.config.Client.Get(ctx, request.NamespacedName, stored); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	pass := cmp.Or(s.published.Load(), &published{})
	e := pass.entries[request.NamespacedName]
	if e.hook == nil || !e.hook.IsVersion(hook) {
		return reconcile.Result{}, nil // the pass that publishes this generation brings us back
	}
	installation, err := install.ReadInstallation(ctx, s.config.Client)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	invalid, err := s.validate(ctx, e, pass.rights)
	if err != nil {
		return reconcile.Result{}, err
	}

	shared, pending := pass.problem, e.pending
	if ready := meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionReady); ready != nil && ready.Status == metav1.ConditionTrue && ready.ObservedGeneration == hook.Generation {
		if since := pass.probeFailsSince; !since.IsZero() && s.config.Clock.Since(since) < probeGrace {
			shared = nil
		}
		if pending != nil && pending.Reason == string(engine.Starting) { // its kind's watch restarts for another Hook
			pending = nil
		}
	}
	if installation.Disarmed != "" {
		shared = condition.Disarmed(installation.Disarmed)
	}
	problem := cmp.Or(shared, invalid, pending)
	status := statusOf(hook, e, problem)
	s.config.Notifier.SetStatus(ctx, e.hook, hook, &status)
	recheck := wait.Jitter(max(recheckReady, time.Duration(len(pass.entries))*recheckSpacing), 0.2)
	if now := s.config.Clock.Now(); e.hook.Spec.Window != nil {
		state := e.hook.WindowAt(now)
		status.Window = state.String()
		if !state.Until.IsZero() {
			recheck = min(recheck, state.Until.Sub(now))
		}
	}
	if !equality.Semantic.DeepEqual(status, hook.Status) {
		hook.Status = status
		if err := s.config.Client.Status().Update(ctx, stored); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
			return reconcile.Result{}, nil // that change brings us back
		} else if err != nil {
			return reconcile.Result{}, fmt.Errorf("updating the status of Hook %s: %w", hook.Name, err)
		}
	}
	if problem != nil || pass.problem != nil {
		recheck = min(recheck, s.recheckWhileNotReady(hook, len(pass.entries)))
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// recheckWhileNotReady slows down for a LocalHook that stays broken, of which tenants can leave thousands.
func (s *statusWriter) recheckWhileNotReady(hook *v1alpha1.Hook, hooks int) time.Duration {
	if hook.Namespace == "" {
		return recheckNotReady
	}
	since := s.config.Clock.Since(meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionReady).LastTransitionTime.Time)
	return min(max(since/4, recheckNotReady), max(recheckReady, time.Duration(hooks)*recheckSpacing))
}

func statusOf(hook *v1alpha1.Hook, e entry, problem *condition.Problem) v1alpha1.HookStatus {
	events := make([]string, len(hook.Spec.Events))
	for i, event := range hook.Spec.Events {
		events[i] = string(event)
	}
	status := v1alpha1.HookStatus{
		ObservedGeneration: hook.Generation,
		Conditions:         slices.Clone(hook.Status.Conditions),
		Target:             targetOf(e.hook),
		Events:             strings.Join(events, ","),
		Subscriber:         e.hook.Subscriber,
		Timeout:            text.Duration(e.hook.Timeout.Duration),
		FailurePolicy:      e.hook.FailurePolicy,
	}
	for _, target := range e.named {
		if hook.Spec.Target.Kinds == nil {
			status.Resource = &target.Resource
		} else {
			status.Resources = append(status.Resources, target.Resource)
		}
	}
	message := "the API server enforces this Hook"
	switch {
	case e.hook.OnAny(change.IsClusterEvent):
		message = "Cluster API calls this Hook; its manager cannot start while the operator is down, until `interlock disarm`"
	case e.widened:
		message += "; the webhook configuration has no room for its selectors, so requests for its kind that it does not select reach the operator too"
	}
	meta.SetStatusCondition(&status.Conditions, condition.Ready(hook.Generation, problem, "Armed", message))
	return status
}

// validate returns the Hook's first problem. It fails only if it cannot tell.
func (s *statusWriter) validate(ctx context.Context, e entry, rights *kube.Rights) (*condition.Problem, error) {
	hook := e.hook
	switch {
	case e.problem != nil:
		return e.problem, nil
	case hook.OnAny(change.Scales) && len(hook.Wildcards) == 0 && !slices.ContainsFunc(e.named, func(t routes.Target) bool { return len(t.Resource.ReplicasPaths) > 0 }):
		return condition.Problemf("NotScalable", "%s has no scale subresource, so its replicas cannot be told; give its CRD one, or use BeforeUpdate with target.when", e.named[0].Hook.Kind), nil
	case hook.WhenErr != nil:
		return condition.Problemf("InvalidExpression", "target.when does not compile, and counts as a match until it is fixed: %v", hook.WhenErr), nil
	case hook.IgnoreErr != nil:
		return condition.Problemf("InvalidExpression", "an entry of ignore has no effect until it is fixed: %v", hook.IgnoreErr), nil
	}
	var resources []schema.GroupResource
	for _, target := range e.named {
		if problem := s.unknownPoint(ctx, target.Hook); problem != nil {
			return problem, nil
		}
		resources = append(resources, schema.GroupResource{Group: target.Resource.Group, Resource: target.Resource.Name})
	}
	if err := s.config.Authors.Check(ctx, hook, hook.Target.Name, resources...); errors.Is(err, author.ErrNotAllowed) {
		return condition.Problemf("NotAllowed", "%v", err), nil
	} else if err != nil {
		return nil, err
	}
	if problem := s.config.Subscribers.Check(ctx, hook); problem != nil {
		return problem, nil
	}
	for _, target := range e.named {
		if problem, err := missingRights(ctx, rights, &target.Resource, hook.Target.Namespace, `["get", "list", "delete"]`, "get", "list"); problem != nil || err != nil {
			return forTenant(hook, problem, s.config.Users.Operator), err
		}
	}
	problem, err := s.missingForReleases(ctx, hook, rights)
	return forTenant(hook, problem, s.config.Users.Operator), err
}

// forTenant gives a LocalHook's author the cure for MissingRights that is theirs to use.
func forTenant(hook *match.Hook, problem *condition.Problem, operator string) *condition.Problem {
	if problem == nil || !hook.IsLocal() {
		return problem
	}
	return condition.Problemf(problem.Reason, "%s; or bind a Role with that rule to user %s in namespace %s", problem.Message, operator, hook.Namespace)
}

func targetOf(hook *match.Hook) string {
	var kinds []string
	for _, kind := range hook.Kinds {
		kinds = append(kinds, kind.Kind)
	}
	for _, pattern := range hook.Wildcards {
		kinds = append(kinds, pattern.String())
	}
	return text.Clip(strings.Join(kinds, ","), 128)
}

// unknownPoint names an event of hook that is no point of its kind.
func (s *statusWriter) unknownPoint(ctx context.Context, hook *match.Hook) *condition.Problem {
	if !hook.OnAny(profile.IsPoint) {
		return nil
	}
	points, err := s.config.Kinds.Points(ctx, hook.Kind)
	if err != nil {
		return condition.Problemf("UnknownEvent", "the points of %s cannot be read: %v", hook.Kind, err)
	}
	known := make([]string, len(points))
	for i, point := range points {
		known[i] = point.Name
	}
	for _, event := range hook.Spec.Events {
		if profile.IsPoint(event) && !slices.Contains(known, string(event)) {
			return condition.Problemf("UnknownEvent", "%s is no event, and no point of %s, which has %s; see `kubectl explain hook.spec.events`, or add it to the kind's Profile",
				event, hook.Kind, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}
