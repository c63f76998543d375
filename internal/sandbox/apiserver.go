package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"

	"k8s.io/client-go/kubernetes"
	"sigs.k8s.io/controller-runtime/pkg/envtest"
)

func (c *Cluster) startAPIServer(ctx context.Context) error {
	etcd := &envtest.Etcd{DataDir: c.path("etcd")}
	api := &envtest.APIServer{CertDir: c.path("certs")}
	if err := os.Mkdir(api.CertDir, 0o700); err != nil {
		return err
	}
	etcdAddress, errEtcd := c.ReserveAddress()
	apiAddress, err := c.ReserveAddress()
	if err = errors.Join(errEtcd, err); err != nil {
		return err
	}
	etcd.URL = &url.URL{Scheme: "http", Host: etcdAddress}
	api.Address, api.Port, _ = net.SplitHostPort(apiAddress)
	if etcd.Path, err = c.tethered(ctx, "etcd"); err != nil {
		return err
	}
	if api.Path, err = c.tethered(ctx, "kube-apiserver"); err != nil {
		return err
	}
	etcdLog, err := c.openLog("etcd")
	if err != nil {
		return err
	}
	defer etcdLog.Close()
	etcd.Out, etcd.Err = etcdLog, etcdLog
	apiLog, err := c.openLog("kube-apiserver")
	if err != nil {
		return err
	}
	defer apiLog.Close()
	api.Out, api.Err = apiLog, apiLog

	api.Configure().
		// By default it advertises the address of the default route, and fails if there is none.
		Set("advertise-address", "127.0.0.1").
		Set("endpoint-reconciler-type", "none").
		Set("service-cluster-ip-range", "10.96.0.0/16").
		// By default open watches delay a restart by a minute.
		Set("shutdown-watch-termination-grace-period", "1s")
	if c.opts.Audit {
		if err := c.enableAudit(api); err != nil {
			return err
		}
	}

	c.env = &envtest.Environment{
		ControlPlane:             envtest.ControlPlane{Etcd: etcd, APIServer: api},
		UseExistingCluster:       new(false), // if nil, USE_EXISTING_CLUSTER would select the user's own
		ControlPlaneStartTimeout: startTimeout,
		ControlPlaneStopTimeout:  startTimeout,
	}
	config, err := c.env.Start()
	if err != nil {
		return fmt.Errorf("%w\n%s\n%s", err, logTail(etcdLog.Name()), logTail(apiLog.Name()))
	}
	if c.Identity, err = c.newIdentity(config); err != nil {
		return err
	}
	if c.client, err = kubernetes.NewForConfig(c.Config); err != nil {
		return err
	}
	return c.awaitAPIServer(ctx)
}

// RestartAPIServer stops kube-apiserver and starts it again, with the same address, data and credentials.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	api := c.env.ControlPlane.APIServer
	return c.restart(ctx, "kube-apiserver", api, &api.Out, &api.Err)
}

// RestartEtcd stops etcd and starts it again, with the same address and data. The API server runs on.
func (c *Cluster) RestartEtcd(ctx context.Context) error {
	etcd := c.env.ControlPlane.Etcd
	return c.restart(ctx, "etcd", etcd, &etcd.Out, &etcd.Err)
}

type restartable interface {
	Start() error
	Stop() error
}

func (c *Cluster) restart(ctx context.Context, name string, program restartable, stdout, stderr *io.Writer) error {
	if err := program.Stop(); err != nil {
		return fmt.Errorf("stopping %s: %w", name, err)
	}
	log, err := c.openLog(name)
	if err != nil {
		return err
	}
	defer log.Close()
	*stdout, *stderr = log, log
	if err := program.Start(); err != nil {
		return fmt.Errorf("%w\n%s", err, logTail(log.Name()))
	}
	return c.awaitAPIServer(ctx)
}

// awaitAPIServer waits for /readyz, as envtest only waits for /healthz.
func (c *Cluster) awaitAPIServer(ctx context.Context) error {
	return await(ctx, "kube-apiserver", func(ctx context.Context) error {
		return c.client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
}
