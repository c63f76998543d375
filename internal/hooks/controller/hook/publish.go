package hook

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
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
	// changed gets the name of each Hook for which a pass has news.
	changed chan<- event.TypedGenericEvent[string]

	undiscoveredSince map[string]time.Time
}

// published is the result of one pass. It is never changed.
type published struct {
	entries map[string]entry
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
	// resource is nil if the Hook has no webhooks.
	resource *v1alpha1.TargetResource
	// watched is set if the Hook needs the object controller, and that may serve it.
	watched bool
	widened bool
	// problem may stand beside webhooks: a Hook that half works still holds.
	problem *condition.Problem
	// pending is what is not ready for the Hook yet: the watch of its kind, or Cluster API.
	pending *condition.Problem
}

func (e entry) equal(other entry) bool {
	return e.hook == other.hook && e.widened == other.widened && ptr.Equal(e.problem, other.problem) && ptr.Equal(e.pending, other.pending) &&
		(e.resource == other.resource || reflect.DeepEqual(e.resource, other.resource))
}

func (p *publisher) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	c := p.config
	// With only some of the Hooks, we would drop the webhooks of the others.
	if err := c.Hooks.Await(ctx, 0); err != nil {
		return reconcile.Result{}, err
	}
	installation, err := install.ReadInstallation(ctx, c.Live)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	next := &published{entries: map[string]entry{}, rights: kube.NewRights(c.Client)}
	resolver := newResolver(c, next.rights)
	var entries []entry
	for _, hook := range c.Hooks.Index.All() {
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
		errPublish = cmp.Or[error](c.Publisher.Withdraw(ctx, webhook.HooksValidating), c.Publisher.Withdraw(ctx, webhook.HooksMutating), webhook.DisarmedError{Note: installation.Disarmed})
	}
	_, disarmed := errors.AsType[webhook.DisarmedError](errPublish)
	recheck = min(recheck, recheckReady, p.register(ctx, entries, disarmed))

	for _, e := range entries {
		if e.watched && e.pending == nil {
			e.pending = c.Watchers.Problem(e.hook.Kind)
		}
		if e.problem != nil || e.pending != nil {
			recheck = min(recheck, recheckNotReady)
		}
		next.entries[e.hook.Name] = e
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
		if !disarmed && e.resource != nil && e.hook.NeedsWatch() {
			needs = append(needs, object.Need{Hook: e.hook, Permitted: e.watched})
		}
	}
	return p.config.Watchers.Sync(ctx, needs, disarmed)
}

// publish notes on entries which Hooks were widened.
func (p *publisher) publish(ctx context.Context, entries []entry) error {
	c := p.config
	var targets []routes.Target
	for _, e := range entries {
		if e.resource != nil {
			targets = append(targets, routes.Target{Hook: e.hook, Resource: *e.resource, Watched: e.watched})
		}
	}
	webhooks := routes.Build(targets, routes.Options{ExemptNamespaces: c.ExemptNamespaces, Users: c.Users, Endpoint: c.Server.Endpoint()})
	for i := range entries {
		entries[i].widened = webhooks.Widened.Has(entries[i].hook.Name)
	}

	errs := []error{
		c.Publisher.PublishPolicy(ctx, routes.Policy(c.Users.Operator), routes.PolicyDenial),
		c.Publisher.Publish(ctx, webhook.HooksValidating, webhooks.Validating),
	}
	if len(webhooks.Mutating) > 0 {
		errs = append(errs, c.Publisher.Publish(ctx, webhook.HooksMutating, webhooks.Mutating))
	} else {
		errs = append(errs, c.Publisher.Withdraw(ctx, webhook.HooksMutating))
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
		if !disarmed && e.resource != nil && e.hook.OnAny(change.IsClusterEvent) {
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
		if problems[name] == nil {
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
	for name, e := range next.entries {
		if e.equal(last.entries[name]) && ptr.Equal(next.problem, last.problem) {
			continue
		}
		select {
		case p.changed <- event.TypedGenericEvent[string]{Object: name}:
		case <-ctx.Done():
			return
		}
	}
}
