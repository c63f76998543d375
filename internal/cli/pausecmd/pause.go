// Package pausecmd has the commands pause, resume and paused.
package pausecmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
)

type pauseOptions struct {
	options
	reason                string
	timeout               time.Duration
	strict, stopWorkloads bool
}

func Pause(a *cmdutil.App) *cobra.Command {
	var o pauseOptions
	cmd := &cobra.Command{
		Use:   "pause (TYPE/NAME... | TYPE -l SELECTOR | -f FILE)",
		Short: "Freeze an object and all that hangs from it",
		Long: `Freeze an object and all that hangs from it, each through its own controller's switch. Nothing need be installed.

Each object ends as Confirmed (its controller has acknowledged), Set (the switch is on) or Unsupported
(it has no known switch). It is safe to repeat, also after an interruption.

Paused descendants, such as the Deployments under a Flux Kustomization, roll out no change. To stop GitOps
and still apply a hotfix, use --scope Self.`,
		Example:           a.Examples("pause cluster/prod --reason 'etcd upgrade'", "pause kustomization/apps -n flux-system --scope Self", "pause helmrelease/shop --dry-run"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runPause(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why, for whoever finds the objects paused")
	cmd.Flags().DurationVar(&o.timeout, "timeout", 30*time.Second, "How long to wait for acknowledgements, in all; then the rest is paused without waiting")
	cmd.Flags().BoolVar(&o.strict, "strict", false, "Fail if something that has a controller is unsupported, or could not be looked for")
	cmd.Flags().BoolVar(&o.stopWorkloads, "stop-workloads", false, "Use the switches that stop workloads, such as a Job's suspend, which deletes its Pods")
	return cmd
}

func runPause(ctx context.Context, a *cmdutil.App, o pauseOptions, args []string) error {
	switch {
	case len(o.reason) > claim.MaxReason:
		return cmdutil.Usagef("--reason has %d bytes, and the limit is %d", len(o.reason), claim.MaxReason)
	case o.timeout < 0:
		return cmdutil.Usagef("--timeout must not be negative")
	case strings.Contains(o.holder, "/"):
		return cmdutil.Usagef("--holder must not have a slash: such names are Interlock's own")
	}
	c, rules, err := o.connect(ctx, a, args)
	if err != nil {
		return err
	}
	ids, err := a.Roots(c, o.Selection, args)
	if err != nil {
		return err
	}
	client, err := o.client(ctx, a, c, rules)
	if err != nil {
		return err
	}
	user, err := c.User(ctx)
	if err != nil {
		return err
	}
	roots := make([]*unstructured.Unstructured, len(ids))
	for i, id := range ids {
		roots[i], err = client.Get(ctx, id)
		if err != nil {
			return fmt.Errorf("%s: %w", id, err)
		}
	}

	client.StopWorkloads = o.stopWorkloads
	pauser := pause.Pauser{
		Client: client, Scope: o.scope.PauseScope, Timeout: o.timeout, DryRun: bool(o.dryRun), Progress: awaitProgress(a),
		Claim: claim.Claim{Holder: o.holder, User: user, Reason: o.reason, Since: metav1.Now()},
	}
	result, err := pauser.Pause(ctx, roots)
	items := slices.DeleteFunc(result.Items, func(i *pause.Item) bool { return i.State == "" })
	if ctx.Err() != nil {
		a.Notef("Some objects may be paused. Repeat the command to finish, or use `%s resume` to undo it.", a.Name)
		return ctx.Err()
	}
	failed := failuresOf(items)
	for _, err := range []error{err, printItems(a, o.output, items)} {
		if err != nil {
			failed = append(failed, err)
		}
	}
	reportGaps(a, result.Gaps)
	advise(a, o, items)
	adviseOnHotfix(ctx, a, client, o, roots, items, resumeDescendantsAdvice(a, o, ids, len(rules) > 0))
	if idle := someOf(items, func(i *pause.Item) bool { return client.StoppedInVain(ctx, i) }); idle != "" {
		a.Warnf("%s is paused as well, so its controller may stop nothing until that is resumed.", idle)
	}
	printTotals(a, items, o.dryRun)

	if !o.scope.Includes(0) && len(failed) == 0 && !slices.ContainsFunc(items, (*pause.Item).Paused) {
		failed = append(failed, errors.New("nothing is paused, since no descendant has a switch that may be used; --scope Tree includes the object itself"))
	}
	if roots := someOf(items, func(i *pause.Item) bool { return i.Depth == 0 && !i.Paused() && i.Err == nil }); roots != "" {
		failed = append(failed, fmt.Errorf("%s is not paused; a Profile can name its switch, and --stop-workloads allows one that stops it", roots))
	}
	if o.strict {
		if active := someOf(items, func(i *pause.Item) bool { return i.State == pause.Unsupported && client.Active(ctx, i) }); active != "" {
			failed = append(failed, fmt.Errorf("--strict: controllers still act on %s", active))
		} else if len(result.Gaps) > 0 {
			failed = append(failed, errors.New("--strict: objects may have been missed"))
		}
	}
	return failed.OrNil()
}

// awaitProgress prints what is awaited once a second has passed, and again when that changes.
func awaitProgress(a *cmdutil.App) func([]*pause.Item) {
	var said string
	quietUntil := time.Now().Add(time.Second)
	return func(awaited []*pause.Item) {
		if what := someOf(awaited, (*pause.Item).Awaited); what != said && time.Now().After(quietUntil) {
			said, quietUntil = what, time.Now().Add(2*time.Second)
			a.Notef("Waiting for an acknowledgement of %s", what)
		}
	}
}

func advise(a *cmdutil.App, o pauseOptions, items []*pause.Item) {
	for _, item := range items {
		if item.Override != nil {
			a.Warnf("the pause of %s had been changed: %s. It is on now, and resume will put that value back.", kube.IDOf(item.Object), item.Override)
		}
	}
	warnOfResume(a, items)
	if unacknowledged := someOf(items, (*pause.Item).Awaited); unacknowledged != "" && !o.dryRun {
		a.Warnf("no acknowledgement came within %s for %s; check that the controller runs.", o.timeout, unacknowledged)
	}
	if risky := someOf(items, (*pause.Item).Orphans); risky != "" {
		a.Warnf("deleting %s while paused would orphan what it manages; resume first.", risky)
	}
}
