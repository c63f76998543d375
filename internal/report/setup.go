// Package report keeps the Ready condition of Profiles, and publishes verdicts in objects' annotations for other tools.
//
// The planner turns Profiles into webhooks and reporters. The webhook marks a change as ongoing in the write that
// makes it. A reporter, one for each kind, follows with the verdict.
package report

import (
	"context"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"
	webhook "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
	"interlock.dev/interlock/pkg/engine"
)

// discoveryLag is how long after a change to a CRD we look at discovery once more.
const discoveryLag = 2 * time.Second

// Config is what the operator tells this job.
type Config struct {
	ExemptNamespaces []string
	WebhookURL       string
	Certificates     *admission.Certificates
	Engine           *engine.Engine
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// Setup adds the webhook to every replica, and the planner to the leader.
func Setup(mgr manager.Manager, config Config) error {
	mgr.GetWebhookServer().Register(markPath, &webhook.Webhook{Handler: webhook.HandlerFunc(mark)})

	c, err := newCluster(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	p := &planner{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), cluster: c, judging: newBudget(), writing: newBudget()}

	everything := []reconcile.Request{{}}
	all := handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request { return everything })
	edited := builder.WithPredicates(predicate.GenerationChangedPredicate{})
	return builder.ControllerManagedBy(mgr).Named("profiles").
		Watches(&v1alpha1.Profile{}, all, edited).
		Watches(&admissionv1.MutatingWebhookConfiguration{}, all, edited).
		Watches(admission.CRDMetadata(), handler.EnqueueRequestsFromMapFunc(func(context.Context, client.Object) []reconcile.Request {
			p.crdChanged.Store(new(time.Now()))
			return everything
		})).
		WatchesRawSource(config.Engine.Changes(func(name string) []reconcile.Request {
			if strings.HasPrefix(name, reporterPrefix) {
				return everything
			}
			return nil
		})).
		WatchesRawSource(source.Func(func(_ context.Context, q queue) error {
			config.Certificates.OnRotation(func() { q.Add(reconcile.Request{}) })
			return nil
		})).
		WithOptions(controller.Options{
			RateLimiter:           workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](20*time.Millisecond, recheckNotReady),
			ReconciliationTimeout: 2 * time.Minute,
		}).
		Complete(p)
}
