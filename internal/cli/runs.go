package cli

import (
	"context"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

type runsOptions struct {
	selection
	all, watch bool
	output     format
}

func (a *app) runsCommand() *cobra.Command {
	var o runsOptions
	cmd := &cobra.Command{
		Use:   "runs [RUN | TYPE/NAME]...",
		Short: "Show what is held, by which hooks, and until when",
		Long: `Show what is held, by which hooks, who asked, since when and until when.

With no argument, list the runs that hold something in the namespace, or a cluster-scoped object.
Given a run or an object, describe its runs, finished ones too, with each hook and decision.`,
		Example:           a.examples("runs", "runs -A --all", "runs pvc/data", "runs --watch"),
		ValidArgsFunction: a.completeRuns(func(*v1alpha1.HookRun) bool { return true }),
		RunE:              action(func(ctx context.Context, args []string) error { return a.runs(ctx, o, args) }),
	}
	o.addFlags(cmd)
	o.addAllNamespacesFlag(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().BoolVar(&o.all, "all", false, "Also list the runs that hold nothing any more")
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "After the list, print each change until interrupted")
	return cmd
}

func (a *app) runs(ctx context.Context, o runsOptions, args []string) error {
	if err := o.validate(args); err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	filter := runFilter{finished: o.all, bySubject: !o.empty(args)}
	if filter.bySubject {
		if filter.subjects, err = a.subjects(ctx, c, o.selection, args); err != nil {
			return err
		}
	} else if !o.allNamespaces {
		filter.namespace = c.namespace
	}
	runs, err := c.runs(ctx, filter.subjects...)
	if err != nil {
		return err
	}
	for _, subject := range filter.subjects {
		if subject.IsRun() && len(subject.Find(runs, time.Now())) == 0 {
			return a.errNoSuchRun(subject.Name)
		}
	}
	a.warnIfDisarmed(ctx, c)

	now := time.Now()
	shown := filter.apply(runs, now)
	if len(shown) == 0 {
		a.notef("%s", filter.explainEmpty(runs, now))
	}
	if filter.bySubject && o.output == formatText && !o.watch {
		return describeRuns(a.Out, shown, now)
	}
	printer := newRunPrinter(a.Out, o.output, filter.namespace == "")
	if err := printer.print(shown, now); err != nil || !o.watch {
		return err
	}
	return a.watchRuns(ctx, c, filter, printer, shown)
}

// runFilter says which runs the user asked for: those of some subjects, or else those of a namespace.
type runFilter struct {
	bySubject bool
	subjects  []query.Subject

	namespace string // empty for all
	finished  bool
}

func (f runFilter) matches(run *v1alpha1.HookRun, now time.Time) bool {
	if f.bySubject {
		return slices.ContainsFunc(f.subjects, func(s query.Subject) bool { return s.Covers(run) })
	}
	return f.inScope(run) && (f.finished || hookrun.Holding(run, now))
}

func (f runFilter) inScope(run *v1alpha1.HookRun) bool {
	return f.namespace == "" || run.Spec.Object.Namespace == "" || run.Spec.Object.Namespace == f.namespace
}

func (f runFilter) apply(runs []v1alpha1.HookRun, now time.Time) []v1alpha1.HookRun {
	return slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.HookRun) bool { return !f.matches(&run, now) })
}

// explainEmpty says that none of runs matches, and which flag would show some.
func (f runFilter) explainEmpty(runs []v1alpha1.HookRun, now time.Time) string {
	if f.bySubject {
		if len(f.subjects) == 1 {
			return f.subjects[0].String() + " has no runs."
		}
		return "No selected object has runs."
	}
	message := "Nothing is held"
	if f.finished {
		message = "There are no runs"
	}
	if f.namespace != "" {
		message += " in namespace " + f.namespace
	}
	if n := len(runFilter{finished: f.finished}.apply(runs, now)); n > 0 {
		return message + "; -A shows " + count(n, "run") + " in other namespaces."
	}
	if n := len(runFilter{namespace: f.namespace, finished: true}.apply(runs, now)); n > 0 {
		return message + "; --all shows " + count(n, "finished run") + "."
	}
	return message + "."
}
