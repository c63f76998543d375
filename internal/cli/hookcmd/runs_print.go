package hookcmd

import (
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// runPrinter prints batches of runs: as the rows of one table, or each batch as a document.
type runPrinter struct {
	out    io.Writer
	output cmdutil.Format
	table  cmdutil.Table
	headed bool
}

func newRunPrinter(out io.Writer, f cmdutil.Format, namespaces bool) *runPrinter {
	return &runPrinter{out: out, output: f, table: cmdutil.NewTable(out).HideFirst(1, !namespaces)}
}

func (p *runPrinter) print(runs []v1alpha1.HookRun, now time.Time) error {
	if p.output != cmdutil.FormatText {
		return printRunItems(p.out, p.output, runs)
	}
	for _, run := range runs {
		if !p.headed {
			p.table.Row("NAMESPACE", "RUN", "EVENT", "OBJECT", "PHASE", "HELD BY", "REQUESTER", "SINCE", "UNTIL")
			p.headed = true
		}
		object, s := run.Spec.Object, describe.StandingOf(&run, now)
		until := text.Relative(s.Until, now)
		if s.Lasting {
			until = "decided"
		}
		p.table.Row(object.Namespace, run.Name, describe.Event(&run), kube.ID{Kind: object.Kind, Name: object.Name}.Ref()+describe.NameSuffix(&run),
			s.Phase, s.HeldBy, run.Spec.Requester, text.Relative(run.CreationTimestamp.Time, now), until)
	}
	return p.table.Flush()
}

// differs reports whether the change from before to after would show.
func (p *runPrinter) differs(before, after *v1alpha1.HookRun, now time.Time) bool {
	if p.output != cmdutil.FormatText {
		return before.ResourceVersion != after.ResourceVersion
	}
	b, a := describe.StandingOf(before, now), describe.StandingOf(after, now)
	return b.Phase != a.Phase || b.HeldBy != a.HeldBy || before.Status.Phase != "" && !b.Until.Equal(a.Until)
}

// printRunItems prints runs as `kubectl get` would.
func printRunItems(out io.Writer, f cmdutil.Format, runs []v1alpha1.HookRun) error {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("HookRun"))
		runs[i].ManagedFields = nil
	}
	return cmdutil.PrintItems(out, f, runs)
}

func describeRuns(out io.Writer, runs []v1alpha1.HookRun, now time.Time) error {
	for i := range runs {
		if i > 0 {
			fmt.Fprintln(out)
		}
		run := describe.WithStatus(&runs[i], now)
		for j, section := range sections(run, now) {
			if j > 0 {
				fmt.Fprintln(out)
			}
			t := cmdutil.NewTable(out)
			for _, row := range section {
				t.Row(row...)
			}
			if err := t.Flush(); err != nil {
				return err
			}
		}
		printDetails(out, run)
	}
	return nil
}

// sections describes run as tables: its facts, its hooks, and its decisions if it has any.
func sections(run *v1alpha1.HookRun, now time.Time) [][][]string {
	all := [][][]string{factRows(run, now), hookRows(run, now)}
	if hookrun.Decided(run) {
		all = append(all, decisionRows(run))
	}
	return all
}

func factRows(run *v1alpha1.HookRun, now time.Time) [][]string {
	when := func(t time.Time) string { return text.Timestamp(t) + " (" + text.Relative(t, now) + ")" }
	s := describe.StandingOf(run, now)
	rows := [][]string{
		{"Run:", run.Name},
		{"Event:", describe.Event(run)},
		{"Object:", hookrun.Describe(run.Spec.Object) + describe.NameSuffix(run)},
		{"Requester:", run.Spec.Requester},
		{"Phase:", s.Phase},
		{"Since:", when(run.CreationTimestamp.Time)},
	}
	if reason := hookrun.Explanation(run); reason != "" {
		rows = append(rows, []string{"Reason:", reason})
	}
	if !s.Until.IsZero() {
		rows = append(rows, []string{"Until:", when(s.Until)})
	} else if s.Lasting {
		rows = append(rows, []string{"Until:", "a skip, a retry or a newer change"})
	}
	for _, fact := range describe.Facts(run) {
		rows = append(rows, []string{fact.Name + ":", fact.Value})
	}
	for _, step := range run.Status.Steps {
		if job := step.Job; job.Name != "" {
			rows = append(rows, []string{"Job:", fmt.Sprintf("%s/%s (hook %s)", job.Namespace, job.Name, step.Hook)})
		}
	}
	if run.Status.Cancelled != "" {
		rows = append(rows, []string{"Message:", run.Status.Message})
	}
	return rows
}

func hookRows(run *v1alpha1.HookRun, now time.Time) [][]string {
	rows := [][]string{{"HOOK", "SUBSCRIBER", "STATE", "DEADLINE", "MESSAGE"}}
	for _, hook := range slices.SortedFunc(slices.Values(run.Spec.Hooks), hookrun.ByOrder) {
		var state, message string
		if condition := meta.FindStatusCondition(run.Status.Conditions, hook.Name); condition != nil {
			state, message = condition.Reason, condition.Message
		}
		rows = append(rows, []string{hook.Name, string(hook.Subscriber), state, text.Relative(hookrun.HookDeadline(run, hook.Name), now), message})
	}
	return rows
}

func decisionRows(run *v1alpha1.HookRun) [][]string {
	rows := [][]string{{"DECISION", "HOOK", "USER", "TIME", "REASON"}}
	for i, d := range run.Spec.Decisions {
		if d.Action == v1alpha1.ActionExplain {
			continue
		}
		decision, at := string(d.Action), ""
		if t := hookrun.DecidedAt(run, i); !t.IsZero() {
			at = text.Timestamp(t)
		}
		if i >= run.Status.ObservedDecisions {
			decision += " (not yet seen by the operator)"
		}
		rows = append(rows, []string{decision, d.Hook, d.User, at, d.Reason})
	}
	return rows
}
