package cli

import (
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/wait"
)

type statusOptions struct {
	jobOptions
	detail  wait.Detail
	offline bool
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status (TYPE[,TYPE]... [NAME]... | TYPE/NAME... | -f FILE)",
		Short: "Show whether objects are ready, and why not",
		Long: `Show whether objects of any kind are ready, and why not. Nothing need be installed in the cluster.

The exit code is 0 whatever the states. To gate on them, use wait.`,
		Example:           a.examples("status deploy,sts", "status deploy/web --tree", "status -f manifests/ --explain", "status --offline -f saved.yaml -o json"),
		ValidArgsFunction: a.completeTypes,
		RunE:              action(func(ctx context.Context, args []string) error { return a.status(ctx, o, args) }),
	}
	o.addFlags(cmd)
	cmd.Flags().BoolVar(&o.detail.Children, "tree", false, "Also show what hangs from each object")
	cmd.Flags().BoolVar(&o.detail.Fields, "explain", false, "Also show which rule gave each verdict, and the fields that it read")
	cmd.Flags().BoolVar(&o.offline, "offline", false, "Judge the content of the files, with no cluster")
	return cmd
}

func (a *app) status(ctx context.Context, o statusOptions, args []string) error {
	if err := o.validate(args); err != nil {
		return err
	}
	if o.offline && len(o.files) == 0 {
		return usagef("--offline needs --filename")
	}
	in, err := a.readJobInput(ctx, o.jobOptions)
	if err != nil {
		return err
	}
	var items []wait.Item
	if o.offline {
		if err := wait.CheckSpelling(ctx, nil, in.rules, in.manifests); err != nil {
			return jobError(err)
		}
		items, err = wait.Offline(ctx, profile.NewSet(in.rules, nil), in.manifests, o.detail)
	} else {
		items, err = a.liveStatus(ctx, o, args, in)
	}
	if err != nil {
		return err
	}
	if o.output != formatText {
		return printItems(a.Out, o.output, items)
	}
	if o.offline && len(items) == 0 {
		a.notef("The input has no objects.")
	}
	return printStates(a.Out, items, o.allNamespaces, o.detail.Fields)
}

func (a *app) liveStatus(ctx context.Context, o statusOptions, args []string, in input) ([]wait.Item, error) {
	c, err := a.connect(ctx)
	if err != nil {
		return nil, err
	}
	job, err := a.newJob(ctx, c, o.jobOptions, args, in)
	if err != nil {
		return nil, err
	}
	report, err := job.Status(ctx, o.detail)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, jobError(err)
	}
	for _, lack := range report.Lacks {
		a.notef("Nothing to show: %s.", lack)
	}
	return report.Items, nil
}
