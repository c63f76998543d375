package sandbox

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// credentialLifetime outlasts a sandbox that is left running.
const credentialLifetime = 30 * 24 * time.Hour

// Identity is a client of the cluster, with real credentials rather than impersonation.
type Identity struct {
	// Config has no client-side rate limit.
	Config *rest.Config
	// Kubeconfig is the path of a file with the same credentials.
	Kubeconfig string

	cluster *Cluster
}

// User issues a client certificate. The user has only the rights that RBAC gives the name and groups.
func (c *Cluster) User(name string, groups ...string) (*Identity, error) {
	certificate, key, err := c.authority.issueClient(name, groups)
	if err != nil {
		return nil, fmt.Errorf("issuing a certificate for user %s: %w", name, err)
	}
	return c.newIdentity(&rest.Config{Host: c.url, TLSClientConfig: rest.TLSClientConfig{CAData: c.authority.pem(), CertData: certificate, KeyData: key}})
}

// ServiceAccount issues a token, and first creates the account if need be. The namespace must exist.
func (c *Cluster) ServiceAccount(ctx context.Context, namespace, name string) (*Identity, error) {
	accounts := c.client.CoreV1().ServiceAccounts(namespace)
	account := &corev1.ServiceAccount{ObjectMeta: metav1.ObjectMeta{Name: name}}
	if _, err := accounts.Create(ctx, account, metav1.CreateOptions{}); err != nil && !apierrors.IsAlreadyExists(err) {
		return nil, fmt.Errorf("creating ServiceAccount %s/%s: %w", namespace, name, err)
	}
	token, err := accounts.CreateToken(ctx, name, &authenticationv1.TokenRequest{
		Spec: authenticationv1.TokenRequestSpec{ExpirationSeconds: new(int64(credentialLifetime.Seconds()))},
	}, metav1.CreateOptions{})
	if err != nil {
		return nil, fmt.Errorf("issuing a token for ServiceAccount %s/%s: %w", namespace, name, err)
	}
	config := rest.AnonymousClientConfig(c.Config)
	config.BearerToken = token.Status.Token
	return c.newIdentity(config)
}

func (c *Cluster) newIdentity(config *rest.Config) (*Identity, error) {
	config.QPS = -1

	dir, err := os.MkdirTemp(c.Dir, "user-")
	if err != nil {
		return nil, err
	}
	id := &Identity{Config: config, Kubeconfig: filepath.Join(dir, "kubeconfig"), cluster: c}

	const name = "sandbox"
	file := clientcmdapi.NewConfig()
	file.Clusters[name] = &clientcmdapi.Cluster{Server: config.Host, CertificateAuthorityData: config.CAData}
	file.AuthInfos[name] = &clientcmdapi.AuthInfo{
		ClientCertificateData: config.CertData,
		ClientKeyData:         config.KeyData,
		Token:                 config.BearerToken,
	}
	// Without a namespace, a client that itself runs in a Pod would use that Pod's.
	file.Contexts[name] = &clientcmdapi.Context{Cluster: name, AuthInfo: name, Namespace: metav1.NamespaceDefault}
	file.CurrentContext = name
	if err := clientcmd.WriteToFile(*file, id.Kubeconfig); err != nil {
		return nil, err
	}
	return id, nil
}

// Env is this process's environment, changed so that a Kubernetes client acts as the identity
// and stays away from the user's kubeconfig, kuberc and discovery cache.
func (id *Identity) Env() []string {
	return append(environWithout("KUBE"), "KUBECONFIG="+id.Kubeconfig, "KUBECACHEDIR="+id.cluster.path("cache"), "KUBERC=off")
}

func environWithout(prefix string) []string {
	return slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, prefix) })
}

// Kubectl prepares a kubectl command. If kubectl cannot be had, running the command says why.
func (id *Identity) Kubectl(ctx context.Context, args ...string) *exec.Cmd {
	path, err := Program(ctx, id.cluster.opts.Log, "kubectl")
	return id.command(ctx, path, err, args)
}

// Helm prepares a helm command, which has a home of its own.
func (id *Identity) Helm(ctx context.Context, args ...string) *exec.Cmd {
	return id.helm(ctx, "helm", args)
}

// Helm3 is Helm for the previous major version.
func (id *Identity) Helm3(ctx context.Context, args ...string) *exec.Cmd {
	return id.helm(ctx, "helm3", args)
}

func (id *Identity) helm(ctx context.Context, program string, args []string) *exec.Cmd {
	path, err := Program(ctx, id.cluster.opts.Log, program)
	cmd, home := id.command(ctx, path, err, args), id.cluster.path("helm")
	cmd.Env = append(cmd.Env, "HELM_CACHE_HOME="+home, "HELM_CONFIG_HOME="+home, "HELM_DATA_HOME="+home)
	return cmd
}

// Interlock prepares an interlock command. If interlock cannot be built, running the command says why.
func (id *Identity) Interlock(ctx context.Context, args ...string) *exec.Cmd {
	path, err := id.cluster.interlockBinary(ctx)
	return id.command(ctx, path, err, args)
}

func (id *Identity) command(ctx context.Context, path string, buildErr error, args []string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Env = id.Env()
	if buildErr != nil {
		cmd.Err = buildErr
	}
	return cmd
}

// BinDir returns a directory for PATH, with kubectl, interlock and the plugin kubectl-interlock.
func (c *Cluster) BinDir(ctx context.Context) (string, error) {
	kubectl, err := Program(ctx, c.opts.Log, "kubectl")
	if err != nil {
		return "", err
	}
	interlock, err := c.interlockBinary(ctx)
	if err != nil {
		return "", err
	}
	dir, err := os.MkdirTemp(c.Dir, "bin-")
	if err != nil {
		return "", err
	}
	for name, target := range map[string]string{"kubectl": kubectl, "interlock": interlock, "kubectl-interlock": interlock} {
		if err := os.Symlink(target, filepath.Join(dir, name)); err != nil {
			return "", err
		}
	}
	return dir, nil
}
