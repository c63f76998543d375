// Package cli is the interlock command: flags in, text and an exit code out. The work is done by the jobs' packages.
//
// Results go to standard output; progress, hints and warnings go to standard error.
package cli

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/text"
)

// Main runs the process's command line, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return execute(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams
	// name is how the user calls us, for the commands that we suggest.
	name       string
	connection *genericclioptions.ConfigFlags
}

func execute(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	a := &app{IOStreams: streams, name: "interlock", connection: genericclioptions.NewConfigFlags(true)}
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl-") {
		a.name = "kubectl interlock"
	}
	root := a.rootCommand()
	root.SetArgs(argv[1:])
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil {
		return exitDone
	}
	fmt.Fprintln(a.ErrOut, "error:", text.Line(err.Error()))
	fmt.Fprintf(a.ErrOut, "See '%s --help'.\n", cmd.CommandPath())
	return exitCode(err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:           "interlock",
		Short:         "Lifecycle control for Kubernetes objects",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	a.connection.AddFlags(root.PersistentFlags())
	root.AddCommand(a.operatorCommand())
	return root
}
