package readycmd

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/wait"
)

const acceptMoved = "Moved"

type waitOptions struct {
	options
	output                waitOutput
	local                 bool
	timeout               time.Duration
	until, failOn, accept []string
}

func Wait(a *cmdutil.App) *cobra.Command {
	var o waitOptions
	cmd := &cobra.Command{
		Use:   "wait (TYPE/NAME... | TYPE[,TYPE]... (NAME... | -l SELECTOR | --all) | -f FILE | -k DIR)",
		Short: "Wait until objects are ready, or one fails",
		Long: `Wait until objects of any kind are all ready, or one fails. Nothing need be installed in the cluster.

Objects, and even their kinds, may arrive late. Stale status is never believed.
The exit code is 0 when all are done, 1 as soon as one has failed for sure, and 3 at the timeout.

--for and --fail-on take condition=TYPE[=STATUS], jsonpath=PATH[=VALUE], cel=EXPRESSION, create and delete.`,
		Example: a.Examples("wait deploy/web job/migrate", "wait -f manifests/ --timeout 10m", "wait deploy,sts -l app=shop",
			"wait database/orders --for condition=Online --fail-on condition=Broken", "wait pvc --all --for delete"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runWait(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	o.output.AddFlags(cmd)
	o.addKubectlFlags(cmd)
	cmd.Flags().DurationVar(&o.timeout, "timeout", 5*time.Minute, "Give up after this long; 0 checks once, and a negative value waits for a week")
	cmd.Flags().StringArrayVar(&o.until, "for", nil, "Wait for this in the place of Ready; if repeated, for all")
	cmd.Flags().StringArrayVar(&o.failOn, "fail-on", nil, "Also fail on this; if repeated, on any")
	cmd.Flags().StringSliceVar(&o.accept, "accept", nil, "Also count this as done: Suspended, or Moved for a Ready status that a move has copied")
	cmdutil.CompleteFlag(cmd, "accept", cobra.FixedCompletions([]string{string(readiness.Suspended), acceptMoved}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

// addKubectlFlags lets a line that was written for kubectl wait run as it is. These flags are about kubectl itself.
func (o *waitOptions) addKubectlFlags(cmd *cobra.Command) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	for _, name := range []string{"kuberc", "log-flush-frequency", "profile", "profile-output", "vmodule"} {
		flags.String(name, "", "Has no effect")
	}
	flags.Bool("match-server-version", false, "Has no effect")
	flags.BoolVar(&o.local, "local", false, "Must be false")
	flags.VisitAll(func(f *pflag.Flag) { f.Hidden = true })
	cmd.Flags().AddFlagSet(flags)
}

func (o *waitOptions) Validate(args []string) error {
	if err := o.options.Validate(args); err != nil {
		return err
	}
	if o.local {
		return cmdutil.Usagef("--local cannot wait for anything; to judge files, use status --offline")
	}
	if !namesObjects(args) && !o.hasManifests() && !o.all && o.Selector == "" && o.fieldSelector == "" {
		return cmdutil.Usagef("%s is a type: name an object, as in %[1]s/NAME, or select some with -l or --all", args[0])
	}
	return nil
}

// limit is how long to wait. It is zero for a single check.
func (o *waitOptions) limit() time.Duration {
	if o.timeout < 0 {
		return 7 * 24 * time.Hour // as in kubectl
	}
	return o.timeout
}

func (o *waitOptions) goal() (goal wait.Goal, err error) {
	for _, state := range o.accept {
		switch {
		case strings.EqualFold(state, string(readiness.Suspended)):
			goal.AcceptSuspended = true
		case strings.EqualFold(state, acceptMoved):
			goal.AcceptMoved = true
		default:
			return goal, fmt.Errorf("--accept takes only Suspended and Moved, not %q", state)
		}
	}
	goal.For, err = parseConditions("--for", o.until)
	if err != nil {
		return goal, err
	}
	goal.FailOn, err = parseConditions("--fail-on", o.failOn)
	if err != nil {
		return goal, err
	}
	return goal, goal.Validate()
}

func parseConditions(flag string, values []string) ([]wait.Condition, error) {
	conditions := make([]wait.Condition, len(values))
	for i, value := range values {
		condition, err := wait.ParseCondition(value)
		if err != nil {
			return nil, fmt.Errorf("%s %s: %w", flag, value, err)
		}
		conditions[i] = condition
	}
	return conditions, nil
}

func runWait(ctx context.Context, a *cmdutil.App, o waitOptions, args []string) error {
	if err := o.Validate(args); err != nil {
		return err
	}
	goal, err := o.goal()
	if err != nil {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	printer, err := o.output.printer()
	if err != nil {
		return cmdutil.Usagef("--output: %w", err)
	}
	limited, timeout := ctx, o.limit()
	if timeout > 0 {
		var cancel context.CancelFunc
		limited, cancel = context.WithTimeout(ctx, timeout)
		defer cancel()
	}
	in, err := readInput(limited, a, o.options)
	if err != nil {
		return err
	}
	c, err := a.Connect(ctx) // not limited, since Events are read after the timeout
	if err != nil {
		return err
	}
	waiter, err := newWaiter(limited, a, c, o.options, args, in)
	if errors.Is(err, errNoneLabelled) && goal.OnlyDeletion() {
		a.Notef("Done: %v.", err)
		return nil
	} else if err != nil {
		return err
	}
	waiter.KeepObjects = printer != nil

	var report wait.Report
	for _, step := range goal.Steps() {
		if timeout == 0 {
			report, err = waiter.Check(ctx, step)
		} else {
			progress := newProgress(a)
			waiter.Notify = progress.note
			report, err = waiter.Wait(limited, step, progress.show)
			progress.erase()
		}
		if err != nil {
			return withExitCode(err)
		} else if report.Outcome != wait.Done {
			break
		}
	}
	if report.Outage == nil {
		waiter.AddEvents(ctx, report.Items)
	}
	if printer != nil {
		err = printObjects(a.Out, printer, report.Items)
	} else {
		err = printEnd(a, cmdutil.Format(o.output.format), o.AllNamespaces, report)
	}
	return cmp.Or(outcomeError(report, timeout), err)
}

// printEnd shows all objects after a success, and otherwise those that are not done.
func printEnd(a *cmdutil.App, format cmdutil.Format, allNamespaces bool, report wait.Report) error {
	switch {
	case format != cmdutil.FormatText:
		return cmdutil.PrintItems(a.Out, format, report.Items)
	case report.Outcome == wait.Done:
		for _, lack := range report.Lacks {
			a.Notef("Done: %s.", lack)
		}
		return cmdutil.PrintStates(a.Out, report.Items, allNamespaces, false)
	}
	return cmdutil.PrintStates(a.Out, report.Unfinished(), allNamespaces || cmdutil.SpansNamespaces(report.Items), false)
}

// outcomeError says the outcome in one complete line, since people often read only the last line of a pipeline's log.
func outcomeError(report wait.Report, timeout time.Duration) error {
	when := "timed out after " + text.Duration(timeout)
	if timeout == 0 {
		when = "not done"
	}
	switch {
	case report.Outcome == wait.Done:
		return nil
	case report.Outcome == wait.Failed:
		first := report.Unfinished()[0]
		return fmt.Errorf("%s has failed: %s", nameOf(first, true), first.Message)
	case report.Outage != nil:
		return cmdutil.WithCode(cmdutil.ExitCluster, fmt.Errorf("%s, out of touch with the cluster: %w", when, report.Outage))
	}
	return cmdutil.WithCode(cmdutil.ExitTimeout, errors.New(when+": "+summary(report)))
}
