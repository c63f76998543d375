package admincmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/demo"
)

const localClusterHelp = `The control plane is real, and listens only on loopback. Its Node is simulated, so no container runs.
Your kubeconfig is neither read nor changed. The programs come from $KUBEBUILDER_ASSETS, your cache
directory, conda-forge if micromamba is on the PATH, or their official downloads, in that order.`

func Demo(a *cmdutil.App) *cobra.Command {
	var clusterAPI, ui bool
	cmd := &cobra.Command{
		Use:               "demo",
		Short:             "Watch Interlock at work on a local cluster",
		Long:              "Start a local cluster, wait for a release, hold a delete for a backup and an approval, and hold a Helm upgrade.\n\n" + localClusterHelp,
		Example:           a.Examples("demo", "demo --ui"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: onLocalCluster(a, func(ctx context.Context, _ []string) error {
			if ui {
				return demo.Console(ctx, a.Out, a.ErrOut)
			}
			return demo.Run(ctx, clusterAPI, a.Out, a.ErrOut)
		}),
	}
	cmd.Flags().BoolVar(&clusterAPI, "cluster-api", false, "Show Cluster API waiting for Hooks instead. It is built from source, so this needs Go and a clone of Interlock")
	cmd.Flags().BoolVar(&ui, "ui", false, "Leave the cluster running with something on every page of the console, and print a URL for each of its users")
	cmd.MarkFlagsMutuallyExclusive("cluster-api", "ui")
	return cmd
}

func Sandbox(a *cmdutil.App) *cobra.Command {
	return &cobra.Command{
		Use:     "sandbox [-- OPERATOR-FLAGS]",
		Short:   "Run a local cluster with the operator, until Ctrl-C",
		Long:    "Run a local cluster with the operator until Ctrl-C, and print the shell commands that reach it.\n\n" + localClusterHelp,
		Example: a.Examples("sandbox", "sandbox -- -v 2"),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 && cmd.ArgsLenAtDash() != 0 {
				return errors.New("sandbox takes no arguments; put the operator's flags after --")
			}
			return nil
		},
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: onLocalCluster(a, func(ctx context.Context, args []string) error {
			return demo.Sandbox(ctx, args, a.Out, a.ErrOut)
		}),
	}
}

// onLocalCluster is cmdutil.Action for a command that starts its own cluster, where advice about the kubeconfig would mislead.
func onLocalCluster(a *cmdutil.App, run func(ctx context.Context, args []string) error) func(*cobra.Command, []string) error {
	return cmdutil.Action(func(ctx context.Context, args []string) error {
		a.SetUpLogs()
		if err := run(ctx, args); err != nil {
			return cmdutil.WithCode(cmdutil.ExitFailed, err)
		}
		return nil
	})
}
