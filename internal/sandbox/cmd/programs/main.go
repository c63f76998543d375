// Command programs gets the sandbox's programs ahead of time, so that no test has to wait for them.
// Its arguments name the programs; with none it gets all.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"interlock.dev/interlock/internal/sandbox"
)

func main() {
	module := flag.String("from", "", "build them as this module pins them, and print a directory for KUBEBUILDER_ASSETS")
	flag.Parse()
	if err := run(*module); err != nil {
		fmt.Fprintln(os.Stderr, "programs:", err)
		os.Exit(1)
	}
}

func run(module string) error {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	if module == "" {
		return sandbox.Build(ctx, os.Stderr, flag.Args()...)
	}
	dir, err := sandbox.BuildFrom(ctx, os.Stderr, module, flag.Args()...)
	if err == nil {
		fmt.Println(dir)
	}
	return err
}
