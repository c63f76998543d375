// Package report keeps the Ready condition of Profiles, and publishes verdicts in objects' annotations for other tools.
//
// The planner turns Profiles into webhooks and reporters. The webhook marks a change as ongoing in the write that
// makes it. A reporter, one for each kind, follows with the verdict.
package report

import (
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

// discoveryLag is how long after a change to a CRD we look at discovery once more.
const discoveryLag = 2 * time.Second

// Config is what the operator tells this job.
type Config struct {
	Server           *webhook.Server
	Publisher        *webhook.Publisher
	ExemptNamespaces []string
	Engine           *engine.Engine
}

// Setup adds the webhook to every replica, and the planner to the leader.
func Setup(mgr manager.Manager, config Config) error {
	config.Server.Handle(markPath, &admission.Webhook{Handler: admission.HandlerFunc(mark)})

	c, err := newCluster(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	p := &planner{Config: config, client: mgr.GetClient(), live: mgr.GetAPIReader(), cluster: c, judging: newBudget(), writing: newBudget()}

	crdChanged := func() { p.crdChanged.Store(new(time.Now())) }
	return webhook.Planner(mgr, "profiles", config.Server.Certificates, crdChanged, &v1alpha1.Profile{}, &admissionv1.MutatingWebhookConfiguration{}).
		WatchesRawSource(webhook.EngineChanges(config.Engine, reporterPrefix)).
		Complete(p)
}
