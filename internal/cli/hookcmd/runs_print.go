package hookcmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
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
		object, s := run.Spec.Object, summarize(&run, now)
		p.table.Row(object.Namespace, run.Name, eventOf(&run), kube.ID{Kind: object.Kind, Name: object.Name}.Ref()+nameSuffix(&run),
			s.phase, s.heldBy, run.Spec.Requester, cmdutil.Relative(run.CreationTimestamp.Time, now), cmp.Or(cmdutil.Relative(s.until, now), s.untilWhat))
	}
	return p.table.Flush()
}

// differs reports whether the change from before to after would show.
func (p *runPrinter) differs(before, after *v1alpha1.HookRun, now time.Time) bool {
	if p.output != cmdutil.FormatText {
		return before.ResourceVersion != after.ResourceVersion
	}
	b, a := summarize(before, now), summarize(after, now)
	return b.phase != a.phase || b.heldBy != a.heldBy || before.Status.Phase != "" && !b.until.Equal(a.until)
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

// summary is where a run stands.
type summary struct {
	phase, heldBy string
	// until is a running run's next deadline, or else when its result expires.
	until time.Time
	// untilWhat replaces until for a refusal that does not expire.
	untilWhat string
}

func summarize(run *v1alpha1.HookRun, now time.Time) summary {
	run = withStatus(run, now)
	s := summary{phase: string(run.Status.Phase), heldBy: run.Status.HeldBy, until: hookrun.Deadline(run)}
	if run.Status.Cancelled != "" {
		s.phase = "Cancelled" // it is stored as Refused, but refuses nothing
	}
	if run.Status.ValidUntil != nil {
		s.until = run.Status.ValidUntil.Time
	} else if hookrun.Lasting(run) {
		s.untilWhat = "decided"
	}
	if run.Spec.Mode == v1alpha1.ModeAudit {
		return summary{phase: "Audited"} // it is stored as Passed, but nobody was asked
	}
	if run.Spec.Bypass != "" {
		return summary{phase: "Bypassed"}
	}
	if run.Spec.Hold == v1alpha1.HoldReconcile && s.heldBy != "" {
		s.heldBy += " (paused)"
	}
	return s
}

// eventOf gives "BeforeDelete", "Upgrade", "BeforeUpdate (selection)" or "BeforeScaleDown (3 → 2)".
func eventOf(run *v1alpha1.HookRun) string {
	if run.Spec.Release != nil {
		return string(run.Spec.Release.Operation)
	}
	if change := run.Spec.Change; change != nil && change.Selection || run.Spec.Bypass == v1alpha1.BypassSelection {
		return string(run.Spec.Event) + " (selection)"
	}
	if change := run.Spec.Change; change != nil && change.Replicas != nil {
		return fmt.Sprintf("%s (%d → %d)", run.Spec.Event, change.Replicas.From, change.Replicas.To)
	}
	return string(run.Spec.Event)
}

// nameSuffix marks a name that is only the prefix of those that the API server will generate.
func nameSuffix(run *v1alpha1.HookRun) string {
	if run.Spec.Change != nil && run.Spec.Change.Generated {
		return "*"
	}
	return ""
}

// withStatus fills in the status of a new run. It ignores decisions, since the request stays held until the operator has seen them.
func withStatus(run *v1alpha1.HookRun, now time.Time) *v1alpha1.HookRun {
	if run.Status.Phase != "" {
		return run
	}
	started := *run
	started.Spec.Decisions = nil
	started.Status = hookrun.Preview(&started, now).Status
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
			t := cmdutil.NewTable(out)
			for _, row := range section {
				t.Row(row...)
			}
			if err := t.Flush(); err != nil {
				return err
			}
		}
		for _, e := range excerpts(run) {
			e.print(out)
		}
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
	when := func(t time.Time) string { return cmdutil.Timestamp(t) + " (" + cmdutil.Relative(t, now) + ")" }
	s := summarize(run, now)
	rows := [][]string{
		{"Run:", run.Name},
		{"Event:", eventOf(run)},
		{"Object:", hookrun.Describe(run.Spec.Object) + nameSuffix(run)},
		{"Requester:", run.Spec.Requester},
		{"Phase:", s.phase},
		{"Since:", when(run.CreationTimestamp.Time)},
	}
	rows = append(rows, releaseRows(run)...)
	if reason := hookrun.Explanation(run); reason != "" {
		rows = append(rows, []string{"Reason:", reason})
	}
	if !s.until.IsZero() {
		rows = append(rows, []string{"Until:", when(s.until)})
	} else if s.untilWhat != "" {
		rows = append(rows, []string{"Until:", "a skip, a retry or a newer change"})
	}
	if run.Spec.Mode == v1alpha1.ModeAudit {
		rows = append(rows, []string{"Mode:", "Audit: nothing was held, and no subscriber was called"})
	} else if run.Spec.Hold == v1alpha1.HoldReconcile {
		rows = append(rows, []string{"Hold:", "Reconcile: the request was accepted, with the object paused"})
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
	byOrder := func(a, b v1alpha1.RunHook) int { return cmp.Compare(a.Order, b.Order) }
	for _, hook := range slices.SortedStableFunc(slices.Values(run.Spec.Hooks), byOrder) {
		var state, message string
		if condition := meta.FindStatusCondition(run.Status.Conditions, hook.Name); condition != nil {
			state, message = condition.Reason, condition.Message
		}
		rows = append(rows, []string{hook.Name, string(hook.Subscriber), state, cmdutil.Relative(hookrun.HookDeadline(run, hook.Name), now), message})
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
			at = cmdutil.Timestamp(t)
		}
		if i >= run.Status.ObservedDecisions {
			decision += " (not yet seen by the operator)"
		}
		rows = append(rows, []string{decision, d.Hook, d.User, at, d.Reason})
	}
	return rows
}
