package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/wait"

	"interlock.dev/interlock/internal/install"
)

// rearmPatience is ample for an operator that is running.
const rearmPatience = 10 * time.Second

func (a *app) rearmCommand() *cobra.Command {
	var dry dryRun
	cmd := &cobra.Command{
		Use:               "rearm",
		Short:             "Enforce Hooks and Pauses again after disarm",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              action(func(ctx context.Context, _ []string) error { return a.rearm(ctx, dry) }),
	}
	dry.addFlag(cmd)
	return cmd
}

func (a *app) rearm(ctx context.Context, dry dryRun) error {
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	installation, err := install.ReadInstallation(ctx, c)
	if apierrors.IsNotFound(err) {
		return errNotInstalled
	} else if err != nil {
		return err
	}
	if installation.Disarmed == "" {
		a.notef("Interlock is not disarmed.")
	} else {
		if err := install.Rearm(ctx, dry.client(c)); err != nil {
			return err
		}
		a.resultf("rearmed Interlock, which was disarmed %s%s", installation.Disarmed, dry.suffix())
	}
	if operator, known := installation.Operator(); bool(dry) || known && !slices.Contains(operator.Features, "hooks") {
		return nil
	}
	return a.awaitWebhooks(ctx, c)
}

// awaitWebhooks only warns of a missing operator: rearming before starting one is a fair order.
func (a *app) awaitWebhooks(ctx context.Context, c *cluster) error {
	patience, cancel := context.WithTimeout(ctx, rearmPatience)
	defer cancel()
	err := wait.PollUntilContextCancel(patience, 100*time.Millisecond, true, func(context.Context) (bool, error) {
		webhooks, err := c.webhooks(ctx)
		// The install manifest makes an empty configuration. The operator's has an owner.
		return webhooks != nil && len(webhooks.OwnerReferences) > 0, err
	})
	switch {
	case err == nil:
		a.notef("The webhooks are in place. Each Hook is in effect once `kubectl get hooks` shows it Ready.")
	case wait.Interrupted(err) && ctx.Err() == nil:
		a.warnf("no operator put the webhooks back within %s. Nothing is guarded until one runs.", rearmPatience)
	default:
		return err
	}
	return nil
}
