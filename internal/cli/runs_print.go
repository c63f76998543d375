package cli

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks"
	"interlock.dev/interlock/internal/text"
)

// runPrinter prints batches of runs: as the rows of one table, or each batch as a document.
type runPrinter struct {
	out        io.Writer
	format     format
	namespaces bool
	table      table
	headed     bool
}

func newRunPrinter(out io.Writer, f format, namespaces bool) *runPrinter {
	return &runPrinter{out: out, format: f, namespaces: namespaces, table: newTable(out)}
}

func (p *runPrinter) print(runs []v1alpha1.HookRun, now time.Time) error {
	if p.format != formatText {
		return printRunItems(p.out, p.format, runs)
	}
	for _, run := range runs {
		if !p.headed {
			p.row("NAMESPACE", "RUN", "EVENT", "OBJECT", "PHASE", "HELD BY", "REQUESTER", "SINCE", "UNTIL")
			p.headed = true
		}
		object, s := run.Spec.Object, summarize(&run, now)
		p.row(object.Namespace, run.Name, string(run.Spec.Event), strings.ToLower(object.Kind)+"/"+object.Name,
			s.phase, s.heldBy, run.Spec.Requester, relative(run.CreationTimestamp.Time, now), relative(s.until, now))
	}
	return p.table.Flush()
}

func (p *runPrinter) row(cells ...string) {
	if !p.namespaces {
		cells = cells[1:]
	}
	p.table.row(cells...)
}

// differs reports whether the change from before to after would show.
func (p *runPrinter) differs(before, after *v1alpha1.HookRun, now time.Time) bool {
	if p.format != formatText {
		return before.ResourceVersion != after.ResourceVersion
	}
	b, a := summarize(before, now), summarize(after, now)
	return b.phase != a.phase || b.heldBy != a.heldBy || before.Status.Phase != "" && !b.until.Equal(a.until)
}

// printRunItems prints runs as `kubectl get` would.
func printRunItems(out io.Writer, f format, runs []v1alpha1.HookRun) error {
	runs = slices.Clone(runs)
	for i := range runs {
		runs[i].SetGroupVersionKind(v1alpha1.GroupVersion.WithKind("HookRun"))
		runs[i].ManagedFields = nil
	}
	return printItems(out, f, runs)
}

// summary is where a run stands.
type summary struct {
	phase, heldBy string
	// until is a running run's next deadline, or else when its verdict lapses.
	until time.Time
}

func summarize(run *v1alpha1.HookRun, now time.Time) summary {
	run = withStatus(run, now)
	s := summary{phase: string(run.Status.Phase), heldBy: run.Status.HeldBy, until: hooks.Deadline(run)}
	if run.Status.Cancelled != "" {
		s.phase = "Cancelled" // it is stored as Refused, but refuses nothing
	}
	if run.Status.ValidUntil != nil {
		s.until = run.Status.ValidUntil.Time
	}
	return s
}

// withStatus fills in the status of a new run. It anticipates no decision: until the operator has seen one, the hold stays.
func withStatus(run *v1alpha1.HookRun, now time.Time) *v1alpha1.HookRun {
	if run.Status.Phase != "" {
		return run
	}
	started := *run
	started.Spec.Decisions = nil
	started.Status = hooks.Preview(&started, now).Status
	started.Spec.Decisions = run.Spec.Decisions
	return &started
}

func describeRuns(out io.Writer, runs []v1alpha1.HookRun, now time.Time) error {
	for i := range runs {
		if i > 0 {
			fmt.Fprintln(out)
		}
		run := withStatus(&runs[i], now)
		for j, section := range sections(run, now) {
			if j > 0 {
				fmt.Fprintln(out)
			}
			t := newTable(out)
			for _, row := range section {
				t.row(row...)
			}
			if err := t.Flush(); err != nil {
				return err
			}
		}
		printLogs(out, run)
	}
	return nil
}

// printLogs shows how run's failed Jobs ended.
func printLogs(out io.Writer, run *v1alpha1.HookRun) {
	for _, step := range run.Status.Steps {
		if step.Log == "" {
			continue
		}
		fmt.Fprintf(out, "\nThe log of hook %s ends:\n", step.Hook)
		for line := range strings.Lines(step.Log) {
			fmt.Fprintln(out, " ", text.Line(line))
		}
	}
}

// sections describes run as tables: its facts, its hooks, and its decisions if it has any.
func sections(run *v1alpha1.HookRun, now time.Time) [][][]string {
	all := [][][]string{factRows(run, now), hookRows(run, now)}
	if len(run.Spec.Decisions) > 0 {
		all = append(all, decisionRows(run))
	}
	return all
}

func factRows(run *v1alpha1.HookRun, now time.Time) [][]string {
	when := func(t time.Time) string { return timestamp(t) + " (" + relative(t, now) + ")" }
	s := summarize(run, now)
	rows := [][]string{
		{"Run:", run.Name},
		{"Event:", string(run.Spec.Event)},
		{"Object:", hooks.Describe(run.Spec.Object)},
		{"Requester:", run.Spec.Requester},
		{"Phase:", s.phase},
		{"Since:", when(run.CreationTimestamp.Time)},
	}
	if !s.until.IsZero() {
		rows = append(rows, []string{"Until:", when(s.until)})
	}
	if run.Status.Cancelled != "" {
		rows = append(rows, []string{"Message:", run.Status.Message})
	}
	return rows
}

func hookRows(run *v1alpha1.HookRun, now time.Time) [][]string {
	rows := [][]string{{"HOOK", "SUBSCRIBER", "STATE", "DEADLINE", "MESSAGE"}}
	inTurn := func(a, b v1alpha1.RunHook) int { return cmp.Compare(a.Order, b.Order) }
	for _, hook := range slices.SortedStableFunc(slices.Values(run.Spec.Hooks), inTurn) {
		var state, message string
		if condition := meta.FindStatusCondition(run.Status.Conditions, hook.Name); condition != nil {
			state, message = condition.Reason, condition.Message
		}
		rows = append(rows, []string{hook.Name, string(hook.Subscriber), state, relative(hooks.HookDeadline(run, hook.Name), now), message})
	}
	return rows
}

func decisionRows(run *v1alpha1.HookRun) [][]string {
	rows := [][]string{{"DECISION", "HOOK", "USER", "REASON"}}
	for i, d := range run.Spec.Decisions {
		decision := string(d.Action)
		if i >= run.Status.ObservedDecisions {
			decision += " (not yet seen by the operator)"
		}
		rows = append(rows, []string{decision, d.Hook, d.User, d.Reason})
	}
	return rows
}
