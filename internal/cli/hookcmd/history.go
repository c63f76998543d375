package hookcmd

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/history"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/text"
)

type historyOptions struct {
	allNamespaces     bool
	since, by, output string
}

func History(a *cmdutil.App) *cobra.Command {
	var o historyOptions
	cmd := &cobra.Command{
		Use:   "history",
		Short: "Show who asked for what, who decided and why, and whether it was written",
		Long: `Show who asked for what, who decided and why, whether it was then written, and by whom.

It lists the runs that had a decision, a bypass or a Waiver, with one row for each of those.
The cluster keeps them for a limited time, and a warning says when some that you ask for are gone.`,
		Example: a.Examples("history -n shop --since 30d", "history -A --by alice -o csv"),
		Args:    cobra.NoArgs,
		RunE:    cmdutil.Action(func(ctx context.Context, _ []string) error { return runHistory(ctx, a, o) }),
	}
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "Of all namespaces, and of cluster-scoped objects")
	cmd.Flags().StringVar(&o.since, "since", "", "Only what has happened since then: an age such as 30d or 12h, a date in UTC, or an RFC 3339 time")
	cmd.Flags().StringVar(&o.by, "by", "", "Only the runs in which this user asked, decided or wrote")
	cmd.Flags().StringVarP(&o.output, "output", "o", "", "Print json, yaml or csv")
	cmdutil.CompleteFlag(cmd, "output", cobra.FixedCompletions([]string{"json", "yaml", "csv"}, cobra.ShellCompDirectiveNoFileComp))
	return cmd
}

func runHistory(ctx context.Context, a *cmdutil.App, o historyOptions) error {
	since, err := history.ParseSince(o.since, time.Now())
	if err != nil {
		return cmdutil.Usagef("--since %w", err)
	} else if !slices.Contains([]string{"", "json", "yaml", "csv"}, o.output) {
		return cmdutil.Usagef("--output %q must be json, yaml or csv", o.output)
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	var subjects []query.Subject
	if !o.allNamespaces {
		subjects = []query.Subject{query.Namespace(c.Namespace)}
	}
	runs, source, err := query.List(ctx, c, "", subjects...)
	if err != nil {
		return err
	}
	answer := history.Query{Since: since, By: o.by}.Ask(runs)
	for _, namespace := range slices.Sorted(maps.Keys(answer.Cut)) {
		a.Warnf("the history of %s is cut: runs that ended up to %s were collected, by the chart's history.days or history.perNamespace.",
			cmp.Or(namespace, "cluster-scoped objects"), text.Timestamp(answer.Cut[namespace]))
	}
	if source.Local && o.allNamespaces {
		a.Warnf("you may not read HookRuns, so this leaves out cluster-scoped objects and deleted namespaces.")
	}
	if len(answer.Items) == 0 {
		a.Notef("No run that is still kept matches. Runs are kept for the chart's history.days, which is 90 by default.")
	}
	switch o.output {
	case "":
		return printHistory(a, answer.Items)
	case "csv":
		return history.WriteCSV(a.Out, answer.Items)
	}
	return cmdutil.PrintDocument(a.Out, cmdutil.Format(o.output), answer)
}

func printHistory(a *cmdutil.App, entries []history.Entry) error {
	t := cmdutil.NewTable(a.Out)
	if len(entries) > 0 {
		t.Row("TIME", "REQUEST", "REQUESTER", "DECISION", "HOOK", "BY", "OUTCOME", "WRITTEN", "RUN", "REASON")
	}
	for _, e := range entries {
		written := string(e.Written)
		if e.WrittenBy != "" {
			written += ", by " + e.WrittenBy
		}
		for _, d := range e.Rows() {
			if d.InRun != "" {
				d.Reason = "see run " + d.InRun
			}
			t.Row(text.Timestamp(cmp.Or(d.Time, e.Time)), e.Request, e.Requester, d.Action, d.Hook, d.User, e.Outcome, written, e.Run, d.Reason)
		}
	}
	return t.Flush()
}
