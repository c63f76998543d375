package demo

import (
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"

	"interlock.dev/interlock/examples"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/internal/text"
)

// Sandbox runs a cluster with the operator until ctx ends. It prints the shell commands that reach it to out, and all else to log.
func Sandbox(ctx context.Context, operatorArgs []string, out, log io.Writer) error {
	p, err := start(ctx, sandbox.Options{Log: log}, operatorArgs)
	if err != nil {
		return err
	}
	defer p.stop()
	work := filepath.Join(p.cluster.Dir, "work")
	if err := os.CopyFS(filepath.Join(work, "examples"), examples.Manifests); err != nil {
		return fmt.Errorf("copying the examples: %w", err)
	}

	fmt.Fprint(log, "The sandbox is ready. In another terminal:\n\n")
	fmt.Fprintf(out, "export KUBECONFIG=%s KUBECACHEDIR=%s\n", text.ShellWord(p.cluster.Kubeconfig), text.ShellWord(filepath.Join(p.cluster.Dir, "cache")))
	fmt.Fprintf(out, "export PATH=%s:\"$PATH\"\n", text.ShellWord(p.bin))
	fmt.Fprintf(log, "\nFor a copy of the manual's examples/ directory: cd %s\n", text.ShellWord(work))
	fmt.Fprintf(log, "The operator logs to %s\nCtrl-C stops everything and removes its files.\n", p.operator.LogFile())
	<-ctx.Done()
	return nil
}

// installation is a cluster with a simulated Node, the operator and a machine driver.
type installation struct {
	cluster  *sandbox.Cluster
	operator *sandbox.Operator
	driver   *kwokdriver.Driver
	// bin has kubectl and interlock.
	bin string
}

// start runs this program as the operator, so it needs neither Go nor a checkout.
func start(ctx context.Context, opts sandbox.Options, operatorArgs []string) (*installation, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, fmt.Errorf("finding this program, to run it as the operator: %w", err)
	}
	opts.Interlock, opts.SimulatedPods = self, true
	fmt.Fprintln(opts.Log, "Starting a control plane, a simulated Node and the operator...")
	cluster, err := sandbox.Start(ctx, opts)
	if err != nil {
		return nil, err
	}
	p := &installation{cluster: cluster}
	p.bin, err = cluster.BinDir(ctx)
	if err == nil {
		p.operator, err = cluster.StartOperator(ctx, operatorArgs...)
	}
	if err == nil {
		p.driver, err = cluster.StartDriver(ctx)
	}
	if err != nil {
		cluster.Stop()
		return nil, err
	}
	return p, nil
}

func (p *installation) stop() {
	p.driver.Stop()
	p.cluster.Stop()
}
