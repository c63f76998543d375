// Package admincmd has the commands that run, inspect and disarm Interlock, and those for authors of Profiles and Reconcilers.
package admincmd

import (
	"context"
	"log/slog"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/operator"
)

func Operator(a *cmdutil.App) *cobra.Command {
	var (
		options   operator.Options
		verbosity uint8
	)
	cmd := &cobra.Command{
		Use:   "operator --webhook-url URL",
		Short: "Run the operator",
		Long: `Run the operator, which puts Interlock's kinds into effect, until it is told to stop.

It uses the kubeconfig as kubectl does, or in a Pod that has none, the Pod's service account.`,
		Example:           a.Examples("operator --webhook-url https://localhost:9443 --install-crds"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cmdutil.Action(func(ctx context.Context, _ []string) error {
			if err := options.Validate(); err != nil {
				return cmdutil.WithCode(cmdutil.ExitUsage, err)
			}
			config, err := a.RESTConfig()
			if err != nil {
				return err
			}
			logger := logr.FromSlogHandler(slog.NewTextHandler(a.ErrOut, &slog.HandlerOptions{Level: -slog.Level(verbosity)}))
			log.SetLogger(logger)
			klog.SetLoggerWithOptions(logger, klog.ContextualLogger(true))

			// Being told to stop is no failure, even halfway through starting.
			if err := operator.Run(logr.NewContext(ctx, logger), config, options); err != nil && ctx.Err() == nil {
				return err
			}
			return nil
		}),
	}
	options.AddFlags(cmd.Flags()) // its --namespace hides the connection's
	cmd.Flags().Uint8VarP(&verbosity, "v", "v", 0, "How much to log: higher is more")
	return cmd
}
