package doctor

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/query"
)

func (d Doctor) checkNotifications(ctx context.Context) (summary string, found []Finding, err error) {
	hooks, err := query.Hooks(ctx, d.Client)
	if err != nil {
		return "", nil, err
	}
	local, err := query.LocalHooks(ctx, d.Client, "")
	if err != nil {
		return "", nil, err
	}
	targets := 0
	for _, hook := range append(hooks, local...) {
		targets += len(hook.Spec.Notify)
		condition := meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionNotifying)
		if condition == nil || condition.Status != metav1.ConditionFalse {
			continue
		}
		f, arguments := Finding{State: Problem, Object: "Hook " + hook.Name, Message: condition.Message}, hook.Name
		if hook.Namespace != "" { // which is its team's to mend
			f.State, f.Object, arguments = Warning, "LocalHook "+hook.Namespace+"/"+hook.Name, "localhook/"+hook.Name+" -n "+hook.Namespace
		}
		f.Cure = fmt.Sprintf("correct the target or its Secret, and try `interlock notify --test %s`; messages that wait are sent once it works", arguments)
		found = append(found, f)
	}
	if d.operator.History {
		var runs v1alpha1.HookRunList
		if err := d.Client.List(ctx, &runs); err != nil {
			return "", found, fmt.Errorf("listing runs: %w", err)
		}
		targets, found = targets+1, append(found, d.historyFindings(runs.Items, time.Now())...)
	}
	return fmt.Sprintf("none of %d targets fails", targets), found, nil
}

func (d Doctor) historyFindings(runs []v1alpha1.HookRun, now time.Time) []Finding {
	late := 0
	for i := range runs {
		if owed := hookrun.Owed(&runs[i], hookrun.History); len(owed) > 0 && now.Sub(runs[i].Status.Transitions[owed[0]].Time.Time) > gracePeriod {
			late++
		}
	}
	if late == 0 {
		return nil
	}
	return []Finding{{State: Problem, Object: "history.url", Message: fmt.Sprintf("it is over a minute behind on %d runs", late), Cure: "check its server; " + d.cureOperator()}}
}
