package consolecmd

import (
	"context"
	"crypto/tls"
	"net"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/certwatcher"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/console"
	"interlock.dev/interlock/internal/console/signin"
)

type consoleOptions struct {
	signin.Config
	apiServer                  rest.Config
	secretFile, issuerCAFile   string
	address, certFile, keyFile string
}

func Console(a *cmdutil.App) *cobra.Command {
	var o consoleOptions
	cmd := &cobra.Command{
		Use:   "console --url URL --issuer URL --client-id ID",
		Short: "Run the console for people who sign in by OIDC",
		Long: `Run the console for people who sign in by OIDC, as the chart's console.enabled does.

It reads no kubeconfig and has no credentials: it passes each person's ID token to the API server, which must trust the issuer.`,
		Example:           a.Examples("console --url https://console.example.com --issuer https://login.example.com --client-id kubernetes"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              cmdutil.Action(func(ctx context.Context, _ []string) error { return runConsole(ctx, a, o) }),
	}
	flags := cmd.Flags()
	flags.StringVar(&o.URL, "url", "", "Where people reach the console. The issuer must allow URL"+signin.CallbackPath+" as a redirect URI")
	flags.StringVar(&o.Issuer, "issuer", "", "The OIDC issuer's URL")
	flags.StringVar(&o.ClientID, "client-id", "", "The client's ID, which the API server must accept as an audience")
	flags.StringVar(&o.secretFile, "client-secret-file", "", "A file with the client's secret, unless it is a public client")
	flags.StringSliceVar(&o.Scopes, "scopes", []string{"email", "profile"}, "The scopes to ask for besides openid")
	flags.StringVar(&o.issuerCAFile, "issuer-ca-file", "", "The issuer's CA, if the system does not trust it")
	flags.StringVar(&o.apiServer.Host, "api-server", "https://kubernetes.default.svc", "The API server's URL")
	flags.StringVar(&o.apiServer.CAFile, "api-server-ca-file", "", "The API server's CA, if the system does not trust it")
	flags.StringVar(&o.address, "bind-address", ":8080", "Where to listen")
	flags.StringVar(&o.certFile, "tls-cert-file", "", "A certificate to serve HTTPS with. Without one, a proxy must end TLS")
	flags.StringVar(&o.keyFile, "tls-key-file", "", "The certificate's key")
	cmd.MarkFlagsRequiredTogether("tls-cert-file", "tls-key-file")
	return cmd
}

func runConsole(ctx context.Context, a *cmdutil.App, o consoleOptions) (err error) {
	a.SetUpLogs()
	switch {
	case o.URL == "" || o.ClientID == "":
		return cmdutil.Usagef("--url, --issuer and --client-id are needed")
	case !strings.HasPrefix(o.Issuer, "https://") || !strings.HasPrefix(o.apiServer.Host, "https://"):
		return cmdutil.Usagef("--issuer and --api-server must be https:// URLs, since tokens travel there")
	}
	if o.secretFile != "" {
		secret, err := cmdutil.ReadText(o.secretFile)
		if err != nil {
			return cmdutil.Usagef("--client-secret-file: %w", err)
		}
		o.ClientSecret = strings.TrimSpace(secret)
	}
	for flag, path := range map[string]string{"--issuer-ca-file": o.issuerCAFile, "--api-server-ca-file": o.apiServer.CAFile} {
		// The client library takes an empty file for none, and would trust the system's CAs.
		if _, err := cmdutil.ReadText(path); path != "" && err != nil {
			return cmdutil.Usagef("%s: %w", flag, err)
		}
	}
	if o.Client, err = rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAFile: o.issuerCAFile}, Timeout: 15 * time.Second}); err != nil {
		return cmdutil.Usagef("--issuer-ca-file: %w", err)
	}
	if _, err := rest.HTTPClientFor(&o.apiServer); err != nil {
		return cmdutil.Usagef("--api-server-ca-file: %w", err)
	}
	handler, err := console.InCluster(&o.apiServer, o.Config)
	if err != nil {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	listener, err := net.Listen("tcp", o.address)
	if err != nil {
		return err
	}
	defer listener.Close()
	if o.certFile != "" {
		certificate, err := certwatcher.New(o.certFile, o.keyFile)
		if err != nil {
			return cmdutil.Usagef("--tls-cert-file: %w", err)
		}
		go func() {
			if err := certificate.Start(ctx); err != nil {
				a.Warnf("a renewed certificate will not be noticed: %v", err)
			}
		}()
		listener = tls.NewListener(listener, &tls.Config{GetCertificate: certificate.GetCertificate, MinVersion: tls.VersionTLS12})
	}
	a.Notef("The console for %s listens on %s.", o.URL, listener.Addr())
	return console.Serve(ctx, listener, handler)
}
