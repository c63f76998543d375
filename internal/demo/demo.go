// Package demo is `interlock demo` and `interlock sandbox`: Interlock at work on a local control plane.
//
// Every command that the demo prints is run, and what follows is that command's output.
package demo

import (
	"context"
	"fmt"
	"io"
	"os"

	"interlock.dev/interlock/internal/sandbox"
)

// Play tells a story to out, and fails as soon as a command does not do what the story says. Progress goes to log.
// The story of Cluster API needs Go and a checkout, to build its controller.
func Play(ctx context.Context, clusterAPI bool, out, log io.Writer) error {
	// They are played in order, on one cluster.
	chapters := []func(*stage){waitForARelease, holdADelete}
	if clusterAPI {
		chapters = []func(*stage){holdAScaleUp, retireAMachine, pauseACluster}
	}
	p, err := start(ctx, sandbox.Options{ClusterAPI: clusterAPI, Log: log}, nil)
	if err != nil {
		return err
	}
	defer p.stop()
	dir, err := os.MkdirTemp(p.cluster.Dir, "demo-")
	if err != nil {
		return fmt.Errorf("making the demo's directory: %w", err)
	}
	s := &stage{ctx: ctx, cluster: p.cluster, out: out, dir: dir, bin: p.bin}
	for _, chapter := range chapters {
		chapter(s)
	}
	return s.err
}
