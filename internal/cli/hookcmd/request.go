package hookcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

const (
	pollInterval = time.Second
	// appearWithin is how long to look for a run that the output names. Its LocalRun is made a moment after it.
	appearWithin = 10 * time.Second
	// maxStaleRepeats is how often the command is repeated for runs that had ended before it began.
	// A replica of the operator may learn of a pass a moment after us.
	maxStaleRepeats = 2
)

type requestOptions struct {
	reason  string
	timeout time.Duration
}

func Request(a *cmdutil.App) *cobra.Command {
	var o requestOptions
	cmd := &cobra.Command{
		Use:   "request [flags] -- COMMAND...",
		Short: "Run a command, wait for the runs that hold it, and repeat it",
		Long: `Run a command that is safe to repeat. If it fails, and its output names runs or a Helm release that has one,
show those runs on standard error, attach the reason, wait until they have passed, and run the command again.

It exits 1 if a run is refused or a newer request supersedes it, 3 on the timeout, and otherwise as the command does.

Connection flags before -- say where the runs are, and are not passed on to the command. Signals are.
Each repeat gets the same standard input, of at most 16 MiB. Runs are looked for in the last 1 MiB of each output stream.`,
		Example: a.Examples(`request --reason "ticket 4711" --timeout 2h -- helm upgrade web ./chart -n shop`, "request -- kubectl delete pvc data -n shop"),
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 || cmd.ArgsLenAtDash() != 0 {
				return errors.New("put the command to run after --")
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			err := runRequest(cmd.Context(), a, o, args)
			if exit, ok := errors.AsType[commandExit](err); ok { // which counts even after a signal, unlike in an Action
				return cmdutil.Failures{cmdutil.WithCode(exit.code, err)}
			}
			return cmdutil.Action(func(context.Context, []string) error { return err })(cmd, args)
		},
	}
	cmd.Flags().StringVar(&o.reason, "reason", "", "Why; it is recorded on each run, and shown to approvers")
	cmd.Flags().DurationVar(&o.timeout, "timeout", time.Hour, "Stop waiting this long after the start; 0 does not wait. The command itself is never cut short")
	return cmd
}

func (o requestOptions) Validate() error {
	if o.timeout < 0 {
		return cmdutil.Usagef("--timeout must not be negative")
	}
	if n := utf8.RuneCountInString(o.reason); n > query.MaxReason {
		return cmdutil.Usagef("--reason has %d characters, and may have at most %d", n, query.MaxReason)
	}
	return nil
}

// requester follows the runs that hold one command.
type requester struct {
	requestOptions
	app *cmdutil.App
	// cluster is nil until the command has been held.
	cluster *cmdutil.Cluster
	user    string
	// shown has every run that has held the command.
	shown sets.Set[types.UID]
}

func runRequest(ctx context.Context, a *cmdutil.App, o requestOptions, args []string) error {
	if err := o.Validate(); err != nil {
		return err
	}
	waiting, cancel := context.WithTimeout(ctx, o.timeout)
	defer cancel()
	r := &requester{requestOptions: o, app: a, shown: sets.New[types.UID]()}
	command := newCommand(a.IOStreams, args)
	// Runs that pass by themselves could otherwise follow each other without a pause, as for a chart with random values.
	pace := wait.Backoff{Duration: time.Second, Factor: 2, Steps: 6, Cap: 30 * time.Second}
	for stale := 0; ; {
		notBefore := time.Now().Add(pace.Step())
		output, failure := command.run()
		if failure == nil || ctx.Err() != nil {
			return failure
		}
		runs, err := r.find(ctx, output, args)
		if err != nil && ctx.Err() == nil {
			a.Warnf("cannot wait for what holds the command: %v", cmdutil.Classify(err))
		}
		if slices.ContainsFunc(runs, r.isNew) {
			stale = 0
		} else if stale++; len(runs) == 0 || stale > maxStaleRepeats {
			return failure
		}
		if err := r.show(ctx, runs); err != nil {
			return err
		}
		if err := command.checkRepeatable(); err != nil {
			return err
		}
		if err := r.await(waiting, runs); err != nil {
			return err
		}
		if !sleep(waiting, time.Until(notBefore)) {
			return r.timedOut("the command could be repeated")
		}
		a.Notef("Running %s again.", args[0])
	}
}

func (r *requester) isNew(run v1alpha1.HookRun) bool { return !r.shown.Has(run.UID) }

// find returns the runs that the output of a failed command points to.
func (r *requester) find(ctx context.Context, output string, args []string) (runs []v1alpha1.HookRun, err error) {
	subjects := subjectsIn(output, namespaceIn(args))
	if len(subjects) == 0 {
		return nil, nil
	}
	if r.cluster == nil {
		if r.cluster, err = r.app.Connect(ctx); err != nil {
			return nil, err
		}
		if r.user, err = r.cluster.User(ctx); err != nil {
			return nil, err
		}
	}
	for i, subject := range subjects {
		if isRelease(subject) && subject.Namespace == "" {
			subjects[i].Namespace = r.cluster.Namespace
		}
	}
	for giveUp := time.Now().Add(appearWithin); ; {
		listed, source, err := query.List(ctx, r.cluster, r.cluster.Namespace, subjects...)
		if err != nil {
			return nil, err
		}
		runs, missing := runsFor(subjects, listed, r.user, time.Now())
		switch {
		case len(missing) > 0 && source.Local && time.Now().Before(giveUp) && sleep(ctx, pollInterval):
		case len(runs) == 0 && len(missing) > 0 && missing[0].IsRun():
			return nil, fmt.Errorf("%w that you may read; if the command uses another cluster, give its --kubeconfig or --context before -- too", query.NoSuchRunError{Name: missing[0].Name})
		default:
			return runs, nil
		}
	}
}

// show attaches the reason to the runs that are new, and describes them.
func (r *requester) show(ctx context.Context, runs []v1alpha1.HookRun) error {
	for i := range runs {
		run := &runs[i]
		if !r.isNew(*run) {
			continue
		}
		r.shown.Insert(run.UID)
		if r.reason != "" && hookrun.Running(run) {
			if err := query.Explain(ctx, r.cluster, run, r.user, r.reason); err != nil {
				r.app.Warnf("cannot attach the reason to run %s: %v", run.Name, explainRefusal(err))
			}
		}
		r.app.Notef("")
		if err := describeRuns(r.app.ErrOut, runs[i:i+1], time.Now()); err != nil {
			return err
		}
		r.app.Notef("")
	}
	return nil
}

// await returns nil once a repeat of the command makes sense.
func (r *requester) await(ctx context.Context, runs []v1alpha1.HookRun) error {
	runs = slices.DeleteFunc(runs, func(run v1alpha1.HookRun) bool { return hookrun.Final(&run) })
	for announced, lost := 0, false; ; {
		for i := range runs {
			switch run := &runs[i]; {
			case hookrun.Refusing(run):
				return fmt.Errorf("%s is refused by %s; see `%s runs %s`", hookrun.DescribeEvent(&run.Spec), run.Status.Message, r.app.Name, hookrun.Arguments(run))
			case run.Status.Cancelled == v1alpha1.CancelledSuperseded: // a repeat would supersede the newer request in turn
				return fmt.Errorf("run %s: %w", run.Name, hookrun.CancelledError(run))
			}
		}
		if runs = slices.DeleteFunc(runs, func(run v1alpha1.HookRun) bool { return hookrun.Final(&run) }); len(runs) == 0 {
			return nil
		}
		what := "run " + runs[0].Name
		if len(runs) > 1 {
			what += fmt.Sprintf(" and %d more", len(runs)-1)
		}
		if announced != len(runs) && ctx.Err() == nil {
			announced = len(runs)
			r.app.Notef("Waiting for %s.", what)
		}
		if !sleep(ctx, pollInterval) {
			return r.timedOut(what + " had passed")
		}
		var err error
		if runs, err = refresh(ctx, r.cluster, runs); err != nil && !lost && ctx.Err() == nil {
			r.app.Warnf("cannot read %s, and trying again: %v", what, err)
		}
		lost = err != nil
	}
}

// refresh reads runs again, each from where it came. It drops those that are deleted, and keeps those that it cannot read.
func refresh(ctx context.Context, c client.Reader, runs []v1alpha1.HookRun) (fresh []v1alpha1.HookRun, failure error) {
	for _, run := range runs {
		var live client.Object = &v1alpha1.HookRun{}
		if run.Namespace != "" {
			live = &v1alpha1.LocalRun{}
		}
		switch err := c.Get(ctx, client.ObjectKeyFromObject(&run), live); {
		case err == nil:
			fresh = append(fresh, *query.AsHookRun(live))
		case !apierrors.IsNotFound(err):
			fresh, failure = append(fresh, run), err
		}
	}
	return fresh, failure
}

func (r *requester) timedOut(before string) error {
	return cmdutil.WithCode(cmdutil.ExitTimeout, fmt.Errorf("timed out after %s, before %s; run this again to go on", r.timeout, before))
}

// sleep is false if ctx has ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}
