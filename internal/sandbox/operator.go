package sandbox

import (
	"context"
	"fmt"
	"net"
	"os"
	"slices"
	"syscall"
)

// Operator is one replica of `interlock operator`, in a child process. It keeps its addresses
// and its log across restarts. Its methods are not safe for concurrent use.
type Operator struct {
	// WebhookURL is where the API server sends admission requests. Replicas share it.
	WebhookURL string
	// WebhookAddress, HealthAddress and MetricsAddress are where this replica listens, as host:port.
	WebhookAddress, HealthAddress, MetricsAddress string
	// Identity is the operator's service account.
	Identity *Identity
	// Args are the extra arguments of the next Start. They come last, so they override the sandbox's.
	Args []string

	process *process
}

// StartOperator installs the operator's RBAC rules, runs it under its own service account
// and waits until it is ready. It needs [Options.Controllers].
func (c *Cluster) StartOperator(ctx context.Context, args ...string) (*Operator, error) {
	account, err := c.InstallOperatorRBAC(ctx)
	if err != nil {
		return nil, err
	}
	o, err := NewOperator(account)
	if err != nil {
		return nil, err
	}
	_, port, _ := net.SplitHostPort(o.WebhookAddress)
	o.WebhookURL, o.Args = "https://localhost:"+port, args
	if err := o.Start(ctx); err != nil {
		return nil, err
	}
	return o, nil
}

// StartReplica runs another replica, which has the same WebhookURL but listens elsewhere.
// It does not inherit Args: give --leader-elect to both.
func (o *Operator) StartReplica(ctx context.Context, args ...string) (*Operator, error) {
	replica, err := NewOperator(o.Identity)
	if err != nil {
		return nil, err
	}
	replica.WebhookURL = o.WebhookURL
	replica.Args = append([]string{"--webhook-bind-address", replica.WebhookAddress}, args...)
	if err := replica.Start(ctx); err != nil {
		return nil, err
	}
	return replica, nil
}

// NewOperator reserves the addresses of an operator that will run as account.
func NewOperator(account *Identity) (*Operator, error) {
	o := &Operator{Identity: account}
	for _, address := range []*string{&o.WebhookAddress, &o.HealthAddress, &o.MetricsAddress} {
		var err error
		if *address, err = account.cluster.ReserveAddress(); err != nil {
			return nil, err
		}
	}
	return o, nil
}

// Start runs the operator again after Kill or Stop, and waits until it is ready.
func (o *Operator) Start(ctx context.Context) error {
	if o.process != nil && !o.process.exited() {
		return fmt.Errorf("%s is running already: Kill or Stop it first", o.process.name)
	}
	c := o.Identity.cluster
	path, err := c.operatorBinary(ctx)
	if err != nil {
		return err
	}
	if path, err = c.tether.wrap(path); err != nil {
		return err
	}
	_, port, _ := net.SplitHostPort(o.WebhookAddress)
	p, err := c.run("operator-"+port, path, o.Identity.Env(), slices.Concat([]string{
		"operator",
		"--kubeconfig", o.Identity.Kubeconfig,
		"--webhook-url", o.WebhookURL,
		"--install-crds",
		"--health-probe-bind-address", o.HealthAddress,
		"--metrics-bind-address", o.MetricsAddress,
	}, o.Args)...)
	if err != nil {
		return err
	}
	o.process = p
	if err := p.await(ctx, o.ready); err != nil {
		p.kill()
		return err
	}
	return nil
}

func (o *Operator) ready(ctx context.Context) error {
	return probe(ctx, "http://"+o.HealthAddress+"/readyz")
}

// Kill sends SIGKILL and waits until the process is gone.
func (o *Operator) Kill() {
	o.process.kill()
}

// Exited is closed when the process of the last Start has gone, for whatever reason.
func (o *Operator) Exited() <-chan struct{} {
	return o.process.done
}

// Stop sends SIGTERM and waits. It fails unless the operator exits with status 0 before ctx ends.
func (o *Operator) Stop(ctx context.Context) error {
	p := o.process
	defer context.AfterFunc(ctx, p.kill)()
	p.end(syscall.SIGTERM)
	if p.err != nil {
		return fmt.Errorf("%s did not stop cleanly: %w\n%s", p.name, p.err, logTail(p.log))
	}
	return nil
}

// LogFile is the path of the operator's output.
func (o *Operator) LogFile() string {
	return o.process.log
}

// Log returns all that the operator has written so far, or why that cannot be read.
func (o *Operator) Log() string {
	data, err := os.ReadFile(o.LogFile())
	if err != nil {
		return err.Error()
	}
	return string(data)
}
