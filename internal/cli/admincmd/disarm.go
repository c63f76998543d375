package admincmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/disarm"
)

// rearmTimeout is ample for an operator that is running.
const rearmTimeout = 10 * time.Second

func Disarm(a *cmdutil.App) *cobra.Command {
	var (
		dry          cmdutil.DryRun
		yes          cmdutil.Consent
		uninstalling bool
	)
	cmd := &cobra.Command{
		Use:   "disarm",
		Short: "Let everything go, and stop enforcing Hooks",
		Long: `Let everything go, and stop enforcing Hooks: the break-glass, and the first step of uninstalling.

It removes Interlock's webhooks and finalizers, releases every hold but a move's and withdraws the reports,
whether or not the operator is alive. Hooks, Pauses, Profiles and Reconcilers are kept, and the operator stands down
until rearm. Holds that were taken with the pause command do not come back. No instance is deleted,
and a machine that is deleted before rearm leaves its instance behind.`,
		Example:           a.Examples("disarm --dry-run", "disarm --yes"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: cmdutil.Action(func(ctx context.Context, _ []string) error {
			ask := !bool(yes) && !bool(dry)
			if err := a.CanConfirm(); ask && err != nil {
				return err
			}
			c, err := a.Connect(ctx)
			if err != nil {
				return err
			}
			if ask {
				if err := a.Confirm(ctx, fmt.Sprintf("Disarm Interlock at %s? All that it has paused is resumed, and no Hook will guard anything until rearm.", c.Config.Host)); err != nil {
					return err
				}
			}
			return runDisarm(ctx, a, c, dry, uninstalling)
		}),
	}
	dry.AddFlag(cmd)
	yes.AddFlag(cmd)
	cmd.Flags().BoolVar(&uninstalling, "uninstalling", false, "Let the next install rearm by itself")
	return cmd
}

func Rearm(a *cmdutil.App) *cobra.Command {
	var dry cmdutil.DryRun
	cmd := &cobra.Command{
		Use:               "rearm",
		Short:             "Enforce Hooks and Pauses again after disarm",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE:              cmdutil.Action(func(ctx context.Context, _ []string) error { return runRearm(ctx, a, dry) }),
	}
	dry.AddFlag(cmd)
	return cmd
}

func runDisarm(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, dry cmdutil.DryRun, uninstalling bool) error {
	d := disarm.Disarmer{
		Live: c, Objects: c.Objects, DryRun: bool(dry), Uninstalling: uninstalling,
		Changed: func(line string) { a.Resultf("%s%s", line, dry.Suffix()) },
		Kept:    func(line string) { a.Resultf("%s", line) },
		Warn:    func(line string) { a.Warnf("%s", line) },
	}
	d.User, _ = c.User(ctx) // the name only informs, so an error must not stop a disarm
	switch result, err := d.Disarm(ctx); {
	case err != nil:
		return err
	case !result.Installed:
		a.Notef("Interlock is not installed here, and holds nothing.")
	case result.AlreadyDisarmed:
		a.Notef("Interlock was already disarmed %s.", result.Note)
	case !bool(dry):
		a.Notef("Interlock is disarmed until `%s rearm`. A command that was held and gave up must be repeated.", a.Name)
	}
	return nil
}

func runRearm(ctx context.Context, a *cmdutil.App, dry cmdutil.DryRun) error {
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	before, err := disarm.Rearm(ctx, dry.Client(c))
	switch {
	case err != nil:
		return err
	case before.Disarmed == "":
		a.Notef("Interlock is not disarmed.")
	default:
		a.Resultf("rearmed Interlock, which was disarmed %s%s", before.Disarmed, dry.Suffix())
	}
	if bool(dry) || !disarm.ExpectsWebhooks(before) {
		return nil
	}
	restored, err := disarm.AwaitWebhooks(ctx, c, rearmTimeout)
	if restored {
		a.Notef("The webhooks are in place. Each Hook is in effect once `kubectl get hooks` shows it Ready.")
	} else if err == nil { // no failure, since the operator may be started after a rearm
		a.Warnf("no operator put the webhooks back within %s. Nothing is guarded until one runs.", rearmTimeout)
	}
	return err
}
