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

// parts are what the jobs share.
type parts struct {
	Options
	mgr       manager.Manager
	server    *webhook.Server
	publisher *webhook.Publisher
	engine    *engine.Engine
	objects   *kube.Client
	profiles  *profile.Cached
	username  string
}

func (p parts) exempt() []string {
	return slices.Compact(slices.Sorted(slices.Values(append([]string{p.Namespace}, p.ExemptNamespaces...))))
}

// job is a part of the operator that can be switched off.
type job struct {
	name     string
	reads    []client.ObjectList
	webhooks []webhook.Share
	setup    func(context.Context, parts) error
}

var jobs = []job{{
	name: "hooks", reads: []client.ObjectList{&v1alpha1.HookList{}, &v1alpha1.HookRunList{}},
	webhooks: []webhook.Share{webhook.HooksValidating, webhook.HooksMutating},
	setup: func(ctx context.Context, p parts) error {
		return hooks.Setup(ctx, p.mgr, hooks.Config{
			Server: p.server, Publisher: p.publisher, Engine: p.engine, Objects: p.objects, Profiles: p.profiles, Clock: p.Clock,
			Username: p.username, Namespace: p.Namespace, ExemptNamespaces: p.exempt(), PipelineUsers: p.PipelineUsers,
		})
	},
}, {
	name: "pause", reads: []client.ObjectList{&v1alpha1.PauseList{}}, webhooks: []webhook.Share{webhook.PauseMutating},
	setup: func(_ context.Context, p parts) error {
		return pauses.Setup(p.mgr, pauses.Config{
			Server: p.server, Publisher: p.publisher, Engine: p.engine, Objects: p.objects, Profiles: p.profiles,
			ExemptNamespaces: p.exempt(), WithHooks: slices.Contains(p.Features, "hooks"),
		})
	},
}, {
	name: "report", webhooks: []webhook.Share{webhook.ReportMutating},
	setup: func(_ context.Context, p parts) error {
		return report.Setup(p.mgr, report.Config{Server: p.server, Publisher: p.publisher, Engine: p.engine, ExemptNamespaces: p.exempt()})
	},
}, {
	name: "reconcilers", reads: []client.ObjectList{&v1alpha1.ReconcilerList{}},
	setup: func(ctx context.Context, p parts) error {
		return reconciler.Setup(ctx, p.mgr, reconciler.Config{Engine: p.engine, Objects: p.objects, Profiles: p.profiles, Clock: p.Clock, Namespace: p.Namespace})
	},
}, {
	name: "machines", reads: []client.ObjectList{&v1alpha1.InterlockMachineList{}, &v1alpha1.MachineDriverList{}},
	setup: func(ctx context.Context, p parts) error {
		return machines.Setup(ctx, p.mgr, machines.Config{Objects: p.objects, Clock: p.Clock, Namespace: p.Namespace})
	},
}}

func jobNames() (names []string) {
	for _, j := range jobs {
		names = append(names, j.name)
	}
	return names
}

func setupJobs(ctx context.Context, p parts) error {
	var errs []error
	// Every replica reads these from its cache, whichever jobs it does.
	for _, kind := range []client.Object{
		install.CRDMetadata(), &v1alpha1.Profile{}, &admissionv1.ValidatingWebhookConfiguration{}, &admissionv1.MutatingWebhookConfiguration{},
	} {
		_, err := p.mgr.GetCache().GetInformer(ctx, kind)
		errs = append(errs, err)
	}
	if crds, err := p.mgr.GetCache().GetInformer(ctx, install.CRDMetadata()); err == nil {
		forget := func(any) { p.objects.Forget() }
		_, err := crds.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: forget, UpdateFunc: func(_, crd any) { forget(crd) }, DeleteFunc: forget})
		errs = append(errs, err)
	}
	for _, j := range jobs {
		if slices.Contains(p.Features, j.name) {
			errs = append(errs, j.setup(ctx, p))
		} else if len(j.webhooks) > 0 {
			errs = append(errs, p.mgr.Add(j.withdrawal(p.publisher)))
		}
	}
	return errors.Join(errs...)
}

// withdrawal has the leader remove the webhooks of a job that is off. Nothing would answer them.
func (j job) withdrawal(publisher *webhook.Publisher) manager.RunnableFunc {
	return func(ctx context.Context) error {
		_ = wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(ctx context.Context) (bool, error) { // it fails only at shutdown
			var err error
			for _, share := range j.webhooks {
				err = errors.Join(err, publisher.Withdraw(ctx, share))
			}
			if err != nil && ctx.Err() == nil {
				log.FromContext(ctx).Error(err, "Cannot remove the webhooks of a job that is off", "job", j.name)
			}
			return err == nil, nil
		})
		return nil
	}
}
