package hook

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
)

// resolver finds out what the webhooks of Hooks depend on. It asks about each kind once, so it lasts for one pass.
type resolver struct {
	config Config
	rights *kube.Rights
	kinds  map[schema.GroupKind]*resolvedKind
}

type resolvedKind struct {
	resource *v1alpha1.TargetResource
	problem  *condition.Problem
	// undiscovered is set if discovery does not show the kind just now.
	undiscovered bool
	// watchRights, once asked, is what the operator lacks to watch the kind.
	watchRights func() (*condition.Problem, error)
}

func newResolver(config Config, rights *kube.Rights) resolver {
	return resolver{config, rights, map[schema.GroupKind]*resolvedKind{}}
}

// resolve fails only if it cannot tell.
func (r resolver) resolve(ctx context.Context, hook *match.Hook) (entry, error) {
	e := entry{hook: hook, problem: cmp.Or(hook.Unusable, r.exemption(hook))}
	if e.problem != nil {
		return e, nil
	}
	if r.kinds[hook.Kind] == nil {
		r.kinds[hook.Kind] = r.resolveKind(ctx, hook.Kind)
	}
	kind := r.kinds[hook.Kind]
	resource := kind.resource
	if kind.undiscovered {
		resource = r.lastKnown(ctx, hook)
	}
	e.problem = kind.problem
	if resource == nil {
		return e, nil
	}
	if !resource.Namespaced && (hook.Target.Namespace != "" || !hook.Target.NamespaceLabels.Empty()) {
		e.problem = condition.Problemf("InvalidTarget", "%s is cluster-scoped, so nothing is held; remove target.namespace and target.namespaceSelector", hook.Kind)
		return e, nil
	}
	if hook.Pauses {
		switch sw, cannot, err := r.config.Kinds.PauseSwitch(ctx, hook); {
		case err != nil:
			e.problem = condition.Unresolved(err, "Hook", "the target")
		case cannot != nil:
			e.problem = cannot
			return e, nil
		case !change.Freezes(sw, v1alpha1.BeforeScaleUp):
			resource = resource.DeepCopy()
			resource.ReplicasPaths = nil // so that /scale does not depend on the operator for nothing
		}
	}
	e.resource = resource
	if !hook.NeedsWatch() {
		return e, nil
	}

	if kind.watchRights == nil {
		kind.watchRights = sync.OnceValues(func() (*condition.Problem, error) {
			return missingRights(ctx, r.rights, resource, "", `["get", "list", "watch", "patch", "delete"]`, "get", "list", "watch", "patch")
		})
	}
	lacking, err := kind.watchRights()
	e.watched, e.problem = lacking == nil, cmp.Or(e.problem, lacking)
	if lacking != nil && hook.FailurePolicy == v1alpha1.FailurePolicyFail {
		// Losing a right must not let objects through. What is paused meanwhile waits for the watch, which stays on record.
		e.watched, err = r.config.Watchers.OnRecord(ctx, hook.Kind)
	}
	return e, err
}

func (r resolver) exemption(hook *match.Hook) *condition.Problem {
	namespace := hook.Target.Namespace
	if hook.Kind == kube.NamespaceKind {
		namespace = hook.Target.Name
	}
	if slices.Contains(r.config.ExemptNamespaces, namespace) {
		return condition.Problemf("NeverHeld", "nothing is held in namespace %s; choose another target, or change the operator's --exempt-namespaces", namespace)
	}
	return nil
}

func (r resolver) resolveKind(ctx context.Context, kind schema.GroupKind) *resolvedKind {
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
func (r resolver) lastKnown(ctx context.Context, hook *match.Hook) *v1alpha1.TargetResource {
	var stored v1alpha1.Hook
	_ = r.config.Client.Get(ctx, client.ObjectKey{Name: hook.Name}, &stored) // a Hook that is gone has none
	if last := stored.Status.Resource; last != nil && last.Group == hook.Kind.Group && last.Kind == hook.Kind.Kind {
		return last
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
