package hook

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/waiver"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

// Cluster API's discovery is looked for this often, for this long after it was first missed.
const recheckDiscovery, discoveredWithin = 500 * time.Millisecond, 30 * time.Second

// publisher makes the API server enforce the Hooks. Changes that come during one pass share the next.
type publisher struct {
	config Config
	latest atomic.Pointer[published]
	// changed gets each Hook for which a pass has news.
	changed chan<- event.TypedGenericEvent[types.NamespacedName]

	undiscoveredSince map[string]time.Time
}

// published is the result of one pass. It is never changed.
type published struct {
	entries map[types.NamespacedName]entry
	// problem is why no Hook is known to be in effect.
	problem *condition.Problem
	// probeFailsSince is set if problem is only that the webhooks were not seen to work.
	probeFailsSince time.Time
	// rights last as long as the pass, so that a right which is taken away is missed by the next.
	rights *kube.Rights
}

// entry is what a pass has made of one Hook.
type entry struct {
	hook *match.Hook
	// named has those of the kinds that the Hook names which get webhooks, and byWildcard all the others.
	named, byWildcard []routes.Target
	widened           bool
	// problem may stand beside webhooks: a Hook that half works still holds.
	problem *condition.Problem
	// pending is what is not ready for the Hook yet: the watch of its kind, or Cluster API.
	pending *condition.Problem
}

func (e entry) equal(other entry) bool {
	return e.hook == other.hook && e.widened == other.widened && ptr.Equal(e.problem, other.problem) && ptr.Equal(e.pending, other.pending) &&
		slices.EqualFunc(e.named, other.named, func(a, b routes.Target) bool { return reflect.DeepEqual(&a.Resource, &b.Resource) })
}

func (p *publisher) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	c := p.config
	// With only some of the Hooks, we would drop the webhooks of the others.
	hooks, err := c.Hooks.All(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	installation, err := install.ReadInstallation(ctx, c.Live)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	next := &published{entries: map[types.NamespacedName]entry{}, rights: kube.NewRights(c.Client)}
	resolver := newResolver(ctx, c, next.rights, cmp.Or(p.latest.Load(), &published{}))
	var entries []entry
	for _, hook := range hooks {
		e, err := resolver.resolve(ctx, hook)
		if err != nil {
			return reconcile.Result{}, err
		}
		entries = append(entries, e)
	}

	// The watches come first, so that nothing is paused without a controller on record to let it go.
	recheck, err := p.syncWatches(ctx, entries, installation.Disarmed != "")
	if err != nil {
		return reconcile.Result{}, err
	}
	var errPublish error
	if installation.Disarmed == "" {
		errPublish = p.publish(ctx, entries)
	} else {
		c.PolicyProved() // a disarm leaves it in place, and the LocalRuns must show that their runs have ended
		errPublish = cmp.Or[error](c.Publisher.Withdraw(ctx, webhook.HooksValidating), c.Publisher.Withdraw(ctx, webhook.HooksMutating), webhook.DisarmedError{Note: installation.Disarmed})
	}
	_, disarmed := errors.AsType[webhook.DisarmedError](errPublish)
	recheck = min(recheck, recheckReady, p.register(ctx, entries, disarmed))

	for _, e := range entries {
		for _, target := range e.named {
			if target.Watched && e.pending == nil {
				e.pending = c.Watchers.Problem(target.Hook.Kind)
			}
		}
		// A tenant's mistake must not keep us busy. A new CRD starts a pass by itself.
		if (e.problem != nil || e.pending != nil) && !e.hook.IsLocal() {
			recheck = min(recheck, recheckNotReady)
		}
		next.entries[e.hook.ID()] = e
	}
	p.finish(ctx, next, errPublish)
	if errPublish != nil && !disarmed {
		return reconcile.Result{}, errPublish
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (p *publisher) syncWatches(ctx context.Context, entries []entry, disarmed bool) (recheck time.Duration, _ error) {
	var needs []object.Need
	for _, e := range entries {
		for _, target := range e.named {
			if !disarmed && e.hook.NeedsWatch() {
				needs = append(needs, object.Need{Hook: target.Hook, Permitted: target.Watched})
			}
		}
	}
	return p.config.Watchers.Sync(ctx, needs, disarmed)
}

// publish notes on entries which Hooks were widened.
func (p *publisher) publish(ctx context.Context, entries []entry) error {
	c := p.config
	var targets []routes.Target
	for _, e := range entries {
		targets = append(append(targets, e.named...), e.byWildcard...)
	}
	webhooks := routes.Build(targets, routes.Options{ExemptNamespaces: c.ExemptNamespaces, Users: c.Users, Endpoint: c.Server.Endpoint(), Appliers: markedByAppliers(ctx, c)})
	for i := range entries {
		entries[i].widened = webhooks.Widened.Has(entries[i].hook.ID())
	}

	errs := []error{
		c.Publisher.PublishPolicy(ctx, routes.Policy(c.Users.Operator), routes.PolicyDenial),
		c.Publisher.Publish(ctx, webhook.HooksValidating, webhooks.Validating),
		c.Publisher.Publish(ctx, webhook.HooksMutating, append(webhooks.Mutating, author.Webhook(c.Server.Endpoint()), waiver.Webhook(c.Server.Endpoint()))),
	}
	if errs[0] == nil {
		c.PolicyProved()
	}
	// A write that failed matters more than a probe that did.
	return cmp.Or(slices.Concat(slices.DeleteFunc(slices.Clone(errs), isProbeError), errs)...)
}

func isProbeError(err error) bool {
	_, is := errors.AsType[webhook.ProbeError](err)
	return is
}

// register notes on entries which Hooks Cluster API has not taken up, and returns when to look again.
func (p *publisher) register(ctx context.Context, entries []entry, disarmed bool) time.Duration {
	var hooks []*match.Hook
	for _, e := range entries {
		if !disarmed && len(e.named) > 0 && e.hook.OnAny(change.IsClusterEvent) {
			hooks = append(hooks, e.hook)
		}
	}
	recheck := recheckReady
	problems, err := p.config.Registrar.Sync(ctx, hooks)
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot delete the ExtensionConfigs that no Hook needs")
		recheck = recheckNotReady
	}
	since := map[string]time.Time{}
	for i := range entries {
		name := entries[i].hook.Name
		if problems[name] == nil || entries[i].hook.IsLocal() {
			continue
		}
		entries[i].pending, since[name] = problems[name], cmp.Or(p.undiscoveredSince[name], p.config.Clock.Now())
		if p.config.Clock.Since(since[name]) < discoveredWithin {
			recheck = recheckDiscovery
		}
	}
	p.undiscoveredSince = since
	return recheck
}

// finish makes next the latest result, and has the status written of each Hook for which it differs from the last.
func (p *publisher) finish(ctx context.Context, next *published, errPublish error) {
	last := cmp.Or(p.latest.Load(), &published{})
	next.problem = p.config.Publisher.Problem(errPublish)
	if isProbeError(errPublish) {
		next.probeFailsSince = cmp.Or(last.probeFailsSince, p.config.Clock.Now())
	}
	p.latest.Store(next)
	for id, e := range next.entries {
		if e.equal(last.entries[id]) && ptr.Equal(next.problem, last.problem) {
			continue
		}
		select {
		case p.changed <- event.TypedGenericEvent[types.NamespacedName]{Object: id}:
		case <-ctx.Done():
			return
		}
	}
}
