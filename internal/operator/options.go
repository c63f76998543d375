// Package operator wires Interlock's features into one controller manager.
package operator

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/clock"

	"interlock.dev/interlock/internal/hooks/notify"
)

const minCertificateLifetime = 10 * time.Second

var runURL = regexp.MustCompile(`^https?://[^\s<>|"]{1,242}$`)

// Options are the operator's settings.
type Options struct {
	// Clock is for tests. Without one, the real time applies.
	Clock clock.PassiveClock

	Namespace           string
	WebhookURL          string
	WebhookBindAddress  string
	MetricsBindAddress  string
	HealthBindAddress   string
	InstallCRDs         bool
	LeaderElect         bool
	Features            []string
	ExemptNamespaces    []string
	PipelineUsers       []string
	LocalHookHosts      []string
	CertificateLifetime time.Duration

	HistoryURL, RunURL               string
	HistoryDays, HistoryPerNamespace int
}

// AddFlags binds the options to flags, and gives them their defaults.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&o.Namespace, "namespace", "n", "interlock-system", "Namespace for the operator's certificates, lease and signing Secrets")
	flags.StringVar(&o.WebhookURL, "webhook-url", "", "Where the API server reaches the operator, such as https://localhost:9443 or https://SERVICE.NAMESPACE.svc (required)")
	flags.StringVar(&o.WebhookBindAddress, "webhook-bind-address", "", "Address to answer admission on, if not that of --webhook-url")
	flags.StringVar(&o.MetricsBindAddress, "metrics-bind-address", "", "Address to serve /metrics on; off unless set")
	flags.StringVar(&o.HealthBindAddress, "health-probe-bind-address", "", "Address to serve /healthz and /readyz on; off unless set")
	flags.BoolVar(&o.InstallCRDs, "install-crds", false, "Create or update Interlock's CRDs and namespace at start")
	flags.BoolVar(&o.LeaderElect, "leader-elect", false, "Run the controllers on one replica only; every replica answers admission")
	flags.StringSliceVar(&o.Features, "jobs", featureNames(), "The jobs to do; the others need no rights")
	flags.StringSliceVar(&o.ExemptNamespaces, "exempt-namespaces", []string{"kube-system", "kube-node-lease"}, "Namespaces in which nothing is held or reported on, besides the operator's own")
	flags.StringSliceVar(&o.PipelineUsers, "pipeline-users", nil, "Service accounts and system users, by full name, that wait for hooks as a person does")
	flags.StringSliceVar(&o.LocalHookHosts, "local-hook-hosts", nil, "Hosts that LocalHooks may call besides their namespace's Services: HOST, HOST:PORT or *.DOMAIN")
	flags.StringVar(&o.HistoryURL, "history-url", "", "URL that gets every transition of every run as a CloudEvent")
	flags.IntVar(&o.HistoryDays, "history-days", 90, "How many days to keep the runs that had a decision, a bypass or a Waiver")
	flags.IntVar(&o.HistoryPerNamespace, "history-per-namespace", 200, "How many of those runs to keep in each namespace")
	flags.StringVar(&o.RunURL, "run-url", "", "The link in notifications, in which {namespace} and {name} stand for those of the run")
	flags.DurationVar(&o.CertificateLifetime, "certificate-lifetime", 365*24*time.Hour, "How long each webhook certificate is valid; the next is issued halfway")
}

// Validate checks everything that can be checked without a cluster.
func (o *Options) Validate() error {
	if _, err := o.endpoint(); err != nil {
		return err
	}
	for _, namespace := range append([]string{o.Namespace}, o.ExemptNamespaces...) {
		if problems := validation.IsDNS1123Label(namespace); len(problems) > 0 {
			return fmt.Errorf("%q in --namespace or --exempt-namespaces is not a namespace name: %s", namespace, problems[0])
		}
	}
	for _, name := range o.Features {
		if !slices.Contains(featureNames(), name) {
			return fmt.Errorf("%q in --jobs is none of %s", name, strings.Join(featureNames(), ", "))
		}
	}
	for _, host := range o.LocalHookHosts {
		domain, wild := strings.CutPrefix(host, "*.")
		if u, err := url.Parse("//" + domain); err != nil || u.Host != domain || u.Hostname() == "" || strings.Contains(domain, "*") || wild && u.Port() != "" {
			return fmt.Errorf("%q in --local-hook-hosts must have the form HOST, HOST:PORT or *.DOMAIN", host)
		}
	}
	if _, err := notify.HistoryServer(o.HistoryURL); err != nil && o.HistoryURL != "" {
		return fmt.Errorf("--history-url cannot be used: %w", err)
	}
	if o.HistoryDays < 1 || o.HistoryDays > 3650 || o.HistoryPerNamespace < 1 || o.HistoryPerNamespace > 10_000 {
		return errors.New("--history-days must be from 1 to 3650, and --history-per-namespace from 1 to 10000")
	}
	if o.RunURL != "" && !runURL.MatchString(o.RunURL) {
		return errors.New("--run-url must be an http:// or https:// URL of at most 250 characters, such as https://console.example.com/runs/{name}?namespace={namespace}")
	}
	if o.CertificateLifetime < minCertificateLifetime {
		return fmt.Errorf("--certificate-lifetime must be at least %s", minCertificateLifetime)
	}
	return nil
}

// endpoint is where the API server calls, and where we listen.
type endpoint struct {
	url  *url.URL
	host string
	port int
}

func (o *Options) endpoint() (endpoint, error) {
	if o.WebhookURL == "" {
		return endpoint{}, errors.New("--webhook-url is required: say where the API server can reach this process, such as https://localhost:9443")
	}
	u, err := url.Parse(strings.TrimSuffix(o.WebhookURL, "/"))
	if err != nil || u.Hostname() == "" || u.String() != "https://"+u.Host {
		return endpoint{}, fmt.Errorf("--webhook-url %q must have the form https://HOST:PORT", o.WebhookURL)
	}
	address := o.WebhookBindAddress
	if address == "" {
		address = net.JoinHostPort(u.Hostname(), cmp.Or(u.Port(), "443"))
	}
	host, portText, _ := net.SplitHostPort(address)
	port, err := strconv.ParseUint(portText, 10, 16)
	if err != nil || port == 0 {
		return endpoint{}, fmt.Errorf("cannot answer admission on %q: --webhook-url or --webhook-bind-address must give HOST:PORT, with a port from 1 to 65535", address)
	}
	return endpoint{u, host, int(port)}, nil
}
