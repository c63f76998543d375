package cli

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/query"
)

// maxReason is the API's limit on a Decision's reason.
const maxReason = 1024

// confirmWithin is how long the operator has to say that a decision came too late, before the command reports it as made.
const confirmWithin = 3 * time.Second

// verb is all that sets the four deciding commands apart.
type verb struct {
	action      v1alpha1.Action
	past, short string
	// needs is the RBAC verb that allows it.
	needs string
}

var (
	approve = verb{v1alpha1.ActionApprove, "approved", "Give the approval that a run waits for", "approve"}
	deny    = verb{v1alpha1.ActionDeny, "denied", "Refuse a run that is still running", "approve"}
	skip    = verb{v1alpha1.ActionSkip, "skipped", "Pass a hook that has not finished, or has refused", "skip (or approve, for an approval that needs one person)"}
	retry   = verb{v1alpha1.ActionRetry, "retried", "Start a hook that has refused again", "approve"}
)

func (v verb) String() string { return strings.ToLower(string(v.action)) }

type decideOptions struct {
	selection
	verb         verb
	hook, reason string
	dryRun       dryRun
	output       format
}

func (a *app) decideCommand(v verb) *cobra.Command {
	o := decideOptions{verb: v}
	name := v.String()
	cmd := &cobra.Command{
		Use:   name + " (RUN | TYPE/NAME)...",
		Short: v.short,
		Long: v.short + `.

Name the run, or the held object. A namespace or a CRD also stands for the held objects in it.
On the Hook, in the object's namespace, you need the verb ` + v.needs + ".",
		Example: a.examples(name+" pvc/data -n shop", name+` pvc/data --hook sign-off --reason "ticket 4711"`, name+" namespace/shop --dry-run"),
		ValidArgsFunction: a.completeRuns(func(run *v1alpha1.HookRun) bool {
			now := time.Now()
			return hookrun.Holding(run, now) && len(hookrun.Candidates(hookrun.Preview(run, now), v.action)) > 0
		}),
		RunE: action(func(ctx context.Context, args []string) error { return a.decide(ctx, o, args) }),
	}
	o.addFlags(cmd)
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().StringVar(&o.hook, "hook", "", "The hook to "+name+", if more than one could be meant")
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why; it is recorded, and shown to the requester")
	completeFlag(cmd, "hook", a.completeHooks)
	return cmd
}

func (o *decideOptions) validate(args []string) error {
	if err := o.selection.validate(args); err != nil {
		return err
	}
	if o.empty(args) {
		return usagef("say what to %s: a run, the held object as TYPE/NAME, or --filename", o.verb)
	}
	if n := utf8.RuneCountInString(o.reason); n > maxReason {
		return usagef("--reason has %d characters, and may have at most %d", n, maxReason)
	}
	return nil
}

func (a *app) decide(ctx context.Context, o decideOptions, args []string) error {
	if err := o.validate(args); err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	subjects, err := a.subjects(ctx, c, o.selection, args)
	if err != nil {
		return err
	}
	runs, err := c.runs(ctx, subjects...)
	if err != nil {
		return err
	}
	user, err := c.user(ctx)
	if err != nil {
		return err
	}
	a.warnIfDisarmed(ctx, c)

	choices, failed := a.plan(ctx, c, o, subjects, runs)
	if slices.ContainsFunc(failed, isAmbiguous) {
		return failed // before any write, so that the corrected command means the same
	}
	var written []choice
	for _, choice := range choices {
		decision := v1alpha1.Decision{Hook: choice.hook, Action: o.verb.action, User: user, Reason: o.reason}
		if err := query.Decide(ctx, o.dryRun.client(c), &choice.run, decision); err != nil {
			failed = append(failed, o.cannot(&choice.run, explainRefusal(err)))
		} else {
			written = append(written, choice)
		}
	}
	confirming, cancel := context.WithTimeout(ctx, confirmWithin)
	defer cancel()
	var decided []v1alpha1.HookRun
	for _, choice := range written {
		run := &choice.run
		if !o.dryRun {
			if err := query.AwaitDecision(confirming, c, run); err != nil {
				failed = append(failed, o.cannot(run, err))
				continue
			}
		}
		decided = append(decided, *run)
		if o.output == formatText {
			a.resultf("%s hook %s for %s (run %s)%s", o.verb.past, choice.hook, hookrun.Describe(run.Spec.Object), run.Name, o.dryRun.suffix())
		}
		if !o.dryRun {
			a.notef("%s", whatFollows(run, time.Now()))
		}
	}
	if o.output != formatText {
		if err := printRunItems(a.Out, o.output, decided); err != nil {
			failed = append(failed, err)
		}
	}
	return failed.orNil()
}

// explainRefusal frees the admission policy's sentence from the API server's preamble.
func explainRefusal(err error) error {
	if !apierrors.IsForbidden(err) {
		return err
	}
	_, sentence, byPolicy := strings.Cut(err.Error(), " denied request: ")
	switch {
	case !byPolicy:
		return withUserRoleHint(err)
	case strings.Contains(sentence, " needs the verb "):
		return exitError{exitCluster, errors.New(sentence)}
	}
	return exitError{exitFailed, errors.New(sentence)}
}

// whatFollows says what is left to happen once the operator has seen run's decisions.
func whatFollows(run *v1alpha1.HookRun, now time.Time) string {
	run = hookrun.Preview(run, now)
	object := hookrun.Describe(run.Spec.Object)
	switch {
	case hookrun.Running(run):
		return object + " is still held by " + run.Status.Message
	case run.Status.Phase == v1alpha1.PhaseRefused:
		return object + " is refused by " + run.Status.Message
	case run.Spec.DeletedWith == nil && len(hookrun.Lapsed(run, now)) > 0:
		return fmt.Sprintf("%s may go on once these hooks, whose pass has lapsed, have run again: %s.%s",
			object, strings.Join(hookrun.Lapsed(run, now), ", "), howToRepeat(run))
	}
	return object + " may go on." + howToRepeat(run)
}

func howToRepeat(run *v1alpha1.HookRun) string {
	// What is stored has no request to repeat, and a controller asks again by itself.
	if hookrun.Stored(&run.Spec) || !(match.Users{}).IsPerson(run.Spec.Requester) || run.Spec.Waiter != nil {
		return ""
	}
	return fmt.Sprintf(" Interlock never replays a request: if %s's command has given up, it must be repeated before %s.",
		run.Spec.Requester, timestamp(hookrun.RepeatBefore(run)))
}
