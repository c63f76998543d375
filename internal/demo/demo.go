// Package demo is `interlock demo` and `interlock sandbox`: Interlock at work on a local control plane.
//
// Every command that the demo prints is run, and what follows is that command's output.
package demo

import (
	"context"
	"io"
	"os"
	"path/filepath"

	"interlock.dev/interlock/internal/sandbox"
)

// Run prints the demo to out, and fails as soon as a command does not do what the narration says. Progress goes to log.
// The demo of Cluster API needs Go and a checkout, to build its controller.
func Run(ctx context.Context, clusterAPI bool, out, log io.Writer) error {
	// They run in order, on one cluster.
	scenarios := []func(*script){waitForARelease, holdADelete, holdAnUpgrade}
	if clusterAPI {
		scenarios = []func(*script){holdAScaleUp, retireAMachine, pauseACluster}
	}
	s, stop, err := startScript(ctx, sandbox.Options{ClusterAPI: clusterAPI, Log: log}, out)
	if err != nil {
		return err
	}
	defer stop()
	for _, scenario := range scenarios {
		scenario(s)
	}
	return s.err
}

// startScript starts a cluster, on which the script's commands run until stop is called.
func startScript(ctx context.Context, opts sandbox.Options, out io.Writer) (_ *script, stop func(), _ error) {
	p, err := start(ctx, opts, nil)
	if err != nil {
		return nil, nil, err
	}
	dir, err := os.MkdirTemp(p.cluster.Dir, "demo-")
	if err == nil && !opts.ClusterAPI {
		err = addHelm(ctx, p.bin, opts.Log)
	}
	if err != nil {
		p.stop()
		return nil, nil, err
	}
	return &script{ctx: ctx, cluster: p.cluster, out: out, dir: dir, bin: p.bin}, p.stop, nil
}

func addHelm(ctx context.Context, bin string, log io.Writer) error {
	helm, err := sandbox.Program(ctx, log, "helm")
	if err != nil {
		return err
	}
	return os.Symlink(helm, filepath.Join(bin, "helm"))
}
