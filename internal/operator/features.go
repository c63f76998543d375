package operator

import (
	"context"
	"errors"
	"slices"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	machines "interlock.dev/interlock/internal/machines/controller"
	pauses "interlock.dev/interlock/internal/pause/controller"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/reconciler"
	"interlock.dev/interlock/internal/report"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

// dependencies are what the features share.
type dependencies struct {
	options   Options
	mgr       manager.Manager
	server    *webhook.Server
	publisher *webhook.Publisher
	engine    *engine.Engine
	objects   *kube.Client
	profiles  *profile.Cached
	username  string
}

func (d dependencies) exempt() []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{d.options.Namespace}, d.options.ExemptNamespaces...))))
}

// feature is a part of the operator that can be switched off.
type feature struct {
	name     string
	reads    []client.ObjectList
	webhooks []webhook.Share
	setup    func(context.Context, dependencies) error
}

var features = []feature{{
	name: "hooks", reads: []client.ObjectList{&v1alpha1.HookList{}, &v1alpha1.HookRunList{}, &v1alpha1.LocalHookList{}, &v1alpha1.LocalRunList{}, &v1alpha1.WaiverList{}},
	webhooks: []webhook.Share{webhook.HooksValidating, webhook.HooksMutating},
	setup: func(ctx context.Context, d dependencies) error {
		return hooks.Setup(ctx, d.mgr, hooks.Config{
			Server: d.server, Publisher: d.publisher, Engine: d.engine, Objects: d.objects, Profiles: d.profiles, Clock: d.options.Clock,
			Username: d.username, Namespace: d.options.Namespace, ExemptNamespaces: d.exempt(), PipelineUsers: d.options.PipelineUsers,
			LocalHookHosts: d.options.LocalHookHosts, HistoryURL: d.options.HistoryURL, RunURL: d.options.RunURL,
			Retention: hookrun.Retention{KeepFor: time.Duration(d.options.HistoryDays) * 24 * time.Hour, PerNamespace: d.options.HistoryPerNamespace, History: d.options.HistoryURL != ""},
		})
	},
}, {
	name: "pause", reads: []client.ObjectList{&v1alpha1.PauseList{}}, webhooks: []webhook.Share{webhook.PauseMutating},
	setup: func(_ context.Context, d dependencies) error {
		return pauses.Setup(d.mgr, pauses.Config{
			Server: d.server, Publisher: d.publisher, Engine: d.engine, Objects: d.objects, Profiles: d.profiles, Clock: d.options.Clock,
			ExemptNamespaces: d.exempt(), WithHooks: slices.Contains(d.options.Features, "hooks"),
		})
	},
}, {
	name: "report", webhooks: []webhook.Share{webhook.ReportMutating},
	setup: func(_ context.Context, d dependencies) error {
		return report.Setup(d.mgr, report.Config{
			Server: d.server, Publisher: d.publisher, Engine: d.engine, Objects: d.objects, Profiles: d.profiles, Clock: d.options.Clock, ExemptNamespaces: d.exempt(),
		})
	},
}, {
	name: "reconcilers", reads: []client.ObjectList{&v1alpha1.ReconcilerList{}},
	setup: func(ctx context.Context, d dependencies) error {
		return reconciler.Setup(ctx, d.mgr, reconciler.Config{Engine: d.engine, Objects: d.objects, Profiles: d.profiles, Clock: d.options.Clock, Namespace: d.options.Namespace})
	},
}, {
	name: "machines", reads: []client.ObjectList{&v1alpha1.InterlockMachineList{}, &v1alpha1.MachineDriverList{}},
	setup: func(ctx context.Context, d dependencies) error {
		return machines.Setup(ctx, d.mgr, machines.Config{Objects: d.objects, Clock: d.options.Clock, Namespace: d.options.Namespace})
	},
}}

func featureNames() (names []string) {
	for _, f := range features {
		names = append(names, f.name)
	}
	return names
}

func setupFeatures(ctx context.Context, d dependencies) error {
	var errs []error
	// Every replica reads these from its cache, whichever features are on.
	for _, kind := range []client.Object{
		install.CRDMetadata(), &v1alpha1.Profile{}, &admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{},
	} {
		_, err := d.mgr.GetCache().GetInformer(ctx, kind)
		errs = append(errs, err)
	}
	if crds, err := d.mgr.GetCache().GetInformer(ctx, install.CRDMetadata()); err == nil {
		forget := func(any) { d.objects.Forget() }
		_, err := crds.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: forget, UpdateFunc: func(_, crd any) { forget(crd) }, DeleteFunc: forget})
		errs = append(errs, err)
	}
	for _, f := range features {
		if slices.Contains(d.options.Features, f.name) {
			errs = append(errs, f.setup(ctx, d))
		} else if len(f.webhooks) > 0 {
			errs = append(errs, d.mgr.Add(f.withdrawal(d.publisher)))
		}
	}
	return errors.Join(errs...)
}

// withdrawal has the leader remove the webhooks of a feature that is off. Nothing would answer them.
func (f feature) withdrawal(publisher *webhook.Publisher) manager.RunnableFunc {
	return func(ctx context.Context) error {
		_ = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) { // it fails only at shutdown
			var err error
			for _, share := range f.webhooks {
				err = errors.Join(err, publisher.Withdraw(ctx, share))
			}
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot remove the webhooks of a job that is off", "job", f.name)
			}
			return err == nil, nil
		})
		return nil
	}
}
