// Command sandbox runs a local control plane with the operator until it is interrupted.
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
	buildOnly := flag.Bool("build", false, "only build the control plane's programs")
	flag.Parse()
	log.SetLogger(logr.Discard()) // envtest complains if there is none

	if err := run(*buildOnly, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "sandbox:", err)
		os.Exit(1)
	}
}

func run(buildOnly bool, operatorArgs []string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if err := sandbox.Build(ctx, os.Stderr); err != nil || buildOnly {
		return err
	}

	fmt.Fprintln(os.Stderr, "Starting the control plane and the operator...")
	cluster, err := sandbox.Start(ctx, sandbox.Options{Pods: true})
	if err != nil {
		return err
	}
	defer cluster.Stop()
	operator, err := cluster.StartOperator(ctx, operatorArgs...)
	if err != nil {
		return err
	}
	driver, err := cluster.StartDriver(ctx)
	if err != nil {
		return err
	}
	defer driver.Stop()
	bin, err := cluster.BinDir(ctx)
	if err != nil {
		return err
	}

	fmt.Fprint(os.Stderr, "The sandbox is ready. In another terminal:\n\n")
	fmt.Printf("export KUBECONFIG=%q KUBECACHEDIR=%q\n", cluster.Kubeconfig, cluster.Dir+"/cache")
	fmt.Printf("export PATH=%q\n", bin+":$PATH")
	fmt.Fprintf(os.Stderr, "\nThe operator logs to %s\nCtrl-C stops everything and removes its files.\n", operator.LogFile())
	<-ctx.Done()
	return nil
}
