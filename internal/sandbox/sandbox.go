// Package sandbox runs a real Kubernetes control plane on loopback, for tests and the demo.
//
// Its programs come from the first of these that has them: KUBEBUILDER_ASSETS, the user's cache directory,
// conda-forge through micromamba, their official downloads, and a build of the versions pinned under tools/.
// Only a build needs Go and a working directory inside the checkout. The user's kubeconfig is never read,
// and no process or file of a cluster outlives the process that started it, however that one ends.
package sandbox

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"
	"time"

	"k8s.io/client-go/kubernetes"
)

// startTimeout is generous because several clusters may be starting on a small machine.
const startTimeout = 2 * time.Minute

// Options says what to run besides etcd and kube-apiserver.
type Options struct {
	// Controllers runs kube-controller-manager, each controller under its own service account.
	Controllers bool
	// Pods runs the scheduler and one Node simulated by kwok, and implies Controllers.
	// No container runs: Pods turn Ready at once, and those of a Job succeed at once.
	Pods bool
	// SimulatedPods is like Pods, but this process does the work of the scheduler and kwok, so nothing has to be built.
	// Of a Pod's demands on its Node it knows only nodeSelector and tolerations. Set at most one of the two.
	SimulatedPods bool
	// AddressForNodes is an IP address of this host at which real kubelets reach the API server, which then listens on
	// all addresses: use it only in a network namespace of your own. It runs the scheduler, and implies Controllers.
	AddressForNodes string
	// ClusterAPI runs Cluster API's core controller, with ClusterClasses and Runtime Extensions, and implies Controllers.
	// It serves only v1beta2, and has no webhooks, so its objects must spell out their defaults.
	ClusterAPI bool
	// CRDs is a file of kinds that the garbage collector knows from its start.
	CRDs string
	// Audit records the metadata of every request, for [Cluster.AuditEvents].
	Audit bool
	// AuditWrites also records what each write sent and got back, and implies Audit.
	AuditWrites bool
	// APIServerArgs are added to those of kube-apiserver.
	APIServerArgs []string
	// Race runs the operator with the race detector, which writes its reports to the operator's log.
	Race bool
	// Operator is a program to run as the operator, in place of one that is built from the checkout.
	Operator string
	// Interlock is a program to run as both the operator and the command line, in place of one that is built.
	Interlock string
	// Log is told when a program has to be fetched or built. Defaults to standard error.
	Log io.Writer
}

// Cluster is a running control plane.
type Cluster struct {
	// Identity is the administrator.
	*Identity
	// Dir holds the cluster's data and, as NAME.log, the output of each program. Stop removes it.
	Dir string

	opts            Options
	url             string
	authority       *authority
	etcd, apiServer *server
	client          kubernetes.Interface
	tether          *tether
	// stopSimulator is nil unless the simulator runs.
	stopSimulator func()

	mu           sync.Mutex
	processes    []*process
	reservations []io.Closer
	stopped      bool
}

// Start returns once everything that opts asks for is working. ctx bounds only the start:
// the cluster runs until [Cluster.Stop].
func Start(ctx context.Context, opts Options) (*Cluster, error) {
	if errPlatform != nil {
		return nil, errPlatform
	}
	opts.Controllers = opts.Controllers || opts.Pods || opts.SimulatedPods || opts.ClusterAPI || opts.AddressForNodes != ""
	opts.Audit = opts.Audit || opts.AuditWrites
	if opts.Log == nil {
		opts.Log = os.Stderr
	}
	if opts.ClusterAPI && errCheckout != nil { // say so before anything is fetched
		return nil, fmt.Errorf("building Cluster API: %w", errCheckout)
	}
	t, err := newTether()
	if err != nil {
		return nil, fmt.Errorf("preparing the sandbox's directory: %w", err)
	}
	c := &Cluster{Dir: t.dir, opts: opts, tether: t}
	if err := c.start(ctx); err != nil {
		c.Stop()
		return nil, fmt.Errorf("starting the sandbox: %w", err)
	}
	return c, nil
}

func (c *Cluster) start(ctx context.Context) error {
	if err := c.startAPIServer(ctx); err != nil {
		return err
	}
	// Kinds come first, or the garbage collector would learn of them half a minute later.
	if c.opts.CRDs != "" {
		crds, err := readCRDs(c.opts.CRDs)
		if err != nil {
			return err
		}
		if err := c.installCRDs(ctx, crds); err != nil {
			return fmt.Errorf("installing %s: %w", c.opts.CRDs, err)
		}
	}
	if c.opts.ClusterAPI {
		if err := c.installClusterAPI(ctx); err != nil {
			return err
		}
	}
	if c.opts.Controllers {
		if err := c.startControllers(ctx); err != nil {
			return err
		}
	}
	if c.opts.ClusterAPI {
		if err := c.startClusterAPI(ctx); err != nil {
			return err
		}
	}
	if c.opts.SimulatedPods {
		return c.startSimulator(ctx)
	}
	if c.opts.Pods {
		return c.startNode(ctx)
	}
	if c.opts.AddressForNodes != "" {
		_, err := c.startScheduler(ctx)
		return err
	}
	return nil
}

// Stop kills the cluster and its operators, and removes its files. It may be called twice.
func (c *Cluster) Stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return
	}
	c.stopped = true

	if c.stopSimulator != nil {
		c.stopSimulator()
	}
	c.tether.cut()
	for _, p := range c.processes {
		p.kill()
	}
	for _, r := range c.reservations {
		_ = r.Close()
	}
	c.tether.removeDir()
}

func (c *Cluster) path(name string) string {
	return filepath.Join(c.Dir, name)
}
