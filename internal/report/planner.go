package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

const (
	// Aggregated APIs, and the way from the API server to us, change with no event that we watch.
	recheckReady    = time.Minute
	recheckNotReady = 5 * time.Second

	// withdrawAtOnce keeps a large kind from holding up changes to Profiles.
	withdrawAtOnce = 500

	reporterPrefix = "report/"
)

// planner puts the Profiles into effect. One Profile can take a kind from another, so it reconciles them all at once.
type planner struct {
	config Config
	// client reads Profiles from the cache.
	client client.Client
	live   client.Reader
	// template has what all reporters share.
	template reporter

	// reporters are those of the last pass.
	reporters map[schema.GroupKind]engine.Status
}

func (p *planner) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	var profiles v1alpha1.ProfileList
	if err := p.client.List(ctx, &profiles); err != nil {
		return reconcile.Result{}, err
	}
	var resources []kube.Resource
	if len(profiles.Items) > 0 {
		p.config.Objects.Forget()
		var err error
		if resources, _, err = p.config.Objects.All(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	reported, err := readReportedKinds(ctx, p.live)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	installation, err := install.ReadInstallation(ctx, p.live)
	if err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	if installation.Disarmed != "" {
		resources = nil
	}

	set, _ := p.config.Profiles.Set(ctx)
	covered := coverage(profiles.Items, set, resources)
	if err := p.runReporters(covered, set, reported); err != nil {
		return reconcile.Result{}, err
	}
	f := facts{covered: covered, reporters: p.reporters, resolve: func(kind schema.GroupKind) (kube.Resource, error) { return p.config.Objects.Resolve(ctx, kind) }}
	if installation.Disarmed == "" {
		err = p.publish(ctx, covered, reported)
	} else {
		err = cmp.Or[error](p.config.Publisher.Withdraw(ctx, webhook.ReportMutating), webhook.DisarmedError{Note: installation.Disarmed})
	}
	f.webhooks = p.config.Publisher.Problem(err)
	if _, disarmed := errors.AsType[webhook.DisarmedError](err); disarmed {
		err = nil
	}

	recheck, errs := recheckReady, []error{err}
	for i := range profiles.Items {
		after, err := p.updateStatus(ctx, &profiles.Items[i], f)
		recheck, errs = min(recheck, after), append(errs, err)
	}
	more, err := p.withdrawUncovered(ctx, reported)
	if more {
		recheck = time.Millisecond
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func reporterName(kind schema.GroupKind) string { return reporterPrefix + kind.String() }

// runReporters runs one for each covered kind and no other, and adds to reported the kinds whose reporter may write.
func (p *planner) runReporters(covered []coveredKind, set *profile.Set, reported *install.KindList) error {
	judge := &readiness.Judge{Profiles: set, Kinds: p.config.Objects.Kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
	reporters := map[schema.GroupKind]engine.Status{}
	for _, k := range covered {
		kind := k.GroupKind()
		r := p.template
		r.kind, r.judge = k, judge
		if err := p.config.Engine.Run(reporterName(kind), r.spec()); err != nil {
			return err
		}
		reporters[kind] = p.config.Engine.Status(reporterName(kind))
		if reporters[kind].State == engine.Running {
			reported.Kinds.Insert(kind)
		}
	}
	for kind := range p.reporters {
		if _, stays := reporters[kind]; !stays {
			if p.config.Engine.Status(reporterName(kind)).State == engine.Running {
				reported.Kinds.Insert(kind) // it may have started since the last pass
			}
			p.config.Engine.Stop(reporterName(kind))
		}
	}
	p.reporters = reporters
	return nil
}

// publish gives the webhook only the reported kinds. On a kind that the operator may not write, the pending report would stay for ever.
func (p *planner) publish(ctx context.Context, covered []coveredKind, reported *install.KindList) error {
	if err := reported.Save(ctx, p.client); err != nil {
		return err
	}
	writable := slices.DeleteFunc(slices.Clone(covered), func(k coveredKind) bool { return !reported.Kinds.Has(k.GroupKind()) })
	return p.config.Publisher.Publish(ctx, webhook.ReportMutating, webhooksFor(writable, p.config.ExemptNamespaces, p.config.Server.Endpoint()))
}

// updateStatus returns when to look at the Profile again.
func (p *planner) updateStatus(ctx context.Context, object *v1alpha1.Profile, f facts) (time.Duration, error) {
	if status := f.statusOf(object); !equality.Semantic.DeepEqual(status, object.Status) {
		object.Status = status
		if err := p.client.Status().Update(ctx, object); apierrors.IsConflict(err) {
			return time.Second, nil // the cache was behind
		} else if client.IgnoreNotFound(err) != nil {
			return recheckNotReady, fmt.Errorf("updating the status of Profile %s: %w", object.Name, err)
		}
	}
	if meta.IsStatusConditionTrue(object.Status.Conditions, v1alpha1.ConditionReady) {
		return recheckReady, nil
	}
	return recheckNotReady, nil
}

// withdrawUncovered removes the reports from the kinds whose reporter has stopped, since they would go stale.
func (p *planner) withdrawUncovered(ctx context.Context, reported *install.KindList) (more bool, err error) {
	for _, kind := range reported.Sorted() {
		if p.config.Engine.Status(reporterName(kind)).State != engine.Stopped {
			continue
		}
		switch _, err := p.template.writer.withdraw(ctx, kind, withdrawAtOnce); {
		case err == nil:
			reported.Kinds.Delete(kind)
		case errors.Is(err, errMore):
			more = true
		default:
			// Not returned: a right that is gone for good would have every Profile reconciled every few seconds.
			log.FromContext(ctx).Error(err, "Stale reports are left; give the operator back its rights to the kind until they are gone")
		}
	}
	return more, reported.Save(ctx, p.client)
}
