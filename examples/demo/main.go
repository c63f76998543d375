// Command demo shows Interlock at work on a local control plane. Run it with `make demo`.
//
// Every command that it prints is run, and what follows is that command's output.
// It exits with status 1 as soon as a command does not do what the story says.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/sandbox"
)

// chapters are played in order, on one cluster.
var chapters = []func(*stage){
	waitForARelease,
	holdADelete,
}

func main() {
	log.SetLogger(logr.Discard()) // envtest complains if there is none
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx) // whatever failed, that is why
		}
	}()

	fmt.Fprintln(os.Stderr, "Starting a control plane, a simulated Node and the operator...")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Pods: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if _, err := cluster.StartOperator(ctx); err != nil {
		return err
	}
	s, err := newStage(ctx, cluster)
	if err != nil {
		return err
	}
	for _, chapter := range chapters {
		chapter(s)
	}
	return s.err
}
