package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks"
	"interlock.dev/interlock/internal/hooks/clusterapi"
	"interlock.dev/interlock/internal/hooks/controller/object"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/install"
	"interlock.dev/interlock/internal/kube"
	machinecontroller "interlock.dev/interlock/internal/machines/controller"
	"interlock.dev/interlock/internal/pause"
	pauses "interlock.dev/interlock/internal/pause/controller"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/reconciler"
	"interlock.dev/interlock/internal/report"
)

func (a *app) disarmCommand() *cobra.Command {
	var (
		dry          dryRun
		yes          consent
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
		Example:           a.examples("disarm --dry-run", "disarm --yes"),
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: action(func(ctx context.Context, _ []string) error {
			ask := !bool(yes) && !bool(dry)
			if err := a.canConfirm(); ask && err != nil {
				return err
			}
			c, err := a.connect(ctx)
			if err != nil {
				return err
			}
			if ask {
				if err := a.confirm(ctx, fmt.Sprintf("Disarm Interlock at %s? All that it has paused is resumed, and no Hook will guard anything until rearm.", c.host)); err != nil {
					return err
				}
			}
			return a.disarm(ctx, c, dry, uninstalling)
		}),
	}
	dry.addFlag(cmd)
	yes.addFlag(cmd)
	cmd.Flags().BoolVar(&uninstalling, "uninstalling", false, "Let the next install rearm by itself")
	return cmd
}

func (a *app) disarm(ctx context.Context, c *cluster, dry dryRun, uninstalling bool) error {
	installation, err := install.ReadInstallation(ctx, c)
	installed := err == nil
	if client.IgnoreNotFound(err) != nil {
		return err
	}
	webhooks, err := c.webhooks(ctx)
	if err != nil {
		return err
	}
	// These three only inform, so they must not stand in the way. The runs are read before the operator cancels them.
	user, _ := c.user(ctx)
	mutating := c.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, &admissionv1.MutatingWebhookConfiguration{}) == nil
	runs, err := c.runs(ctx)
	if err != nil && installed {
		a.warnf("cannot tell which runs are let go: %v", err)
	}

	now := time.Now()
	note := cmp.Or(installation.Disarmed, fmt.Sprintf("by %s at %s", cmp.Or(user, "an unknown user"), timestamp(now)))
	if uninstalling {
		note = strings.TrimSuffix(note, install.UntilReinstalled) + install.UntilReinstalled
	}
	if err := install.Disarm(ctx, dry.client(c), note); err != nil {
		return err
	}
	if webhooks != nil {
		a.resultf("removed ValidatingWebhookConfiguration %s%s", webhooks.Name, dry.suffix())
		for _, run := range (runFilter{}).apply(runs, now) {
			a.resultf("let go of %s (run %s)%s", hookrun.Describe(run.Spec.Object), run.Name, dry.suffix())
		}
	}
	if mutating {
		a.resultf("removed MutatingWebhookConfiguration %s%s", install.ConfigurationName, dry.suffix())
	}
	marked, err := hooks.MarkDisarmed(ctx, dry.client(c), note)
	for _, name := range marked {
		a.resultf("disarmed Hook %s%s", name, dry.suffix())
	}
	// Before the holds go, or an operator that has yet to see the mark could delete the instance of a machine that was paused.
	stillHeld := machinecontroller.Disarm(ctx, dry.client(c), note, func(done string) { a.resultf("%s%s", done, dry.suffix()) })
	stillHeld = errors.Join(stillHeld, a.releaseHolds(ctx, c, note, dry))
	switch err := errors.Join(err, a.stopReporting(ctx, c, note, dry)); {
	case stillHeld != nil:
		return fmt.Errorf("the webhooks are gone, but objects may still be paused; mend this and disarm again: %w", errors.Join(stillHeld, err))
	case err != nil:
		return fmt.Errorf("nothing is held any more, but a Hook, a Profile or a report may be out of date; mend this and disarm again: %w", err)
	case !installed:
		a.notef("Interlock is not installed here, and holds nothing.")
	case installation.Disarmed != "":
		a.notef("Interlock was already disarmed %s.", note)
	case !bool(dry):
		a.notef("Interlock is disarmed until `%s rearm`. A command that was held and gave up must be repeated.", a.name)
	}
	return nil
}

// releaseHolds lets go of every holder's claims but a move's, and then of the Reconcilers and Pauses.
func (a *app) releaseHolds(ctx context.Context, c *cluster, note string, dry dryRun) error {
	objects, err := c.objects()
	if err != nil {
		return err
	}
	board := pause.Client{Writer: claim.Writer{Client: dry.client(c), Live: c}, Objects: objects}
	// Only to save a read for each object. A release reads the Profiles that this lacks, and reports what fails.
	profiles, _ := a.clusterProfiles(ctx, objects)
	board.Profiles = profile.NewSet(nil, profiles)
	// The Hooks' own come first, since their finalizers and records go with them.
	errHooks := object.ReleaseAll(ctx, board.Writer, objects, func(id kube.ID) { a.resultf("removed the holds and finalizers of Hooks from %s%s", id, dry.suffix()) })
	errHooks = errors.Join(errHooks, clusterapi.Unregister(ctx, dry.client(c), objects, func(name string) { a.resultf("removed ExtensionConfig %s%s", name, dry.suffix()) }))
	held, gaps, err := board.FindClaimed(ctx, pause.Search{})
	for _, gap := range gaps {
		a.warnf("holds may be left in %s", gap)
	}
	errs := []error{errHooks, err}
	for _, object := range held {
		record, _ := claim.Read(object) // the release reports its error
		for _, cl := range record.Claims(claim.Claim.ByMove) {
			a.resultf("kept the hold of %s on %s; finish that move, or roll it back", cl.Holder, kube.IDOf(object))
		}
	}
	for _, item := range board.ReleaseAll(ctx, held, func(c claim.Claim) bool { return !c.ByMove() }) {
		if item.UnknownSwitch() { // anyone can write such a record, so it must not fail an uninstall
			a.warnf("%v.", item.Err)
			continue
		}
		switch errs = append(errs, item.Err); {
		case item.State == pause.Resumed && item.Message == "":
			a.resultf("released %s%s", kube.IDOf(item.Object), dry.suffix())
		case item.Err == nil:
			a.resultf("released %s: %s%s", kube.IDOf(item.Object), item.Message, dry.suffix())
		}
	}
	errs = append(errs, reconciler.Disarm(ctx, dry.client(c), c, objects, note, func(name string) { a.resultf("disarmed Reconciler %s%s", name, dry.suffix()) }))
	return errors.Join(append(errs, pauses.Disarm(ctx, dry.client(c), board, note, func(done string) { a.resultf("%s%s", done, dry.suffix()) }))...)
}

// stopReporting comes last, since it takes a write for each report.
func (a *app) stopReporting(ctx context.Context, c *cluster, note string, dry dryRun) error {
	config, err := a.restConfig()
	if err != nil {
		return err
	}
	marked, err := report.MarkDisarmed(ctx, dry.client(c), note)
	for _, name := range marked {
		a.resultf("disarmed Profile %s%s", name, dry.suffix())
	}
	return errors.Join(err, report.WithdrawAll(ctx, c, config, bool(dry), func(kind schema.GroupKind, reports int) {
		a.resultf("withdrew the reports on %s: %d%s", kind, reports, dry.suffix())
	}))
}

// webhooks returns our webhook configuration, or nil if there is none.
func (c *cluster) webhooks(ctx context.Context) (*admissionv1.ValidatingWebhookConfiguration, error) {
	var configuration admissionv1.ValidatingWebhookConfiguration
	switch err := c.Get(ctx, client.ObjectKey{Name: install.ConfigurationName}, &configuration); {
	case apierrors.IsNotFound(err):
		return nil, nil
	case err != nil:
		return nil, fmt.Errorf("reading ValidatingWebhookConfiguration %s: %w", install.ConfigurationName, err)
	}
	return &configuration, nil
}
