// Package remote connects to a cluster whose kubeconfig came from a Secret, which a tenant may have written.
package remote

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"interlock.dev/interlock/internal/kube/manifest"
)

const (
	maxKubeconfigBytes = 1 << 20 // what a Secret can hold
	maxResponseBytes   = 256 << 20
)

// Config returns the connection of a kubeconfig's current context. It refuses one that would run a command
// or read a local file, and borrows none of this process's credentials. A proxy and impersonation are
// allowed: they reach no more than the kubeconfig's own server and credentials could.
//
// Errors quote no credential. A response is cut off at 256 MiB; the caller bounds the time.
func Config(kubeconfig []byte) (*rest.Config, error) {
	if len(kubeconfig) > maxKubeconfigBytes {
		return nil, fmt.Errorf("the kubeconfig has %d bytes, and the limit is %d", len(kubeconfig), maxKubeconfigBytes)
	}
	if manifest.CheckAliases(kubeconfig) != nil {
		// The error may quote the Secret.
		return nil, errors.New("the kubeconfig is not valid YAML, or its aliases expand too far; write it without aliases")
	}
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The decoder's error may quote the Secret.
		return nil, errors.New("the kubeconfig is not valid YAML or JSON of kind Config; `kubectl config view --kubeconfig FILE` says why")
	}
	if err := checkCurrentContext(file); err != nil {
		return nil, err
	}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, file.CurrentContext, &clientcmd.ConfigOverrides{}, nil).ClientConfig()
	if err != nil {
		return nil, fmt.Errorf("the kubeconfig cannot be used: %w", err)
	}
	config.WarningHandler = rest.NoWarnings{} // they would be the tenant's text in our log
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return boundedResponses{next} })
	return config, nil
}

// checkCurrentContext comes before clientcmd's validation, which opens the files that it finds named.
func checkCurrentContext(file *clientcmdapi.Config) error {
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return errors.New("the kubeconfig's current-context names none of its contexts")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	switch {
	case cluster == nil:
		return errors.New("the kubeconfig's current context names none of its clusters")
	case user == nil && current.AuthInfo != "":
		return errors.New("the kubeconfig's current context names none of its users")
	case user == nil:
		user = &clientcmdapi.AuthInfo{}
	}
	for _, field := range []struct {
		set               bool
		name, would, cure string
	}{
		{user.Exec != nil, "exec", "run a command", "token or client-certificate-data"},
		{user.AuthProvider != nil, "auth-provider", "run a plugin", "token or client-certificate-data"},
		{user.TokenFile != "", "tokenFile", "read a local file", "token"},
		{user.ClientCertificate != "", "client-certificate", "read a local file", "client-certificate-data"},
		{user.ClientKey != "", "client-key", "read a local file", "client-key-data"},
		{cluster.CertificateAuthority != "", "certificate-authority", "read a local file", "certificate-authority-data"},
	} {
		if field.set {
			return fmt.Errorf("the kubeconfig has %s, but one from a Secret may not %s; use %s", field.name, field.would, field.cure)
		}
	}
	if !isURL(cluster.Server, "https", "http") {
		return errors.New("the kubeconfig's server is not an https or http URL")
	}
	if cluster.ProxyURL != "" && !isURL(cluster.ProxyURL, "https", "http", "socks5") {
		return errors.New("the kubeconfig's proxy-url is not an https, http or socks5 URL")
	}
	return nil
}

func isURL(s string, schemes ...string) bool {
	u, err := url.Parse(s)
	return err == nil && u.Host != "" && slices.Contains(schemes, u.Scheme)
}

type boundedResponses struct{ next http.RoundTripper }

func (b boundedResponses) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := b.next.RoundTrip(request)
	if err == nil {
		response.Body = http.MaxBytesReader(nil, response.Body, maxResponseBytes)
	}
	return response, err
}

// WrappedRoundTripper lets client-go reach the transport, to close its idle connections.
func (b boundedResponses) WrappedRoundTripper() http.RoundTripper { return b.next }
