// Package cli is the interlock command: flags in, text and an exit code out. The work is done by the jobs' packages.
//
// Results go to standard output; progress, hints and warnings go to standard error.
package cli

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// Main runs the process's command line, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return execute(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// Commands returns the tree of commands, for the reference page.
func Commands() *cobra.Command { return newApp(genericiooptions.IOStreams{}).rootCommand() }

// app is what all commands share.
type app struct {
	genericiooptions.IOStreams
	// name is how the user calls us, for the commands that we suggest.
	name       string
	connection *genericclioptions.ConfigFlags
}

func newApp(streams genericiooptions.IOStreams) *app {
	return &app{IOStreams: streams, name: "interlock", connection: genericclioptions.NewConfigFlags(true)}
}

func execute(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	a := newApp(streams)
	program, args := filepath.Base(argv[0]), argv[1:]
	switch {
	case strings.HasPrefix(program, "kubectl-"):
		a.name = "kubectl interlock"
	case strings.HasPrefix(program, "kubectl_complete-"): // how kubectl asks a plugin for completions
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	root := a.rootCommand()
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.exit(cmd, err)
}

func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "interlock",
		Short: "Lifecycle control for Kubernetes objects",
		Long: `Lifecycle control for Kubernetes objects.

Exit codes: 0 done, 1 failed or refused, 2 bad usage or input, 3 timed out,
4 the cluster is unreachable or forbids it.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	a.addConnectionFlags(root)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Trying it out:", a.demoCommand(), a.sandboxCommand())
	group("Readiness:", a.statusCommand(), a.waitCommand())
	group("Pausing:", a.pauseCommand(), a.resumeCommand(), a.pausedCommand())
	group("Hooks:", a.hooksCommand(), a.runsCommand(), a.decideCommand(approve), a.decideCommand(deny), a.decideCommand(skip), a.decideCommand(retry))
	group("Moving:", a.moveCommand())
	group("Machines:", a.machinesCommand())
	group("Reconcilers:", a.renderCommand())
	group("Administration:", a.doctorCommand(), a.profilesCommand(), a.operatorCommand(), a.disarmCommand(), a.rearmCommand())
	root.AddCommand(a.versionCommand())
	return root
}

// examples formats command lines for a command's help.
func (a *app) examples(lines ...string) string {
	prefix := "  " + a.name + " "
	return prefix + strings.Join(lines, "\n"+prefix)
}
