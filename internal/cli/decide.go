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
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks"
)

// maxReason is the API's limit on a Decision's reason.
const maxReason = 1024

// verb is all that sets the four deciding commands apart.
type verb struct {
	action      v1alpha1.Action
	past, short string
}

var (
	approve = verb{v1alpha1.ActionApprove, "approved", "Give the approval that a run waits for"}
	deny    = verb{v1alpha1.ActionDeny, "denied", "Refuse a run that is still running"}
	skip    = verb{v1alpha1.ActionSkip, "skipped", "Pass a hook that has not finished, or has refused"}
	retry   = verb{v1alpha1.ActionRetry, "retried", "Start a hook that has refused again"}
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
You need the verb approve on the Hook, in the object's namespace.`,
		Example: a.examples(name+" pvc/data -n shop", name+` pvc/data --hook sign-off --reason "ticket 4711"`, name+" namespace/shop --dry-run"),
		ValidArgsFunction: a.completeRuns(func(run *v1alpha1.HookRun) bool {
			now := time.Now()
			return hooks.Holding(run, now) && len(hooks.Candidates(hooks.Preview(run, now), v.action)) > 0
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
	runs, err := c.runs(ctx)
	if err != nil {
		return err
	}
	subjects, err := a.subjects(c, o.selection, args)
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
	var decided []v1alpha1.HookRun
	for _, choice := range choices {
		run := &choice.run
		decision := v1alpha1.Decision{Hook: choice.hook, Action: o.verb.action, User: user, Reason: o.reason}
		if err := hooks.Decide(ctx, o.dryRun.client(c), run, decision); err != nil {
			failed = append(failed, o.cannot(run, explainRefusal(err)))
			continue
		}
		decided = append(decided, *run)
		if o.output == formatText {
			a.resultf("%s hook %s for %s (run %s)%s", o.verb.past, choice.hook, hooks.Describe(run.Spec.Object), run.Name, o.dryRun.suffix())
		}
		if next := whatFollows(run, time.Now()); next != "" && !o.dryRun {
			a.notef("%s", next)
		}
	}
	if o.output != formatText {
		if err := printRunItems(a.Out, o.output, decided); err != nil {
			failed = append(failed, err)
		}
	}
	return failed.orNil()
}

// choice is a decision that is yet to be written.
type choice struct {
	run  v1alpha1.HookRun
	hook string
}

// plan chooses one Hook in each run of the subjects.
func (a *app) plan(ctx context.Context, c *cluster, o decideOptions, subjects []hooks.Subject, runs []v1alpha1.HookRun) (choices []choice, failed failures) {
	// A file or a selector also takes in objects that need no decision. Only an argument must have one.
	named := len(o.files) == 0 && o.selector == ""
	var idle failures
	for _, subject := range subjects {
		found := subject.Find(runs, time.Now())
		if !subject.IsRun() {
			found = slices.DeleteFunc(found, func(run v1alpha1.HookRun) bool { return c.objectGone(ctx, run.Spec.Object) })
		}
		chosen, reasons := o.choose(found)
		switch {
		case slices.ContainsFunc(reasons, isAmbiguous):
			failed = append(failed, slices.DeleteFunc(reasons, func(err error) bool { return !isAmbiguous(err) })...)
		case len(found) == 0 && subject.IsRun():
			idle = append(idle, a.errNoSuchRun(subject.Name))
		case len(found) == 0 && named:
			idle = append(idle, fmt.Errorf("nothing to %s: no run holds %s; see `%s runs -A`", o.verb, subject, a.name))
		case len(chosen) == 0:
			idle = append(idle, reasons...)
		}
		for _, next := range chosen {
			if !slices.ContainsFunc(choices, func(c choice) bool { return c.run.Name == next.run.Name }) {
				choices = append(choices, next)
			}
		}
	}
	if named || len(choices) == 0 {
		failed = append(failed, idle...)
	}
	if len(choices) == 0 && len(failed) == 0 {
		failed = append(failed, fmt.Errorf("nothing to %s: no run holds a selected object; see `%s runs -A`", o.verb, a.name))
	}
	return choices, failed
}

// choose gives each run a choice, or a reason why it has none.
func (o *decideOptions) choose(runs []v1alpha1.HookRun) (choices []choice, reasons failures) {
	for _, run := range runs {
		switch hook, err := hooks.ChooseHook(&run, o.hook, o.verb.action, time.Now()); {
		case isAmbiguous(err):
			reasons = append(reasons, o.cannot(&run, usagef("%w; name one with --hook", err)))
		case err != nil:
			reasons = append(reasons, o.cannot(&run, err))
		default:
			choices = append(choices, choice{run, hook})
		}
	}
	return choices, reasons
}

func isAmbiguous(err error) bool { return errors.Is(err, hooks.ErrAmbiguous) }

func (o *decideOptions) cannot(run *v1alpha1.HookRun, why error) error {
	return fmt.Errorf("cannot %s run %s of %s: %w", o.verb, run.Name, hooks.Describe(run.Spec.Object), why)
}

// objectGone reports whether an object is known to be deleted, or replaced by another of its name.
// A decider need not be allowed to read it; then a pass is still harmless, since it covers one UID.
func (c *cluster) objectGone(ctx context.Context, object v1alpha1.ObjectReference) bool {
	live := &metav1.PartialObjectMetadata{TypeMeta: metav1.TypeMeta{APIVersion: object.APIVersion, Kind: object.Kind}}
	err := c.Get(ctx, client.ObjectKey{Namespace: object.Namespace, Name: object.Name}, live)
	return object.UID != "" && (apierrors.IsNotFound(err) || err == nil && live.UID != object.UID)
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
	case strings.Contains(sentence, "needs the verb approve"):
		return exitError{exitCluster, errors.New(sentence)}
	}
	return exitError{exitFailed, errors.New(sentence)}
}

// whatFollows says what is left to happen once the operator has seen run's decisions.
func whatFollows(run *v1alpha1.HookRun, now time.Time) string {
	run = hooks.Preview(run, now)
	object := hooks.Describe(run.Spec.Object)
	switch {
	case run.Status.Phase != v1alpha1.PhasePassed:
		state := "still held"
		if !hooks.Running(run) {
			state = "refused"
		}
		return fmt.Sprintf("%s is %s by %s", object, state, run.Status.Message)
	case run.Spec.Waiter != nil: // a controller, which the operator wakes
		return ""
	}
	return fmt.Sprintf("%s may go on. Interlock never replays a request: unless the command of %s is still waiting, it must be repeated by %s.",
		object, run.Spec.Requester, timestamp(run.Status.ValidUntil.Time))
}
