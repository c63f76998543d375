// Command demo shows Interlock at work on a local control plane. Run it with `make demo` or `make demo-capi`.
//
// Every command that it prints is run, and what follows is that command's output.
// It exits with status 1 as soon as a command does not do what the story says.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/go-logr/logr"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/sandbox"
)

func main() {
	clusterAPI := flag.Bool("cluster-api", false, "show Interlock with Cluster API")
	flag.Parse()
	log.SetLogger(logr.Discard()) // envtest complains if there is none
	if err := run(*clusterAPI); err != nil {
		fmt.Fprintln(os.Stderr, "\ndemo:", err)
		os.Exit(1)
	}
}

func run(clusterAPI bool) (err error) {
	// They are played in order, on one cluster.
	chapters := []func(*stage){waitForARelease, holdADelete}
	if clusterAPI {
		chapters = []func(*stage){holdAScaleUp, retireAMachine, pauseACluster}
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	defer func() {
		if err != nil && ctx.Err() != nil {
			err = context.Cause(ctx) // whatever failed, that is why
		}
	}()

	fmt.Fprintln(os.Stderr, "Starting a control plane, a simulated Node and the operator...")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Pods: true, ClusterAPI: clusterAPI})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	if _, err := cluster.StartOperator(ctx); err != nil {
		return err
	}
	if clusterAPI {
		driver, err := cluster.StartDriver(ctx)
		if err != nil {
			return err
		}
		defer driver.Stop()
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
