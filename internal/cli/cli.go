// Package cli is the interlock command: flags in, text and an exit code out. The work is done by the features' packages.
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
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"interlock.dev/interlock/internal/cli/admincmd"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/cli/consolecmd"
	"interlock.dev/interlock/internal/cli/hookcmd"
	"interlock.dev/interlock/internal/cli/movecmd"
	"interlock.dev/interlock/internal/cli/pausecmd"
	"interlock.dev/interlock/internal/cli/readycmd"
)

// Main runs the process's command line, and returns its exit code.
func Main() int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal kills
	return execute(ctx, os.Args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr})
}

// Commands returns the tree of commands, for the reference page.
func Commands() *cobra.Command { return rootCommand(cmdutil.NewApp(genericiooptions.IOStreams{})) }

func execute(ctx context.Context, argv []string, streams genericiooptions.IOStreams) int {
	a := cmdutil.NewApp(streams)
	program, args := filepath.Base(argv[0]), argv[1:]
	switch {
	case strings.HasPrefix(program, "kubectl-"):
		a.Name = "kubectl interlock"
	case strings.HasPrefix(program, "kubectl_complete-"): // how kubectl asks a plugin for completions
		args = slices.Concat([]string{cobra.ShellCompRequestCmd}, args)
	}
	root := rootCommand(a)
	root.SetArgs(args)
	cmd, err := root.ExecuteContextC(ctx)
	return a.Exit(cmd, err)
}

func rootCommand(a *cmdutil.App) *cobra.Command {
	root := &cobra.Command{
		Use:   "interlock",
		Short: "Lifecycle control for Kubernetes objects",
		Long: `Lifecycle control for Kubernetes objects.

Exit codes: 0 done, 1 failed or refused, 2 bad usage or input, 3 timed out,
4 the cluster is unreachable or forbids it.`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: a.Name},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(a.ErrOut)
	a.AddConnectionFlags(root)

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title})
		for _, cmd := range commands {
			cmd.GroupID = title
			root.AddCommand(cmd)
		}
	}
	group("Trying it out:", admincmd.Demo(a), admincmd.Sandbox(a))
	group("In a browser:", consolecmd.UI(a), consolecmd.Console(a))
	group("Readiness:", readycmd.Status(a), readycmd.Wait(a))
	group("Pausing:", pausecmd.Pause(a), pausecmd.Resume(a), pausecmd.Paused(a))
	group("Hooks:", append([]*cobra.Command{hookcmd.Hooks(a), hookcmd.Runs(a), hookcmd.Request(a)}, hookcmd.Decisions(a)...)...)
	group("Waivers, history and notifications:", hookcmd.Waive(a), hookcmd.History(a), hookcmd.Notify(a))
	group("Moving:", movecmd.Move(a))
	group("Machines:", admincmd.Machines(a))
	group("Reconcilers:", admincmd.Render(a), admincmd.Convert(a))
	group("Administration:", admincmd.Doctor(a), admincmd.Profiles(a), admincmd.Operator(a), admincmd.Disarm(a), admincmd.Rearm(a))
	root.AddCommand(versionCommand(a))
	return root
}
