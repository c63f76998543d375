// Package readycmd has the commands status and wait.
package readycmd

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/wait"
)

type statusOptions struct {
	options
	detail  wait.Detail
	offline bool
	output  cmdutil.Format
}

func Status(a *cmdutil.App) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status (TYPE[,TYPE]... [NAME]... | TYPE/NAME... | -f FILE | -k DIR)",
		Short: "Show whether objects are ready, and why not",
		Long: `Show whether objects of any kind are ready, and why not. Nothing need be installed in the cluster.

The exit code is 0 whatever the states. To gate on them, use wait.`,
		Example:           a.Examples("status deploy,sts", "status deploy/web --tree", "status -f manifests/ --explain", "status --offline -f saved.yaml -o json"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runStatus(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	o.output.AddFlag(cmd)
	cmd.Flags().BoolVar(&o.detail.Children, "tree", false, "Also show what hangs from each object")
	cmd.Flags().BoolVar(&o.detail.Fields, "explain", false, "Also show which rule gave each verdict, and the fields that it read")
	cmd.Flags().BoolVar(&o.offline, "offline", false, "Judge the content of the files, with no cluster")
	return cmd
}

func runStatus(ctx context.Context, a *cmdutil.App, o statusOptions, args []string) error {
	if err := o.Validate(args); err != nil {
		return err
	}
	if o.offline && !o.hasManifests() {
		return cmdutil.Usagef("--offline needs --filename or --kustomize")
	}
	in, err := readInput(ctx, a, o.options)
	if err != nil {
		return err
	}
	var items []wait.Item
	if o.offline {
		if err := wait.CheckSpelling(ctx, nil, in.rules, in.manifests); err != nil {
			return withExitCode(err)
		}
		items, err = wait.Offline(ctx, profile.NewSet(in.rules, nil), in.manifests, o.selector(), o.detail)
	} else {
		items, err = liveStatus(ctx, a, o, args, in)
	}
	if err != nil {
		return err
	}
	if o.output != cmdutil.FormatText {
		return cmdutil.PrintItems(a.Out, o.output, items)
	}
	if o.offline && len(items) == 0 {
		a.Notef("The input has no objects, or none that matches.")
	}
	return cmdutil.PrintStates(a.Out, items, o.AllNamespaces, o.detail.Fields)
}

func liveStatus(ctx context.Context, a *cmdutil.App, o statusOptions, args []string, in input) ([]wait.Item, error) {
	c, err := a.Connect(ctx)
	if err != nil {
		return nil, err
	}
	waiter, err := newWaiter(ctx, a, c, o.options, args, in)
	if err != nil {
		return nil, err
	}
	report, err := waiter.Status(ctx, o.detail)
	if err := cmp.Or(err, ctx.Err()); err != nil {
		return nil, withExitCode(err)
	}
	for _, lack := range report.Lacks {
		a.Notef("Nothing to show: %s.", lack)
	}
	return report.Items, nil
}
