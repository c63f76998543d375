package hooks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/text"
)

const (
	// Rights, Secrets and aggregated APIs change with no event that we watch.
	recheckReady    = time.Minute
	recheckNotReady = 5 * time.Second

	// configurationBudget keeps all webhooks within etcd's 1.5 MiB for one object.
	configurationBudget = 1 << 20
)

// armer makes the API server enforce the Hooks. They share one configuration, so it reconciles them all at once.
type armer struct {
	*cluster
	keepers *keepers
}

// plan is what the armer makes of one Hook.
type plan struct {
	hook     *v1alpha1.Hook
	resource *v1alpha1.TargetResource
	// kept is set if the Hook needs a keeper, and the operator has the rights for one.
	kept bool
	webhooks
	// problem may stand beside webhooks: a Hook that half works still holds.
	problem *condition.Problem
}

func (a armer) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	plans, err := a.planAll(ctx)
	if err != nil {
		return reconcile.Result{}, err
	}
	// Read live, and last: a stale "armed" would undo a disarm.
	installation, err := admission.ReadInstallation(ctx, a.live)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}

	// Keepers come first, so that nothing is paused without one on record to let it go.
	recheck, err := a.keepers.sync(ctx, plans, installation.Disarmed != "")
	if err != nil {
		return reconcile.Result{}, err
	}

	var shared *condition.Problem
	if installation.Disarmed != "" {
		shared, err = condition.Disarmed(installation.Disarmed), admission.RemoveWebhooks(ctx, a.client)
	} else if err = a.arm(ctx, installation, plans); err != nil {
		shared = condition.NotInEffect(err, a.WebhookURL)
	}

	errs := []error{err}
	recheck = min(recheck, a.register(ctx, plans, installation.Disarmed != ""))
	for _, p := range plans {
		if p.problem == nil && p.kept {
			p.problem = a.keepers.problem(kindOf(p.hook))
		}
		if p.problem != nil {
			recheck = min(recheck, recheckNotReady)
		}
		if err := a.report(ctx, p, cmp.Or(shared, p.problem)); apierrors.IsConflict(err) {
			recheck = min(recheck, time.Second) // the cache was behind
		} else {
			errs = append(errs, client.IgnoreNotFound(err))
		}
	}
	if err := errors.Join(errs...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func (a armer) planAll(ctx context.Context) ([]plan, error) {
	var list v1alpha1.HookList
	if err := a.client.List(ctx, &list); err != nil {
		return nil, err
	}
	// Oldest first, so that a new Hook never pushes out one that is in effect.
	slices.SortFunc(list.Items, func(x, y v1alpha1.Hook) int {
		return cmp.Or(x.CreationTimestamp.Compare(y.CreationTimestamp.Time), strings.Compare(x.Name, y.Name))
	})
	checks, endpoint, room := newChecks(a.cluster), a.Endpoint(), configurationBudget
	plans := make([]plan, len(list.Items))
	for i := range list.Items {
		p := &plans[i]
		p.hook = &list.Items[i]
		if err := checks.run(ctx, p); err != nil {
			return nil, err
		} else if p.resource == nil {
			continue
		}
		p.webhooks = webhooksFor(guardOf(p.hook), *p.resource, p.kept, a.Config, endpoint)
		if room -= p.storedSize(endpoint); room < 0 {
			*p = plan{hook: p.hook}
			p.problem = condition.Problemf("TooManyHooks", "the webhooks of older Hooks fill the %d KiB of the webhook configuration, so this one holds nothing; merge or delete some Hooks", configurationBudget>>10)
		}
	}
	return plans, nil
}

// storedSize allows for field ownership, and for the two CAs of a rotation even while there is one.
func (ws webhooks) storedSize(endpoint admission.Endpoint) int {
	const ownershipAndCAs = 400 + 2*1150
	size := (len(ws.validating) + len(ws.mutating)) * (ownershipAndCAs - len(endpoint.CABundle))
	for _, w := range ws.validating {
		size += w.Size()
	}
	for _, w := range ws.mutating {
		size += w.Size()
	}
	return size
}

func (a armer) arm(ctx context.Context, installation admission.Installation, plans []plan) error {
	var all webhooks
	for _, p := range plans {
		all.validating, all.mutating = append(all.validating, p.validating...), append(all.mutating, p.mutating...)
	}
	return errors.Join(a.armValidating(ctx, installation, all.validating), a.armMutating(ctx, installation, all.mutating))
}

// armMutating writes under a name of its own, since other jobs share that configuration.
func (a armer) armMutating(ctx context.Context, installation admission.Installation, webhooks []admissionv1.MutatingWebhook) error {
	const manager = admission.HooksManager
	if len(webhooks) == 0 {
		return installation.Apply(ctx, a.client, manager, &admissionv1.MutatingWebhookConfiguration{})
	}
	probe, err := admission.NewProbe("hooks-mutating", webhooks)
	if err != nil {
		return err
	}
	configuration := &admissionv1.MutatingWebhookConfiguration{Webhooks: append(webhooks, admission.Mutating(probe.Webhook(a.Endpoint())))}
	if err := installation.Apply(ctx, a.client, manager, configuration); err != nil {
		return err
	}
	return probe.Await(ctx, a.client)
}

func (a armer) armValidating(ctx context.Context, installation admission.Installation, webhooks []admissionv1.ValidatingWebhook) error {
	probe, err := admission.NewProbe("hooks", webhooks)
	if err != nil {
		return err
	}
	configuration := &admissionv1.ValidatingWebhookConfiguration{Webhooks: append(webhooks, probe.Webhook(a.Endpoint()))}
	for _, object := range []client.Object{runPolicy(a.Username), runPolicyBinding(), configuration} {
		if err := installation.Apply(ctx, a.client, admission.FieldManager, object); err != nil {
			return err
		}
	}
	if err := probe.Await(ctx, a.client); err != nil {
		return err
	}
	return admission.AwaitPolicy(ctx, a.client, onlyTheOperator)
}

func (a armer) report(ctx context.Context, p plan, why *condition.Problem) error {
	hook, part := p.hook, partOf(p.hook)
	events := make([]string, len(hook.Spec.Events))
	for i, event := range hook.Spec.Events {
		events[i] = string(event)
	}
	status := v1alpha1.HookStatus{
		ObservedGeneration: hook.Generation,
		Conditions:         slices.Clone(hook.Status.Conditions),
		Resource:           p.resource,
		Events:             strings.Join(events, ","),
		Subscriber:         part.Subscriber,
		Timeout:            text.Duration(part.Timeout.Duration),
		FailurePolicy:      part.FailurePolicy,
	}
	meta.SetStatusCondition(&status.Conditions, readyCondition(hook, why))
	if equality.Semantic.DeepEqual(status, hook.Status) {
		return nil
	}
	hook.Status = status
	if err := a.client.Status().Update(ctx, hook); err != nil {
		return fmt.Errorf("updating the status of Hook %s: %w", hook.Name, err)
	}
	return nil
}
