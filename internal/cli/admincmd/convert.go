package admincmd

import (
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/reconciler"
)

func Convert(a *cmdutil.App) *cobra.Command {
	var s cmdutil.Selection
	var output cmdutil.Format
	cmd := &cobra.Command{
		Use:   "convert -f CONTROLLER",
		Short: "Turn Metacontroller's controllers into Reconcilers",
		Long: `Print a Reconciler for each CompositeController and DecoratorController in the files. Their servers stay as they are.

The cluster is asked only for a kind that is neither built in nor defined by a CRD in the files. Other objects are
ignored. If anything cannot be carried over, nothing is printed.`,
		Example: a.Examples("convert -f controller.yaml -f crd.yaml", "convert -f manifests/ | kubectl apply -f -"),
		RunE:    cmdutil.Action(func(ctx context.Context, args []string) error { return runConvert(ctx, a, s, output, args) }),
	}
	s.AddFileFlags(cmd)
	output.AddFlag(cmd)
	return cmd
}

func runConvert(ctx context.Context, a *cmdutil.App, s cmdutil.Selection, output cmdutil.Format, args []string) error {
	if len(s.Files) == 0 || len(args) > 0 {
		return cmdutil.Usagef("give a CompositeController or a DecoratorController, each file with --filename")
	}
	objects, err := readWithReconcilerCRD(ctx, a, s)
	if err != nil {
		return err
	}
	conversion, err := reconciler.Convert(ctx, objects, func(ctx context.Context) ([]kube.Resource, error) {
		c, err := a.Connect(ctx)
		if err != nil {
			return nil, err
		}
		served, _, err := c.Objects.All(ctx)
		return served, err
	})
	if err != nil {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	for _, warning := range conversion.Warnings {
		a.Warnf("%s", warning)
	}
	if output == cmdutil.FormatJSON { // a List, so that kubectl takes it
		return cmdutil.PrintDocument(a.Out, output, map[string]any{"apiVersion": "v1", "kind": "List", "items": conversion.Reconcilers})
	}
	for _, r := range conversion.Reconcilers {
		if err := cmdutil.PrintDocument(a.Out, cmdutil.FormatYAML, r); err != nil {
			return err
		}
	}
	return nil
}
