package hookcmd

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/text"
)

type runsOptions struct {
	cmdutil.Selection
	all, watch, mine bool
	output           cmdutil.Format
}

func Runs(a *cmdutil.App) *cobra.Command {
	var o runsOptions
	cmd := &cobra.Command{
		Use:   "runs [RUN | TYPE/NAME]...",
		Short: "Show what is held, by which hooks, and until when",
		Long: `Show what is held, by which hooks, who asked, since when and until when.

With no argument, list the runs that hold something in the namespace, or a cluster-scoped object.
Given a run or an object, describe its runs, finished ones too, with each hook and decision.
While your kubectl or helm waits in silence, --mine says why.`,
		Example:           a.Examples("runs", "runs -A --all", "runs pvc/data", "runs --mine", "runs --watch"),
		ValidArgsFunction: completeRuns(a, func(*v1alpha1.HookRun) bool { return true }),
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runRuns(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.output.AddFlag(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Also list the runs that hold nothing any more")
	cmd.Flags().BoolVar(&o.mine, "mine", false, "Describe the runs of your own requests")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "After the list, print each change until interrupted")
	return cmd
}

func runRuns(ctx context.Context, a *cmdutil.App, o runsOptions, args []string) error {
	if err := o.Validate(args); err != nil {
		return err
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	filter := query.Filter{Finished: o.all, BySubject: !o.Empty(args)}
	if filter.BySubject {
		if filter.Subjects, err = parseSubjects(ctx, a, c, o.Selection, args); err != nil {
			return err
		}
	} else if !o.AllNamespaces {
		filter.Namespace = c.Namespace
	}
	if o.mine {
		if filter.Requester, err = c.User(ctx); err != nil {
			return err
		}
	}
	namespace := c.Namespace
	if o.AllNamespaces {
		namespace = ""
	}
	runs, source, err := query.List(ctx, c, namespace, filter.Subjects...)
	if err != nil {
		return err
	}
	for _, subject := range filter.Subjects {
		if subject.IsRun() && len(subject.Find(runs, time.Now())) == 0 {
			return withHint(a, query.NoSuchRunError{Name: subject.Name})
		}
	}
	warnIfDisarmed(ctx, a, c)

	now := time.Now()
	shown := filter.Apply(runs, now)
	if len(shown) == 0 {
		a.Notef("%s", explainEmpty(filter, runs, now))
	}
	if (filter.BySubject || o.mine) && o.output == cmdutil.FormatText && !o.watch {
		return describeRuns(a.Out, shown, now)
	}
	printer := newRunPrinter(a.Out, o.output, filter.Namespace == "")
	if err := printer.print(shown, now); err != nil || !o.watch {
		return err
	}
	return watchRuns(ctx, a, c, source, filter, printer, shown)
}

// explainEmpty says that none of runs matches, and which flag would show some.
func explainEmpty(f query.Filter, runs []v1alpha1.HookRun, now time.Time) string {
	if f.BySubject {
		if len(f.Subjects) == 1 {
			return f.Subjects[0].String() + " has no runs."
		}
		return "No selected object has runs."
	}
	message := "Nothing is held"
	if f.Finished {
		message = "There are no runs"
	}
	if f.Requester != "" {
		message += " for " + f.Requester
	}
	if f.Namespace != "" {
		message += " in namespace " + f.Namespace
	}
	if n := len(query.Filter{Finished: f.Finished, Requester: f.Requester}.Apply(runs, now)); n > 0 {
		return message + "; -A shows " + text.Count(n, "run") + " in other namespaces."
	}
	if n := len(query.Filter{Namespace: f.Namespace, Finished: true, Requester: f.Requester}.Apply(runs, now)); n > 0 {
		return message + "; --all shows " + text.Count(n, "finished run") + "."
	}
	return message + "."
}
