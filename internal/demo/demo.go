// Package demo is `interlock demo` and `interlock sandbox`: Interlock at work on a local control plane.
//
// Every command that the demo prints is run, and what follows is that command's output.
package demo

import (
	"context"
	"fmt"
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
	p, err := start(ctx, sandbox.Options{ClusterAPI: clusterAPI, Log: log}, nil)
	if err != nil {
		return err
	}
	defer p.stop()
	if !clusterAPI {
		if err := addHelm(ctx, p.bin, log); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp(p.cluster.Dir, "demo-")
	if err != nil {
		return fmt.Errorf("making the demo's directory: %w", err)
	}
	s := &script{ctx: ctx, cluster: p.cluster, out: out, dir: dir, bin: p.bin}
	for _, scenario := range scenarios {
		scenario(s)
	}
	return s.err
}

func addHelm(ctx context.Context, bin string, log io.Writer) error {
	helm, err := sandbox.Program(ctx, log, "helm")
	if err != nil {
		return err
	}
	return os.Symlink(helm, filepath.Join(bin, "helm"))
}
