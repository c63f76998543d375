package sandbox

import (
	"context"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"os"
	"syscall"

	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/keyutil"
)

// server is etcd or kube-apiserver, which can be started again with the same arguments.
//
// controller-runtime's envtest would start them too, but cannot be linked into interlock: importing it creates a
// directory, and panics on a read-only file system such as the operator's Pod has.
type server struct {
	name      string
	args, env []string
	ready     func(context.Context) error
	process   *process
}

func (c *Cluster) startAPIServer(ctx context.Context) error {
	address, err := c.ReserveAddress()
	if err != nil {
		return err
	}
	c.url = "https://" + address
	if err := c.writeCredentials(); err != nil {
		return fmt.Errorf("making the API server's certificates: %w", err)
	}
	if c.Identity, err = c.User("admin", "system:masters"); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	args, err := c.startEtcd(ctx)
	if err != nil {
		return err
	}

	host, port, _ := net.SplitHostPort(address)
	args = append(args,
		"--secure-port="+port,
		"--service-cluster-ip-range=10.96.0.0/16",
		"--tls-cert-file="+c.path("apiserver.crt"),
		"--tls-private-key-file="+c.path("apiserver.key"),
		"--client-ca-file="+c.path("ca.crt"),
		"--service-account-issuer="+c.url+"/",
		"--service-account-key-file="+c.path("tokens.key"),
		"--service-account-signing-key-file="+c.path("tokens.key"),
		"--authorization-mode=RBAC",
		"--allow-privileged",
		// By default open watches delay a restart by a minute.
		"--shutdown-watch-termination-grace-period=1s",
	)
	args = append(args, c.nodeFlags(host)...)
	if c.opts.Audit {
		audit, err := c.auditFlags()
		if err != nil {
			return err
		}
		args = append(args, audit...)
	}
	c.apiServer = &server{name: "kube-apiserver", args: append(args, c.opts.APIServerArgs...), env: c.Env(), ready: func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	}}
	return c.startServer(ctx, c.apiServer)
}

// nodeFlags are those that depend on whether real Nodes will join.
func (c *Cluster) nodeFlags(loopback string) []string {
	if address := c.opts.AddressForNodes; address != "" {
		return []string{
			"--advertise-address=" + address,
			"--authorization-mode=Node",
			"--enable-admission-plugins=NodeRestriction",
			"--kubelet-preferred-address-types=InternalIP",
		}
	}
	return []string{
		"--bind-address=" + loopback,
		// By default it advertises the address of the default route, and fails if there is none.
		"--advertise-address=" + loopback,
		"--endpoint-reconciler-type=none",
		// It would refuse Pods until a controller, which may not be running, has made their service account.
		"--disable-admission-plugins=ServiceAccount",
	}
}

func (c *Cluster) writeCredentials() (err error) {
	addresses := []net.IP{net.IPv4(127, 0, 0, 1)}
	if address := c.opts.AddressForNodes; address != "" {
		addresses = append(addresses, net.ParseIP(address), net.IPv4(10, 96, 0, 1)) // Pods call the Service kubernetes
	}
	if c.authority, err = newAuthority(); err != nil {
		return err
	}
	certificate, key, err := c.authority.issue(x509.Certificate{
		Subject:     pkix.Name{CommonName: "kube-apiserver"},
		DNSNames:    []string{"localhost"},
		IPAddresses: addresses,
	}, x509.ExtKeyUsageServerAuth)
	if err != nil {
		return err
	}
	tokenKey, err := keyutil.MakeEllipticPrivateKeyPEM()
	if err != nil {
		return err
	}
	for name, data := range map[string][]byte{"ca.crt": c.authority.pem(), "apiserver.crt": certificate, "apiserver.key": key, "tokens.key": tokenKey} {
		if err := os.WriteFile(c.path(name), data, 0o600); err != nil {
			return err
		}
	}
	return nil
}

func (c *Cluster) startServer(ctx context.Context, s *server) error {
	path, err := c.tethered(ctx, s.name)
	if err != nil {
		return err
	}
	p, err := c.run(s.name, path, s.env, s.args...)
	if err != nil {
		return err
	}
	s.process = p
	return p.await(ctx, s.ready)
}

// RestartAPIServer stops kube-apiserver and starts it again, with the same address, data and credentials.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	return c.restart(ctx, c.apiServer)
}

// RestartEtcd stops etcd and starts it again, with the same address and data. The API server runs on.
func (c *Cluster) RestartEtcd(ctx context.Context) error {
	if err := c.restart(ctx, c.etcd); err != nil {
		return err
	}
	return await(ctx, c.apiServer.name, c.apiServer.ready)
}

func (c *Cluster) restart(ctx context.Context, s *server) error {
	stopping, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	defer context.AfterFunc(stopping, s.process.kill)()
	s.process.end(syscall.SIGTERM)
	if err := context.Cause(stopping); err != nil {
		return fmt.Errorf("stopping %s: %w\n%s", s.name, err, logTail(s.process.log))
	}
	return c.startServer(ctx, s)
}
