// Package controller puts the kind Pause into effect.
//
// The planner turns Pauses, Profiles and the operator's rights into watches, which fill a cache, and into the webhook
// that keeps switches on. The reconciler reconciles one Pause at a time: it decides from the cache what is to be paused, and
// writes the difference.
package controller

import (
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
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

// Config is what the operator tells this feature.
type Config struct {
	Server           *webhook.Server
	Publisher        *webhook.Publisher
	ExemptNamespaces []string
	Engine           *engine.Engine
	Objects          *kube.Client
	Profiles         *profile.Cached
	Clock            clock.PassiveClock
	// WithHooks is set if the operator runs Hooks, and so may read them.
	WithHooks bool
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the webhook to every replica, and the planner and the reconciler to the leader.
func Setup(mgr manager.Manager, c Config) error {
	c.Server.Handle(enforcePath, &admission.Webhook{Handler: enforcer{c.Profiles, c.Objects}})

	e := &enqueuer{interests: map[string]*interest{}}
	w := &watches{engine: c.Engine, clock: c.Clock, changed: e.objectChanged, since: map[schema.GroupKind]time.Time{}, caches: map[schema.GroupKind]*kindCache{}}
	p := &planner{config: c, client: mgr.GetClient(), watches: w, enqueuer: e}
	edited := []client.Object{&v1alpha1.Pause{}, &v1alpha1.Profile{}, &admissionv1.MutatingWebhookConfiguration{}}
	if c.WithHooks {
		edited = append(edited, &v1alpha1.Hook{}, &v1alpha1.LocalHook{})
	}
	if err := webhook.Planner(mgr, "pause-watches", c.Server.Certificates, c.Objects.Forget, edited...).Complete(p); err != nil {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named("pauses").
		For(&v1alpha1.Pause{}).
		WatchesRawSource(source.Func(e.start)).
		WatchesRawSource(c.Engine.Changes(func(name string) []reconcile.Request {
			if strings.HasPrefix(name, watchPrefix) {
				e.enqueueAll()
			}
			return nil
		})).
		WithOptions(controller.Options{RateLimiter: webhook.QuickRetries(), MaxConcurrentReconciles: pausesAtOnce, ReconciliationTimeout: 10 * time.Minute}).
		Complete(&reconciler{
			exempt: c.ExemptNamespaces, client: mgr.GetClient(), live: mgr.GetAPIReader(), cluster: c.Objects, profiles: c.Profiles,
			events: mgr.GetEventRecorder("interlock"), plan: &p.current, watches: w, enqueuer: e, clock: c.Clock, retries: utilcache.NewExpiring(),
		})
}
