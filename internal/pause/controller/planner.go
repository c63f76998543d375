package controller

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/target"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// Rights and aggregated APIs change with no event that we watch.
	recheckReady    = time.Minute
	recheckNotReady = 5 * time.Second
)

// plan is what one pass of the planner has found out and set up. It is never changed.
type plan struct {
	// generations are those of the Pauses that it serves.
	generations map[types.UID]int64
	profiles    *profile.Set
	kinds       servedKinds
	// undiscovered are the API groups that did not answer.
	undiscovered map[string]error
	// watched says of each watched kind whether its objects are cached whole.
	watched map[schema.GroupKind]bool
	// webhook is why nothing keeps the switches on between passes.
	webhook *condition.Problem
}

// servedKinds are the kinds that a Pause may look into.
type servedKinds map[schema.GroupKind]kube.Resource

// Categories implements profile.Kinds.
func (s servedKinds) Categories(_ context.Context, kind schema.GroupKind) ([]string, error) {
	return s[kind].Categories, nil
}

func neverWatched(kind schema.GroupKind) bool {
	return kind == kube.SecretKind || slices.Contains(webhook.ExemptGroups, kind.Group)
}

// planner serves all Pauses at once, since they share the watches and the webhook.
type planner struct {
	config Config
	// client reads from the cache.
	client   client.Client
	watches  *watches
	enqueuer *enqueuer

	current atomic.Pointer[plan]
}

func (p *planner) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var list v1alpha1.PauseList
	if err := p.client.List(ctx, &list); err != nil {
		return reconcile.Result{}, err
	}
	installation, err := install.ReadInstallation(ctx, p.client)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	defer p.enqueuer.enqueueAll()
	pauses := slices.DeleteFunc(list.Items, func(pause v1alpha1.Pause) bool {
		return installation.Disarmed != "" || expired(&pause, p.config.Clock.Now()) && len(pause.Status.HeldKinds) == 0
	})
	if len(pauses) == 0 {
		p.current.Store(nil)
		if err := p.watches.watch(nil); err != nil {
			return reconcile.Result{}, err
		}
		wanted, err := p.hooksTakeClaims(ctx)
		if err != nil {
			return reconcile.Result{}, err
		}
		if err := p.publish(ctx, wanted && installation.Disarmed == ""); err != nil {
			return reconcile.Result{}, err
		}
		return reconcile.Result{RequeueAfter: recheckReady}, nil // the webhook's path changes with time
	}

	recheck := recheckReady
	if slices.ContainsFunc(pauses, func(pause v1alpha1.Pause) bool {
		return !meta.IsStatusConditionTrue(pause.Status.Conditions, v1alpha1.ConditionReady)
	}) {
		recheck = recheckNotReady
	}
	next, err := p.newPlan(ctx, pauses)
	if err != nil {
		return reconcile.Result{}, err
	}
	if err := p.publish(ctx, true); err != nil {
		next.webhook, recheck = p.config.Publisher.Problem(fmt.Errorf("other writers can turn the switches off: %w", err)), min(recheck, recheckNotReady)
	}
	// Published first, so that the watches' first events find a plan.
	p.current.Store(next)
	if err := p.watches.watch(next.watched); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

// hooksTakeClaims reports whether a Hook needs the webhook: its claims are enforced like those of a Pause.
func (p *planner) hooksTakeClaims(ctx context.Context) (bool, error) {
	if !p.config.WithHooks {
		return false, nil
	}
	var hooks v1alpha1.HookList
	var local v1alpha1.LocalHookList
	err := errors.Join(p.client.List(ctx, &hooks, client.UnsafeDisableDeepCopy), p.client.List(ctx, &local, client.UnsafeDisableDeepCopy))
	pauses := func(spec v1alpha1.HookSpec) bool {
		return spec.Hold == v1alpha1.HoldReconcile && spec.Mode != v1alpha1.ModeAudit
	}
	return slices.ContainsFunc(hooks.Items, func(hook v1alpha1.Hook) bool { return pauses(hook.Spec) }) ||
		slices.ContainsFunc(local.Items, func(hook v1alpha1.LocalHook) bool { return pauses(hook.Spec) }), err
}

func (p *planner) newPlan(ctx context.Context, pauses []v1alpha1.Pause) (*plan, error) {
	profiles, _ := p.config.Profiles.Set(ctx)
	p.config.Objects.Forget()
	resources, undiscovered, err := p.config.Objects.All(ctx)
	if err != nil {
		return nil, err
	}
	resources = slices.DeleteFunc(graph.Ownable(resources), func(r kube.Resource) bool { return neverWatched(r.GroupKind()) })
	// The engine would retry a forbidden kind every few seconds, so leave those out.
	permitted, err := kube.Watchable(ctx, p.client, resources)
	if err != nil {
		return nil, err
	}
	next := &plan{generations: map[types.UID]int64{}, profiles: profiles, kinds: servedKinds{}, undiscovered: undiscovered}
	for _, r := range resources {
		next.kinds[r.GroupKind()] = r
	}
	for _, pause := range pauses {
		next.generations[pause.UID] = pause.Generation
	}
	next.watched = next.watchesFor(ctx, pauses, permitted)
	return next, nil
}

// watchesFor adds to the permitted kinds those that a Pause cannot do without, so that the engine says what they lack.
func (p *plan) watchesFor(ctx context.Context, pauses []v1alpha1.Pause, permitted []schema.GroupKind) map[schema.GroupKind]bool {
	needsWhole := func(kind schema.GroupKind) bool {
		return p.profiles.NeedsWhole(ctx, p.kinds, kind.WithVersion(p.kinds[kind].Version))
	}
	kinds := append(permitted, kube.NamespaceKind)
	for i := range pauses {
		kinds = append(kinds, heldKinds(&pauses[i])...)
	}
	watched := map[schema.GroupKind]bool{}
	for _, kind := range kinds {
		watched[kind] = kind != kube.ConfigMapKind && needsWhole(kind) // ConfigMaps are too bulky, unless they are asked for
	}
	for _, pause := range pauses {
		if kind := target.KindOf(pause.Spec.Target); !neverWatched(kind) {
			watched[kind] = watched[kind] || pause.Spec.Target.When != "" || needsWhole(kind)
		}
	}
	return watched
}

// publish puts the webhook in place and proves it, or takes it away.
func (p *planner) publish(ctx context.Context, wanted bool) error {
	if !wanted {
		return p.config.Publisher.Withdraw(ctx, webhook.PauseMutating)
	}
	err := p.config.Publisher.Publish(ctx, webhook.PauseMutating, []webhook.Webhook{enforcement(p.config.ExemptNamespaces, p.config.Server.Endpoint())})
	if _, disarmed := errors.AsType[webhook.DisarmedError](err); disarmed { // the cache is about to say so too
		return nil
	}
	return err
}
