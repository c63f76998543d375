package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	ctrlwebhook "sigs.k8s.io/controller-runtime/pkg/webhook"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/controller/localrun"
	"interlock.dev/interlock/internal/hooks/store"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/webhook"
	"interlock.dev/interlock/pkg/engine"
)

// A leader that dies is replaced within 17 s. One that cannot reach the API server for renewDeadline exits.
const leaseDuration, renewDeadline, retryPeriod = 12 * time.Second, 10 * time.Second, time.Second

// Run runs the operator until ctx ends. The process must exit when it returns.
func Run(ctx context.Context, config *rest.Config, o Options) error {
	endpoint, err := o.endpoint()
	if err != nil {
		return err
	}
	// From level 8 the client library logs what it sends and receives.
	if log.FromContext(ctx).V(8).Enabled() {
		return errors.New("-v may be at most 7, since higher levels would write Secrets to the log")
	}
	config = rest.CopyConfig(config)
	config.QPS = -1                           // users' requests wait for ours, so leave rate limits to the API server
	config.WarningHandler = rest.NoWarnings{} // the warnings come from our own webhooks

	scheme, err := kube.NewScheme()
	if err != nil {
		return err
	}
	live, err := client.New(config, client.Options{Scheme: scheme, FieldOwner: webhook.FieldManager})
	if err != nil {
		return err
	}
	self := &authenticationv1.SelfSubjectReview{}
	if err := live.Create(ctx, self); err != nil {
		return fmt.Errorf("asking %s who the operator is: %w", config.Host, err)
	}
	if o.InstallCRDs {
		if err := installCRDs(ctx, live, o); err != nil {
			return err
		}
	}
	if err := checkInstalled(ctx, live, o); err != nil {
		return err
	}
	if err := install.RearmIfReinstalled(ctx, live); err != nil {
		return err
	}
	record := install.Operator{User: self.Status.UserInfo.Username, Namespace: o.Namespace, Features: o.Features, LeaderElect: o.LeaderElect, History: o.HistoryURL != ""}
	if err := record.Record(ctx, live); err != nil {
		return err
	}
	certificates := &webhook.Certificates{Client: live, Namespace: o.Namespace, Host: endpoint.url.Hostname(), Lifetime: o.CertificateLifetime}
	if err := certificates.Sync(ctx); err != nil {
		return err
	}

	mgr, err := newManager(config, scheme, o, newWebhookServer(ctx, endpoint, certificates))
	if err != nil {
		return err
	}
	controllers, err := engine.New(mgr, engine.Options{})
	if err != nil {
		return err
	}
	cluster, err := kube.NewClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return err
	}
	cluster.CheckDiscoveryAgainst(mgr.GetCache())
	if o.Clock == nil {
		o.Clock = clock.RealClock{}
	}
	server := webhook.NewServer(mgr, endpoint.url, certificates)
	server.Handle(webhook.ProbePath, http.HandlerFunc(webhook.ServeProbe))
	if err := errors.Join(
		mgr.Add(certificates),
		mgr.Add(server),
		claim.KeepSwitchHistory(mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("webhook", mgr.GetWebhookServer().StartedChecker()),
		setupFeatures(ctx, dependencies{
			options: o, mgr: mgr, server: server, publisher: webhook.NewPublisher(mgr.GetClient(), mgr.GetAPIReader(), o.Clock, server),
			engine: controllers, objects: cluster, profiles: &profile.Cached{Cache: mgr.GetClient()}, username: record.User,
		}),
	); err != nil {
		return err
	}
	if o.LeaderElect { // so there are other replicas to go to
		ctx = withDelayedCancel(ctx, drainTime)
	}
	return mgr.Start(ctx)
}

func newManager(config *rest.Config, scheme *runtime.Scheme, o Options, server ctrlwebhook.Server) (manager.Manager, error) {
	// The operator's role names the admission objects that it may see, so its watches must too.
	ours := cache.ByObject{Field: fields.OneTermEqualSelector("metadata.name", install.ConfigurationName)}
	return manager.New(config, manager.Options{
		Scheme: scheme,
		Client: client.Options{FieldOwner: webhook.FieldManager},
		Cache: cache.Options{
			ReaderFailOnMissingInformer: true,
			DefaultTransform:            cache.TransformStripManagedFields(),
			ByObject: map[client.Object]cache.ByObject{
				&admissionv1.ValidatingWebhookConfiguration{}:   ours,
				&admissionv1.MutatingWebhookConfiguration{}:     ours,
				&admissionv1.ValidatingAdmissionPolicy{}:        ours,
				&admissionv1.ValidatingAdmissionPolicyBinding{}: ours,
				&v1alpha1.HookRun{}:                             {Transform: store.Trim},
				&v1alpha1.LocalRun{}:                            {Transform: localrun.Trim},
			},
		},
		WebhookServer:                 server,
		Metrics:                       metricsserver.Options{BindAddress: cmp.Or(o.MetricsBindAddress, "0")},
		HealthProbeBindAddress:        o.HealthBindAddress,
		LeaderElection:                o.LeaderElect,
		LeaderElectionID:              install.ConfigurationName,
		LeaderElectionNamespace:       o.Namespace,
		LeaderElectionReleaseOnCancel: true,
		LeaseDuration:                 new(leaseDuration),
		RenewDeadline:                 new(renewDeadline),
		RetryPeriod:                   new(retryPeriod),
	})
}
