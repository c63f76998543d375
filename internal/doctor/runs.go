package doctor

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/duration"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

func (d Doctor) checkRuns(ctx context.Context) (summary string, found []Finding, err error) {
	var runs v1alpha1.HookRunList
	if err := d.Client.List(ctx, &runs); err != nil {
		return "", nil, fmt.Errorf("listing runs: %w", err)
	}
	running := 0
	for _, run := range query.Latest(runs.Items) {
		if hookrun.Running(&run) {
			running++
		}
		found = append(found, d.runFindings(&run, time.Now())...)
	}
	return fmt.Sprintf("%d running, none stuck", running), found, nil
}

func (d Doctor) runFindings(run *v1alpha1.HookRun, now time.Time) []Finding {
	age, deadline := now.Sub(run.CreationTimestamp.Time), hookrun.Deadline(run)
	f := Finding{State: Problem, Object: hookrun.Describe(run.Spec.Object), Cure: d.cureOperator()}
	switch {
	case hookrun.Lasting(run):
		f.State, f.Message = Warning, fmt.Sprintf("it stays held, since run %s has refused: %s", run.Name, run.Status.Message)
		f.Cure = fmt.Sprintf("mend the cause and `interlock retry %s`, or `interlock skip %[1]s`", run.Name)
	case !hookrun.Running(run):
		return nil
	case run.Status.Phase == "" && age > gracePeriod:
		f.Message = fmt.Sprintf("run %s has not been taken up in %s", run.Name, duration.HumanDuration(age))
	case !deadline.IsZero() && now.Sub(deadline) > gracePeriod:
		f.Message = fmt.Sprintf("run %s is %s past its deadline", run.Name, duration.HumanDuration(now.Sub(deadline)))
	case age > d.OlderThan && !hookrun.OnlyWindowsHold(run):
		f.State, f.Message = Warning, fmt.Sprintf("run %s has waited for %s: %s", run.Name, duration.HumanDuration(age), run.Status.Message)
		f.Cure = fmt.Sprintf("see `interlock runs %s`; then approve, deny or skip it", run.Name)
	default:
		return nil
	}
	return []Finding{f}
}
