// Package report keeps the Ready condition of Profiles, and publishes verdicts in objects' annotations for other tools.
//
// The planner turns Profiles into webhooks and reporters. The webhook reports a change as ongoing in the write that
// makes it. A reporter, one for each kind, follows with the verdict.
package report

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness/below"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

// Config is what the operator tells this feature.
type Config struct {
	Server           *webhook.Server
	Publisher        *webhook.Publisher
	ExemptNamespaces []string
	Engine           *engine.Engine
	Objects          *kube.Client
	Profiles         *profile.Cached
	Clock            clock.PassiveClock
}

// Setup adds the webhook to every replica, and the planner to the leader.
func Setup(mgr manager.Manager, config Config) error {
	config.Server.Handle(webhookPath, &admission.Webhook{Handler: admission.HandlerFunc(addPending)})

	p := &planner{config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), template: reporter{
		exempt: config.ExemptNamespaces, writer: writer{objects: config.Objects}, below: below.NewFinder(config.Objects),
		clock: config.Clock, judging: newBudget(), writing: newBudget(),
	}}
	return webhook.Planner(mgr, "profiles", config.Server.Certificates, config.Objects.Forget, &v1alpha1.Profile{}, &admissionv1.MutatingWebhookConfiguration{}).
		WatchesRawSource(webhook.EngineChanges(config.Engine, reporterPrefix)).
		Complete(p)
}
