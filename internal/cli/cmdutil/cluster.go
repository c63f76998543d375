package cmdutil

import (
	"context"
	"errors"
	"net/http"

	"github.com/spf13/cobra"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/kube"
)

// FieldOwner is the field manager of every write.
const FieldOwner = "interlock-cli"

// Cluster is a connection, as kubectl would make it from the same flags.
type Cluster struct {
	kube.Connection
	Config *rest.Config
	// Namespace is that of -n, or else of the kubeconfig's context.
	Namespace         string
	namespaceFromFlag bool
}

func (a *App) AddConnectionFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	a.Connection.AddFlags(flags)
	flags.Lookup("username").Hidden, flags.Lookup("password").Hidden = true, true // only a proxy still takes those
	flags.Uint8VarP(&a.verbosity, "v", "v", 0, "How much of the requests to log, as in kubectl: 6 shows each, and 8 its content")
	flags.BoolVar(&a.warnings.asErrors, "warnings-as-errors", false, "Exit 1 in the end if the API server has sent a warning")
	CompleteFlag(root, "namespace", a.CompleteNames(corev1.SchemeGroupVersion.WithKind("NamespaceList")))
	CompleteFlag(root, "context", a.CompleteContexts)
}

// Connect sends no request. Every later one ends when ctx does.
func (a *App) Connect(ctx context.Context) (*Cluster, error) {
	a.SetUpLogs()
	a.Connection.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS = -1 // the API server has its own fairness
		config.WarningHandlerWithContext = &a.warnings
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interruptible{ctx, next} })
		return config
	}
	config, err := a.RESTConfig()
	if err != nil {
		return nil, err
	}
	connection, err := kube.Connect(config, FieldOwner, wantedWarnings{&a.warnings})
	if err != nil {
		return nil, Usagef("using the kubeconfig: %w", err)
	}
	namespace, fromFlag, err := a.Connection.ToRawKubeConfigLoader().Namespace()
	if err != nil {
		return nil, Usagef("reading the kubeconfig: %w", err)
	}
	return &Cluster{connection, config, namespace, fromFlag}, nil
}

func (a *App) RESTConfig() (*rest.Config, error) {
	config, err := a.Connection.ToRESTConfig()
	if err != nil {
		return nil, Usagef("reading the kubeconfig: %w", err)
	}
	if config.Host == clientcmd.ClusterDefaults.Server && !a.namesServer(config.Host) {
		// kubectl would try localhost:8080, which is hardly ever what was meant.
		return nil, ExitError{ExitCluster, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")}
	}
	return config, nil
}

func (a *App) namesServer(server string) bool {
	kubeconfig, _ := a.Connection.ToRawKubeConfigLoader().RawConfig() // it has loaded before
	for _, cluster := range kubeconfig.Clusters {
		if cluster.Server == server {
			return true
		}
	}
	return *a.Connection.APIServer != ""
}

// User is the name under which the API server knows us.
func (c *Cluster) User(ctx context.Context) (string, error) { return kube.User(ctx, c) }

// DryRun is the flag of every command that writes.
type DryRun bool

func (d *DryRun) AddFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(d), "dry-run", false, "Have the API server check each write, and store nothing")
}

// Client returns the client to write with.
func (d DryRun) Client(c *Cluster) client.Client {
	if d {
		return client.NewDryRunClient(c)
	}
	return c
}

// Suffix ends each line that reports a write.
func (d DryRun) Suffix() string {
	if d {
		return " (dry run)"
	}
	return ""
}

// interruptible ends requests with the command. Discovery and cli-runtime's builder take no context of ours.
type interruptible struct {
	ctx  context.Context
	next http.RoundTripper
}

func (t interruptible) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, cancel := context.WithCancel(request.Context())
	context.AfterFunc(t.ctx, cancel)
	return t.next.RoundTrip(request.WithContext(ctx))
}
