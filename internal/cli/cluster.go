package cli

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clientgoscheme "k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

var errNotInstalled = errors.New("this cluster does not have Interlock installed; check --context, or install it with its Helm chart")

// cluster is a connection, as kubectl would make it from the same flags.
type cluster struct {
	client.WithWatch
	config *rest.Config
	host   string
	// namespace is that of -n, or else of the kubeconfig's context.
	namespace         string
	namespaceFromFlag bool
}

func (a *app) addConnectionFlags(root *cobra.Command) {
	a.connection.AddFlags(root.PersistentFlags())
	completeFlag(root, "namespace", a.completeNamespaces)
	completeFlag(root, "context", a.completeContexts)
}

// connect sends no request. Every later one ends when ctx does.
func (a *app) connect(ctx context.Context) (*cluster, error) {
	// The libraries log errors that they also return.
	klog.SetLogger(logr.Discard())
	log.SetLogger(logr.Discard())

	a.connection.WrapConfigFn = func(config *rest.Config) *rest.Config {
		config.QPS = -1 // the API server has its own fairness
		config.WarningHandlerWithContext = &serverWarnings{app: a}
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return interruptible{ctx, next} })
		return config
	}
	config, err := a.restConfig()
	if err != nil {
		return nil, err
	}
	scheme := runtime.NewScheme()
	if err := errors.Join(clientgoscheme.AddToScheme(scheme), v1alpha1.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	c := &cluster{config: config, host: config.Host}
	if c.WithWatch, err = client.NewWithWatch(config, client.Options{Scheme: scheme, FieldOwner: "interlock-cli"}); err != nil {
		return nil, usagef("using the kubeconfig: %w", err)
	}
	if c.namespace, c.namespaceFromFlag, err = a.connection.ToRawKubeConfigLoader().Namespace(); err != nil {
		return nil, usagef("reading the kubeconfig: %w", err)
	}
	return c, nil
}

func (a *app) restConfig() (*rest.Config, error) {
	config, err := a.connection.ToRESTConfig()
	if err != nil {
		return nil, usagef("reading the kubeconfig: %w", err)
	}
	if config.Host == clientcmd.ClusterDefaults.Server && !a.namesServer(config.Host) {
		// kubectl would try localhost:8080, which is hardly ever what was meant.
		return nil, exitError{exitCluster, errors.New("no cluster is configured; set KUBECONFIG, or pass --kubeconfig or --context")}
	}
	return config, nil
}

func (a *app) namesServer(server string) bool {
	kubeconfig, _ := a.connection.ToRawKubeConfigLoader().RawConfig() // it has loaded before
	for _, cluster := range kubeconfig.Clusters {
		if cluster.Server == server {
			return true
		}
	}
	return *a.connection.APIServer != ""
}

// objects reaches kinds that are named at run time.
func (c *cluster) objects() (*kube.Client, error) {
	config := rest.CopyConfig(c.config)
	config.WarningHandlerWithContext = rest.NoWarnings{} // a search of every kind would list the deprecated ones
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, usagef("using the kubeconfig: %w", err)
	}
	return kube.NewClient(config, httpClient)
}

// user is the name under which the API server knows us.
func (c *cluster) user(ctx context.Context) (string, error) {
	var review authenticationv1.SelfSubjectReview
	if err := c.Create(ctx, &review); err != nil {
		return "", fmt.Errorf("asking the cluster who you are: %w", err)
	}
	return review.Status.UserInfo.Username, nil
}

// dryRun is the flag of every command that writes.
type dryRun bool

func (d *dryRun) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar((*bool)(d), "dry-run", false, "Have the API server check each write, and store nothing")
}

// client returns the client to write with.
func (d dryRun) client(c *cluster) client.Client {
	if d {
		return client.NewDryRunClient(c)
	}
	return c
}

// suffix ends each line that reports a write.
func (d dryRun) suffix() string {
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

// serverWarnings prints each warning once, however many objects cause it.
type serverWarnings struct {
	*app
	printed sync.Map
}

func (w *serverWarnings) HandleWarningHeaderWithContext(_ context.Context, _ int, _, message string) {
	if _, again := w.printed.LoadOrStore(message, nil); !again {
		w.warnf("%s", message)
	}
}
