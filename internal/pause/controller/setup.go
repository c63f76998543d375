// Package controller puts the kind Pause into effect.
//
// The planner turns Pauses, Profiles and the operator's rights into watches, which fill the store, and into the webhook
// that keeps switches on. The holder reconciles one Pause at a time: it decides from the store what is to be held, and
// writes the difference.
package controller

import (
	"errors"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

const pausesAtOnce = 4

// Config is what the operator tells this job.
type Config struct {
	Server           *webhook.Server
	Publisher        *webhook.Publisher
	ExemptNamespaces []string
	Engine           *engine.Engine
	Objects          *kube.Client
	Profiles         *profile.Cached
	// WithHooks is set if the operator runs Hooks, and so may read them.
	WithHooks bool
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the webhook to every replica, and the planner and the holder to the leader.
func Setup(mgr manager.Manager, config Config) error {
	cluster, profiles := config.Objects, config.Profiles
	config.Server.Handle(enforcePath, &admission.Webhook{Handler: enforcer{profiles, cluster}})

	w := newWaker()
	s := &store{engine: config.Engine, changed: w.objectChanged}
	p := &planner{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), cluster: cluster, store: s, waker: w}
	h := &holder{
		exempt: config.ExemptNamespaces, client: mgr.GetClient(), live: mgr.GetAPIReader(), cluster: cluster, profiles: profiles,
		events: mgr.GetEventRecorder("interlock"), plan: &p.current, store: s, waker: w,
	}
	return errors.Join(setupPlanner(mgr, p), setupHolder(mgr, h, config.Engine))
}

func setupPlanner(mgr manager.Manager, p *planner) error {
	crdChanged := func() { p.crdChanged.Store(new(time.Now())) }
	edited := []client.Object{&v1alpha1.Pause{}, &v1alpha1.Profile{}, &admissionv1.MutatingWebhookConfiguration{}}
	if p.WithHooks {
		edited = append(edited, &v1alpha1.Hook{})
	}
	return webhook.Planner(mgr, "pause-watches", p.Server.Certificates, crdChanged, edited...).
		Complete(p)
}

func setupHolder(mgr manager.Manager, h *holder, e *engine.Engine) error {
	return builder.ControllerManagedBy(mgr).Named("pauses").
		For(&v1alpha1.Pause{}).
		WatchesRawSource(source.Func(h.waker.start)).
		WatchesRawSource(e.Changes(func(name string) []reconcile.Request {
			if strings.HasPrefix(name, watchPrefix) {
				h.waker.wakeAll()
			}
			return nil
		})).
		WithOptions(controller.Options{RateLimiter: webhook.QuickRetries(), MaxConcurrentReconciles: pausesAtOnce, ReconciliationTimeout: 10 * time.Minute}).
		Complete(h)
}
