// Package hook puts Hooks into effect, on the leader. It has two controllers:
//   - one publishes the webhooks of all Hooks together, since they share a configuration;
//   - one validates each Hook alone, and writes its status.
package hook

import (
	"context"
	"errors"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/clusterapi"
	"interlock.dev/interlock/internal/hooks/controller/notifier"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/subscriber"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/webhook"
)

const (
	// Rights, Secrets and aggregated APIs change with no event that we watch.
	recheckReady    = time.Minute
	recheckNotReady = 5 * time.Second
)

// Config is what the controllers need.
type Config struct {
	// Client reads from the cache.
	Client      client.Client
	Live        client.Reader
	Objects     *kube.Client
	Hooks       *lookup.Hooks
	Kinds       *lookup.Kinds
	Owners      gitops.Owners
	Subscribers *subscriber.Set
	Authors     author.Authors
	Notifier    *notifier.Notifier
	Watchers    *object.Manager
	Registrar   clusterapi.Registrar
	Server      *webhook.Server
	Publisher   *webhook.Publisher
	Clock       clock.PassiveClock

	// PolicyProved is called whenever the admission policy has been seen to be in effect.
	PolicyProved func()

	Users            match.Users
	ExemptNamespaces []string
}

// Setup adds both controllers.
func Setup(mgr manager.Manager, config Config) error {
	changed := make(chan event.TypedGenericEvent[types.NamespacedName])
	p := &publisher{config: config, changed: changed}
	errPublisher := webhook.Planner(mgr, "hook-webhooks", config.Server.Certificates, config.Objects.Forget,
		&v1alpha1.Profile{}, &registrationv1.ValidatingWebhookConfiguration{}, &registrationv1.MutatingWebhookConfiguration{},
		&registrationv1.ValidatingAdmissionPolicy{}, &registrationv1.ValidatingAdmissionPolicyBinding{}).
		WatchesRawSource(config.Hooks.Changes(func(context.Context, types.NamespacedName) []reconcile.Request { return []reconcile.Request{{}} })).
		WatchesRawSource(config.Watchers.Changes()).
		Complete(p)

	byID := handler.TypedEnqueueRequestsFromMapFunc(func(_ context.Context, id types.NamespacedName) []reconcile.Request {
		return []reconcile.Request{{NamespacedName: id}}
	})
	return errors.Join(errPublisher, builder.ControllerManagedBy(mgr).Named("hooks").
		For(&v1alpha1.Hook{}).
		Watches(&v1alpha1.LocalHook{}, &handler.EnqueueRequestForObject{}).
		WatchesRawSource(source.Channel(changed, byID)).
		WatchesRawSource(source.Channel(config.Notifier.Changed, byID)).
		WithOptions(controller.Options{MaxConcurrentReconciles: 8, RateLimiter: webhook.QuickRetries(), ReconciliationTimeout: time.Minute}).
		Complete(&statusWriter{config, &p.latest}))
}
