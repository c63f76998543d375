package hook

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/kube"
)

// resolver finds out what the webhooks of Hooks depend on. It asks about each kind once, so it lasts for one pass.
type resolver struct {
	config Config
	rights *kube.Rights
	kinds  map[schema.GroupKind]*resolvedKind
	// ofLastPass has the resources that the last pass had webhooks for.
	ofLastPass map[schema.GroupKind]*v1alpha1.TargetResource
	// peculiar returns the namespaced kinds whose writes a webhook for all kinds could misjudge.
	peculiar func() ([]*v1alpha1.TargetResource, error)
}

type resolvedKind struct {
	resource *v1alpha1.TargetResource
	problem  *condition.Problem
	// undiscovered is set if discovery does not show the kind just now.
	undiscovered bool
	// watchRights, once asked, is what the operator lacks to watch the kind.
	watchRights func() (*condition.Problem, error)
}

func newResolver(ctx context.Context, config Config, rights *kube.Rights, last *published) *resolver {
	r := &resolver{config: config, rights: rights, kinds: map[schema.GroupKind]*resolvedKind{}, ofLastPass: map[schema.GroupKind]*v1alpha1.TargetResource{}}
	for _, e := range last.entries {
		for i, target := range e.named {
			r.ofLastPass[target.Hook.Kind] = &e.named[i].Resource
		}
	}
	r.peculiar = sync.OnceValues(func() (peculiar []*v1alpha1.TargetResource, _ error) {
		all, _, err := config.Objects.All(ctx)
		for _, served := range all {
			// In another version a change may hide in an annotation, as does a stop switch that is one.
			if served.Namespaced && (len(served.Versions) > 1 || config.Kinds.StopSwitchInMetadata(ctx, served.GroupKind()) != nil) {
				peculiar = append(peculiar, r.kind(ctx, served.GroupKind()).resource)
			}
		}
		return slices.DeleteFunc(peculiar, func(resource *v1alpha1.TargetResource) bool { return resource == nil }), err
	})
	return r
}

// resolve fails only if it cannot tell.
func (r *resolver) resolve(ctx context.Context, hook *match.Hook) (entry, error) {
	e := entry{hook: hook, problem: cmp.Or(hook.Unusable, r.whyNeverHeld(hook))}
	if e.problem != nil {
		return e, nil
	}
	for _, kind := range hook.Kinds {
		target, problem, err := r.resolveNamed(ctx, hook.As(kind))
		if err != nil {
			return e, err
		}
		e.problem = cmp.Or(e.problem, problem)
		if target != nil {
			e.named = append(e.named, *target)
		}
	}
	if hook.PerRelease {
		e.byWildcard = append(e.byWildcard, routes.Target{Hook: hook.As(match.AnyKind), OfReleases: true})
	}
	if len(hook.Wildcards) == 0 {
		return e, nil
	}
	peculiar, err := r.peculiar()
	rest := routes.Target{Hook: hook.As(match.AnyKind)}
	for _, resource := range peculiar {
		if kind := (schema.GroupKind{Group: resource.Group, Kind: resource.Kind}); hook.MatchesByWildcard(kind) {
			e.byWildcard = append(e.byWildcard, routes.Target{Hook: hook.As(kind), Resource: *resource})
			rest.Except = append(rest.Except, resource.Group+"/"+resource.Name)
		}
	}
	e.byWildcard = append(e.byWildcard, rest)
	return e, err
}

// resolveNamed returns no target if the Hook can have no webhooks for its kind.
func (r *resolver) resolveNamed(ctx context.Context, hook *match.Hook) (*routes.Target, *condition.Problem, error) {
	kind := r.kind(ctx, hook.Kind)
	resource, problem := kind.resource, kind.problem
	if kind.undiscovered {
		resource = r.lastKnown(ctx, hook)
	}
	if resource == nil {
		return nil, problem, nil
	}
	if !resource.Namespaced && (hook.Target.Namespace != "" || !hook.Target.NamespaceLabels.Empty()) {
		return nil, condition.Problemf("InvalidTarget", "%s is cluster-scoped, so nothing is held; remove target.namespace and target.namespaceSelector", hook.Kind), nil
	}
	target := &routes.Target{Hook: hook, Resource: *resource}
	if hook.Pauses {
		switch sw, cannot, err := r.config.Kinds.PauseSwitch(ctx, hook); {
		case err != nil:
			problem = condition.Unresolved(err, "Hook", "the target")
		case cannot != nil:
			return nil, cannot, nil
		case !change.Freezes(sw, v1alpha1.BeforeScaleUp):
			target.Resource.ReplicasPaths = nil // so that /scale does not depend on the operator for nothing
		}
	}
	if !hook.NeedsWatch() {
		return target, problem, nil
	}

	if kind.watchRights == nil {
		kind.watchRights = sync.OnceValues(func() (*condition.Problem, error) {
			return missingRights(ctx, r.rights, resource, "", `["get", "list", "watch", "patch", "delete"]`, "get", "list", "watch", "patch")
		})
	}
	lacking, err := kind.watchRights()
	target.Watched = lacking == nil
	if lacking != nil && hook.FailurePolicy == v1alpha1.FailurePolicyFail {
		// Losing a right must not let objects through. What is paused meanwhile waits for the watch, which stays on record.
		target.Watched, err = r.config.Watchers.OnRecord(ctx, hook.Kind)
	}
	return target, cmp.Or(problem, lacking), err
}

func (r *resolver) whyNeverHeld(hook *match.Hook) *condition.Problem {
	namespace := hook.Target.Namespace
	if hook.Kind == kube.NamespaceKind {
		namespace = hook.Target.Name
	}
	switch {
	case slices.Contains(r.config.ExemptNamespaces, namespace):
		return condition.Problemf("NeverHeld", "nothing is held in namespace %s; choose another target, or change the operator's --exempt-namespaces", namespace)
	case hook.IsLocal() && !r.config.Hooks.Local.Index.HasRoom(hook.ID()):
		return condition.Problemf("NotAllowed", "only the oldest %d LocalHooks of a namespace hold anything; delete some", match.MaxLocalHooks)
	}
	return nil
}

func (r *resolver) kind(ctx context.Context, kind schema.GroupKind) *resolvedKind {
	if r.kinds[kind] == nil {
		r.kinds[kind] = r.discover(ctx, kind)
	}
	return r.kinds[kind]
}

func (r *resolver) discover(ctx context.Context, kind schema.GroupKind) *resolvedKind {
	served, err := r.config.Objects.Resolve(ctx, kind)
	var paths map[string]string
	if err == nil {
		paths, err = r.config.Objects.ReplicasPaths(ctx, kind)
	}
	switch {
	case err != nil:
		return &resolvedKind{problem: condition.Unresolved(err, "Hook", "the target"), undiscovered: true}
	case !slices.Contains(served.Verbs, "list"):
		return &resolvedKind{problem: condition.Problemf("NeverHeld", "the cluster stores no objects of %s; choose another target", kind)}
	}
	resource := &v1alpha1.TargetResource{
		Group: served.Group, Kind: served.Kind, Name: served.Resource, Namespaced: served.Namespaced,
		ReplicasPaths: slices.Compact(slices.Sorted(maps.Values(paths))), StopSwitch: r.config.Kinds.StopSwitchInMetadata(ctx, kind),
	}
	if len(served.Versions) > 1 {
		resource.Version = served.Version
	}
	return &resolvedKind{resource: resource}
}

// lastKnown is the resource in the Hook's status, if any. Its webhooks must not go because discovery fails for a moment.
func (r *resolver) lastKnown(ctx context.Context, hook *match.Hook) *v1alpha1.TargetResource {
	if hook.IsLocal() { // whose status a tenant may be able to write, and would then write our webhooks
		return r.ofLastPass[hook.Kind]
	}
	var stored v1alpha1.Hook
	_ = r.config.Client.Get(ctx, hook.ID(), &stored) // a Hook that is gone has none
	for _, last := range append(stored.Status.Resources, ptr.Deref(stored.Status.Resource, v1alpha1.TargetResource{})) {
		if last.Group == hook.Kind.Group && last.Kind == hook.Kind.Kind {
			return &last
		}
	}
	return nil
}

// missingRights checks for verbs, and advises a rule that also has those which only help.
func missingRights(ctx context.Context, rights *kube.Rights, r *v1alpha1.TargetResource, namespace, advised string, verbs ...string) (*condition.Problem, error) {
	missing, err := rights.Missing(ctx, schema.GroupResource{Group: r.Group, Resource: r.Name}, namespace, verbs...)
	if err != nil || len(missing) == 0 {
		return nil, err
	}
	return condition.Problemf("MissingRights", `the operator may not %s %s; add the rule {apiGroups: [%q], resources: [%q], verbs: %s} %s`,
		strings.Join(missing, " or "), r.Name, r.Group, r.Name, advised, condition.WhereRightsGo), nil
}
