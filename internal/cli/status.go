package cli

import (
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/verdict"
	"interlock.dev/interlock/internal/wait"
)

type statusOptions struct {
	selection
	rules   ruleFiles
	detail  wait.Detail
	offline bool
	output  format
}

func (a *app) statusCommand() *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status (TYPE[,TYPE]... [NAME]... | TYPE/NAME... | -f FILE)",
		Short: "Show whether objects are ready, and why not",
		Long: `Show whether objects of any kind are ready, and why not. Nothing need be installed in the cluster.

The exit code is 0 whatever the states. To gate on them, use wait.`,
		Example: a.examples("status deploy,sts", "status deploy/web --tree", "status -f manifests/ --explain", "status --offline -f saved.yaml -o json"),
		RunE:    action(func(ctx context.Context, args []string) error { return a.status(ctx, o, args) }),
	}
	o.addFlags(cmd)
	o.rules.addFlag(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.detail.Children, "tree", false, "Also show what each object owns, and what that owns")
	cmd.Flags().BoolVar(&o.detail.Fields, "explain", false, "Also show which rule gave each verdict, and the fields that it read")
	cmd.Flags().BoolVar(&o.offline, "offline", false, "Judge the content of the files, with no cluster")
	return cmd
}

func (a *app) status(ctx context.Context, o statusOptions, args []string) error {
	if err := o.validate(args); err != nil {
		return err
	}
	if len(o.files) == 0 || !o.offline {
		return usagef("--offline needs --filename")
	}
	rules, err := a.readRules(o.rules, o.selection)
	if err != nil {
		return err
	}
	manifests, err := a.readManifests(o.selection)
	if err != nil {
		return err
	}
	items, err := wait.Offline(ctx, newJudge(profile.NewSet(rules, nil), verdict.DefinitionsIn(manifests)), manifests, o.detail)
	if err != nil {
		return err
	}
	if o.output != formatText {
		return printItems(a.Out, o.output, items)
	}
	return printStates(a.Out, items, false, o.detail.Fields)
}
