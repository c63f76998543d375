package hookcmd

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

// verb is what differs between approve, deny, skip and retry.
type verb struct {
	action      v1alpha1.Action
	past, short string
	// needs is the RBAC verb that allows it.
	needs string
}

// Decisions returns the commands approve, deny, skip and retry.
func Decisions(a *cmdutil.App) []*cobra.Command {
	return []*cobra.Command{
		decideCommand(a, verb{v1alpha1.ActionApprove, "approved", "Give the approval that a run waits for", "approve"}),
		decideCommand(a, verb{v1alpha1.ActionDeny, "denied", "Refuse a run that is still running", "approve"}),
		decideCommand(a, verb{v1alpha1.ActionSkip, "skipped", "Pass a hook that has not finished, or has refused", "skip (or approve, for an approval that needs one person)"}),
		decideCommand(a, verb{v1alpha1.ActionRetry, "retried", "Start a hook that has refused again", "approve"}),
	}
}

func (v verb) String() string { return strings.ToLower(string(v.action)) }

type decideOptions struct {
	cmdutil.Selection
	verb         verb
	hook, reason string
	dryRun       cmdutil.DryRun
	yes          cmdutil.Consent
	output       cmdutil.Format
}

func decideCommand(a *cmdutil.App, v verb) *cobra.Command {
	o := decideOptions{verb: v}
	name := v.String()
	cmd := &cobra.Command{
		Use:   name + " (RUN | TYPE/NAME)...",
		Short: v.short,
		Long: v.short + `.

Name the run, or the held object. A namespace or a CRD also stands for the held objects in it.
On the Hook, in the object's namespace, you need the verb ` + v.needs + ".",
		Example: a.Examples(name+" pvc/data -n shop", name+` pvc/data --hook sign-off --reason "ticket 4711"`, name+" namespace/shop --dry-run"),
		ValidArgsFunction: completeRuns(a, func(run *v1alpha1.HookRun) bool {
			now := time.Now()
			return hookrun.Holding(run, now) && len(hookrun.Candidates(hookrun.Preview(run, now), v.action)) > 0
		}),
		RunE: cmdutil.Action(func(ctx context.Context, args []string) error { return runDecide(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	o.dryRun.AddFlag(cmd)
	if v.action == v1alpha1.ActionApprove {
		o.yes.AddFlag(cmd)
		cmd.Long += `

On a terminal it shows each run with its diff, and asks. It gives all the approvals of a run that you may give.
If an object's run has replaced another, you must name the run.`
	}
	o.output.AddFlag(cmd)
	cmd.Flags().StringVar(&o.hook, "hook", "", "The hook to "+name+", if more than one could be meant")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why; it is recorded, and shown to the requester")
	cmdutil.CompleteFlag(cmd, "hook", a.CompleteNames(v1alpha1.GroupVersion.WithKind("HookList")))
	return cmd
}

func (o *decideOptions) Validate(args []string) error {
	if err := o.Selection.Validate(args); err != nil {
		return err
	}
	if o.Empty(args) {
		return cmdutil.Usagef("say what to %s: a run, the held object as TYPE/NAME, or --filename", o.verb)
	}
	if n := utf8.RuneCountInString(o.reason); n > query.MaxReason {
		return cmdutil.Usagef("--reason has %d characters, and may have at most %d", n, query.MaxReason)
	}
	return nil
}

func runDecide(ctx context.Context, a *cmdutil.App, o decideOptions, args []string) error {
	if err := o.Validate(args); err != nil {
		return err
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	subjects, err := parseSubjects(ctx, a, c, o.Selection, args)
	if err != nil {
		return err
	}
	runs, _, err := query.List(ctx, c, c.Namespace, subjects...)
	if err != nil {
		return err
	}
	user, err := c.User(ctx)
	if err != nil {
		return err
	}
	warnIfDisarmed(ctx, a, c)

	request := query.Request{Action: o.verb.action, Hook: o.hook, Subjects: subjects, Named: len(o.Files) == 0 && o.Selector == ""}
	choices, errs := request.Plan(ctx, c, runs, time.Now())
	var failed cmdutil.Failures
	for _, err := range errs {
		failed = append(failed, withHint(a, err))
	}
	if errors.Is(errors.Join(errs...), query.ErrAmbiguous) {
		return failed // write nothing, so that the corrected command finds the same runs
	}
	byRun, decide := groupByRun(choices), query.Decide
	if o.verb.action == v1alpha1.ActionApprove && !bool(o.yes) && !bool(o.dryRun) && len(choices) > 0 && a.CanConfirm() == nil {
		if err := showAndAsk(ctx, a, byRun); err != nil {
			return append(failed, err)
		}
		decide = query.DecideAsShown
	}
	var written []runChoice
	for _, choice := range byRun {
		var errs []error
		done := runChoice{Run: choice.Run}
		for _, hook := range choice.hooks {
			decision := v1alpha1.Decision{Hook: hook, Action: o.verb.action, User: user, Reason: o.reason}
			if err := decide(ctx, o.dryRun.Client(c), &done.Run, decision); err != nil {
				errs = append(errs, request.Cannot(&choice.Run, explainRefusal(err)))
			} else {
				done.hooks = append(done.hooks, hook)
			}
		}
		if len(done.hooks) == 0 {
			failed = append(failed, errs...)
			continue
		}
		written = append(written, done)
		for _, err := range errs { // the other approvals are for other people
			a.Notef("%v", err)
		}
	}
	confirming, cancel := context.WithTimeout(ctx, query.ConfirmTimeout)
	defer cancel()
	var decided []v1alpha1.HookRun
	for _, choice := range written {
		run := &choice.Run
		if !o.dryRun {
			if err := query.AwaitDecision(confirming, c, run); err != nil {
				failed = append(failed, request.Cannot(run, err))
				continue
			}
		}
		decided = append(decided, *run)
		if o.output == cmdutil.FormatText {
			for _, hook := range choice.hooks {
				a.Resultf("%s hook %s for %s (run %s)%s", o.verb.past, hook, hookrun.Describe(run.Spec.Object), run.Name, o.dryRun.Suffix())
			}
		}
		if !o.dryRun {
			a.Notef("%s", describe.WhatFollows(run, time.Now()))
		}
	}
	if o.output != cmdutil.FormatText {
		if err := printRunItems(a.Out, o.output, decided); err != nil {
			failed = append(failed, err)
		}
	}
	return failed.OrNil()
}

// runChoice is a run, and those of its Hooks that a decision is for.
type runChoice struct {
	Run   v1alpha1.HookRun
	hooks []string
}

// groupByRun relies on the choices of one run being next to each other.
func groupByRun(choices []query.Choice) (grouped []runChoice) {
	for i, choice := range choices {
		if i == 0 || choices[i-1].Run.Name != choice.Run.Name {
			grouped = append(grouped, runChoice{Run: choice.Run})
		}
		last := &grouped[len(grouped)-1]
		last.hooks = append(last.hooks, choice.Hook)
	}
	return grouped
}

func showAndAsk(ctx context.Context, a *cmdutil.App, choices []runChoice) error {
	runs := make([]v1alpha1.HookRun, len(choices))
	for i, choice := range choices {
		runs[i] = choice.Run
	}
	if err := describeRuns(a.ErrOut, runs, time.Now()); err != nil {
		return err
	}
	fmt.Fprintln(a.ErrOut)
	if len(runs) > 1 {
		return a.Confirm(ctx, fmt.Sprintf("Approve these %d runs?", len(runs)))
	}
	return a.Confirm(ctx, "Approve "+hookrun.Summary(&runs[0].Spec)+"?")
}

// explainRefusal gives a refused decision its exit code.
func explainRefusal(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	sentence, byPolicy := query.PolicyMessage(err)
	switch {
	case !byPolicy:
		return query.WithRoleHint(err)
	case strings.Contains(sentence, " needs the verb "):
		return cmdutil.WithCode(cmdutil.ExitCluster, errors.New(sentence))
	}
	return cmdutil.WithCode(cmdutil.ExitFailed, errors.New(sentence))
}
