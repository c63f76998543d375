// Package hooks holds a request, or an object, until the Hooks that select it have finished. It only connects the
// packages below it; docs/concepts/architecture.md shows the path of a request through them.
package hooks

import (
	"context"
	"errors"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/admit"
	"interlock.dev/interlock/internal/hooks/author"
	"interlock.dev/interlock/internal/hooks/clusterapi"
	"interlock.dev/interlock/internal/hooks/controller/hook"
	"interlock.dev/interlock/internal/hooks/controller/localrun"
	"interlock.dev/interlock/internal/hooks/controller/notifier"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/controller/run"
	"interlock.dev/interlock/internal/hooks/gitops"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/lookup"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/routes"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/hooks/subscriber"
	"interlock.dev/interlock/internal/hooks/waiver"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

// Config is what the operator shares with this feature.
type Config struct {
	Server    *webhook.Server
	Publisher *webhook.Publisher
	Engine    *engine.Engine
	Objects   *kube.Client
	Profiles  *profile.Cached
	Clock     clock.PassiveClock

	// Username is the operator's own.
	Username string
	// Namespace holds the signing Secrets.
	Namespace        string
	ExemptNamespaces []string
	PipelineUsers    []string
	// LocalHookHosts are those that LocalHooks may call.
	LocalHookHosts []string
	// HistoryURL gets every transition, and RunURL is the link in notifications. Both may be empty.
	HistoryURL, RunURL string
	Retention          hookrun.Retention
}

// Setup adds the admission handlers to every replica, and the controllers to the leader.
func Setup(ctx context.Context, mgr manager.Manager, c Config) error {
	pods, err := corev1client.NewForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	cached, live, recorder, fingerprint := mgr.GetClient(), mgr.GetAPIReader(), mgr.GetEventRecorder("interlock"), c.Server.Certificates.Fingerprint
	users := match.Users{Operator: c.Username, Pipelines: c.PipelineUsers}
	matcher := match.Matcher{ExemptNamespaces: c.ExemptNamespaces, Users: users, Jobs: fingerprint, WhenFailed: func(hook *match.Hook, message string) {
		about := &corev1.ObjectReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: "Hook", Namespace: hook.Namespace, Name: hook.Name, UID: hook.UID}
		if hook.IsLocal() {
			about.Kind = "LocalHook"
		}
		recorder.Eventf(about, nil, corev1.EventTypeWarning, "ExpressionFailed", "Match", "%s", message)
	}}
	hooks, authors := lookup.NewHooks(live), author.Authors{Client: cached, Fingerprint: fingerprint}
	kinds := &lookup.Kinds{Objects: c.Objects, Profiles: c.Profiles, Fingerprint: fingerprint}
	owners := gitops.Owners{Objects: c.Objects, Profiles: c.Profiles, Fingerprint: fingerprint}
	subscribers := subscriber.New(subscriber.Config{
		Client: cached, Live: live, Objects: c.Objects, Pods: pods, Hooks: hooks, Clock: c.Clock, Namespace: c.Namespace, Username: c.Username, JobNames: fingerprint,
		Authors: authors, AllowedHosts: c.LocalHookHosts,
	})
	runs := store.New(cached, live, c.Clock, users, subscribers.Recheck)
	waivers := waiver.Waivers{Client: cached, Live: live, Clock: c.Clock, Fingerprint: fingerprint}
	runs.WaiverFor, runs.Retention = waivers.For, c.Retention
	_, err = mgr.GetCache().GetInformer(ctx, &v1alpha1.LocalRun{})
	_, errWaivers := mgr.GetCache().GetInformer(ctx, &v1alpha1.Waiver{})
	if err := errors.Join(err, errWaivers, runs.Watch(ctx, mgr.GetCache()), hooks.Watch(ctx, mgr)); err != nil {
		return err
	}

	c.Server.Handle(routes.Pattern, &admit.Handler{
		Client: cached, Live: live, Objects: c.Objects, Hooks: hooks, Kinds: kinds, Runs: runs, Authors: authors, Clock: c.Clock, Matcher: matcher,
		Records: lookup.NewRecords(c.Objects, fingerprint), Owners: owners, LocalRunWait: time.Second,
	})
	c.Server.Handle(author.Path, &admission.Webhook{Handler: &author.Handler{
		Authors: authors, Objects: c.Objects, LocalHooks: hooks.Local, ExemptNamespaces: c.ExemptNamespaces, CheckSubscriber: subscribers.CheckAllowed,
	}})
	c.Server.Handle(waiver.Path, &admission.Webhook{Handler: &waiver.Handler{Waivers: waivers, Hooks: hooks, Runs: runs, Users: users}})
	// Cluster API's calls have a token of their own in place of a signed path.
	mgr.GetWebhookServer().Register(clusterapi.Pattern, &clusterapi.Handler{
		Cache: cached, Live: live, Objects: c.Objects, Hooks: hooks, Runs: runs, Clock: c.Clock, Matcher: matcher, Tokens: fingerprint,
	})

	recheck, err := run.Setup(mgr, run.Config{
		Client: cached, Live: live, Objects: c.Objects, Hooks: hooks, Kinds: kinds, Runs: runs, Subscribers: subscribers, Events: recorder, Clock: c.Clock, Matcher: matcher,
		Owners: owners,
	})
	watchers := object.NewManager(object.Config{
		Client: cached, Live: live, Objects: c.Objects, Engine: c.Engine, Hooks: hooks, Kinds: kinds, Runs: runs, Clock: c.Clock, Matcher: matcher, Recheck: recheck,
	})
	notifications := notifier.New(notifier.Config{
		Client: cached, Live: live, Hooks: hooks, Runs: runs, Subscribers: subscribers, Authors: authors, Clock: c.Clock,
		Namespace: c.Namespace, HistoryURL: c.HistoryURL, RunURL: c.RunURL,
	})
	protected := make(chan struct{})
	return errors.Join(err,
		localrun.Setup(mgr, localrun.Config{Client: cached, Live: live, Runs: runs, Protected: protected}),
		hook.Setup(mgr, hook.Config{
			Client: cached, Live: live, Objects: c.Objects, Hooks: hooks, Kinds: kinds, Subscribers: subscribers, Watchers: watchers,
			Owners: owners, Authors: authors, Notifier: notifications, PolicyProved: sync.OnceFunc(func() { close(protected) }),
			Registrar: clusterapi.Registrar{Client: cached, Objects: c.Objects, Server: c.Server, ExemptNamespaces: c.ExemptNamespaces},
			Server:    c.Server, Publisher: c.Publisher, Clock: c.Clock, Users: users, ExemptNamespaces: c.ExemptNamespaces,
		}),
		mgr.Add(manager.RunnableFunc(runs.Collect)),
		mgr.Add(manager.RunnableFunc(waivers.Collect)),
		mgr.Add(notifications),
		mgr.AddReadyzCheck("hooks", hooks.Ready))
}
