package report

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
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
	Config
	// client reads Profiles from the cache.
	client           client.Client
	live             client.Reader
	cluster          *cluster
	judging, writing *budget

	crdChanged atomic.Pointer[time.Time]
	// reporters are those of the last pass.
	reporters map[schema.GroupKind]engine.Status
}

func (p *planner) Reconcile(ctx context.Context, _ reconcile.Request) (reconcile.Result, error) {
	recheck := recheckReady
	if changed := p.crdChanged.Load(); changed != nil && time.Since(*changed) < discoveryLag {
		recheck = discoveryLag
	}
	var profiles v1alpha1.ProfileList
	if err := p.client.List(ctx, &profiles); err != nil {
		return reconcile.Result{}, err
	}
	p.cluster.Forget()
	var resources []kube.Resource
	if len(profiles.Items) > 0 {
		var err error
		if resources, _, err = p.cluster.All(ctx); err != nil {
			return reconcile.Result{}, err
		}
	}
	l, err := readLedger(ctx, p.live)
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

	covered, set := coverage(profiles.Items, resources)
	if err := p.runReporters(covered, set, l); err != nil {
		return reconcile.Result{}, err
	}
	f := facts{covered: covered, reporters: p.reporters, resolve: func(kind schema.GroupKind) (kube.Resource, error) { return p.cluster.Resolve(ctx, kind) }}
	if installation.Disarmed == "" {
		err = p.publish(ctx, covered, l)
	} else {
		err = cmp.Or[error](p.Publisher.Withdraw(ctx, webhook.ReportMutating), webhook.DisarmedError{Note: installation.Disarmed})
	}
	f.webhooks = p.Publisher.Problem(err)
	if _, disarmed := errors.AsType[webhook.DisarmedError](err); disarmed {
		err = nil
	}

	errs := []error{err}
	for i := range profiles.Items {
		after, err := p.updateStatus(ctx, &profiles.Items[i], f)
		recheck, errs = min(recheck, after), append(errs, err)
	}
	more, err := p.withdrawUncovered(ctx, l)
	if more {
		recheck = time.Millisecond
	}
	if err := errors.Join(append(errs, err)...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: recheck}, nil
}

func reporterName(kind schema.GroupKind) string { return reporterPrefix + kind.String() }

// runReporters runs one for each covered kind and no other, and adds to the ledger the kinds whose reporter may write.
func (p *planner) runReporters(covered []coveredKind, set *profile.Set, l *install.KindList) error {
	judge := &readiness.Judge{Profiles: set, Kinds: p.cluster.Kinds, Scripts: script.Isolated, AnnotationScripts: script.Isolated}
	reporters := map[schema.GroupKind]engine.Status{}
	for _, k := range covered {
		kind := kindOf(k.Resource)
		r := reporter{kind: k, exempt: p.ExemptNamespaces, judge: judge, cluster: p.cluster, judging: p.judging, writing: p.writing}
		if err := p.Engine.Run(reporterName(kind), r.spec()); err != nil {
			return err
		}
		if reporters[kind] = p.Engine.Status(reporterName(kind)); reporters[kind].State == engine.Running {
			l.Kinds.Insert(kind)
		}
	}
	for kind := range p.reporters {
		if _, stays := reporters[kind]; !stays {
			if p.Engine.Status(reporterName(kind)).State == engine.Running {
				l.Kinds.Insert(kind) // it may have started since the last pass
			}
			p.Engine.Stop(reporterName(kind))
		}
	}
	p.reporters = reporters
	return nil
}

// publish marks only kinds in the ledger. On one that the operator may not write, a mark would stay for ever.
func (p *planner) publish(ctx context.Context, covered []coveredKind, l *install.KindList) error {
	if err := l.Save(ctx, p.client); err != nil {
		return err
	}
	marked := slices.DeleteFunc(slices.Clone(covered), func(k coveredKind) bool { return !l.Kinds.Has(kindOf(k.Resource)) })
	return p.Publisher.Publish(ctx, webhook.ReportMutating, webhooksFor(marked, p.ExemptNamespaces, p.Server.Endpoint()))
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

// withdrawUncovered takes back the reports that nothing keeps true any more, once nothing writes them.
func (p *planner) withdrawUncovered(ctx context.Context, l *install.KindList) (more bool, err error) {
	for _, kind := range l.Sorted() {
		if p.Engine.Status(reporterName(kind)).State != engine.Stopped {
			continue
		}
		switch _, err := p.cluster.withdraw(ctx, kind, withdrawAtOnce); {
		case err == nil:
			l.Kinds.Delete(kind)
		case errors.Is(err, errMore):
			more = true
		default:
			// Not returned: a right that is gone for good would have every Profile reconciled every few seconds.
			log.FromContext(ctx).Error(err, "Stale reports are left; give the operator back its rights to the kind until they are gone")
		}
	}
	return more, l.Save(ctx, p.client)
}
