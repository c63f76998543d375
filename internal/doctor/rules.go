package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
)

// gracePeriod is how late a working operator may be, with room for clock skew.
const gracePeriod = time.Minute

// rule is the fields that Hook, Pause, Profile, Reconciler and MachineDriver share.
type rule struct {
	metav1.ObjectMeta `json:"metadata"`
	Kind              string `json:"kind"`
	Status            struct {
		Conditions []metav1.Condition `json:"conditions"`
	} `json:"status"`
}

func (d Doctor) checkRules(ctx context.Context) (summary string, found []Finding, err error) {
	total := 0
	for _, k := range []struct{ kind, feature string }{
		{"Hook", "hooks"}, {"Pause", "pause"}, {"Profile", "report"}, {"Reconciler", "reconcilers"}, {"MachineDriver", "machines"},
	} {
		if k.kind == "Profile" && !d.enabled(k.feature) {
			continue // without this feature Profiles have no condition, but the other features still use them
		}
		rules, err := d.rules(ctx, k.kind)
		if err != nil {
			return "", found, err
		}
		for _, r := range rules {
			found = append(found, d.ruleFindings(r, k.feature, time.Now())...)
		}
		total += len(rules)
	}
	return fmt.Sprintf("none of %d Hooks, Pauses, Profiles, Reconcilers and MachineDrivers has a problem of its own", total), found, nil
}

func (d Doctor) rules(ctx context.Context, kind string) ([]rule, error) {
	var list unstructured.UnstructuredList
	list.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(kind + "List"))
	if err := d.Client.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) {
		return nil, fmt.Errorf("listing each %s: %w", kind, err)
	}
	rules := make([]rule, len(list.Items))
	for i, item := range list.Items {
		if err := runtime.DefaultUnstructuredConverter.FromUnstructured(item.Object, &rules[i]); err != nil {
			return nil, fmt.Errorf("reading %s %s: %w", kind, item.GetName(), err)
		}
	}
	return rules, nil
}

func (d Doctor) ruleFindings(r rule, feature string, now time.Time) []Finding {
	f := Finding{State: Problem, Object: r.Kind + " " + r.Name, Cure: d.cureOperator()}
	switch ready := meta.FindStatusCondition(r.Status.Conditions, v1alpha1.ConditionReady); {
	case d.operator.User != "" && !d.enabled(feature):
		f.Message, f.Cure = "the job "+feature+" is off, so it does nothing", "switch the job on in the chart's values or in --jobs, or delete it"
	case ready == nil && now.Sub(r.CreationTimestamp.Time) > gracePeriod:
		f.Message = "the operator has never looked at it"
	case ready == nil || ready.ObservedGeneration < r.Generation:
		f.State, f.Message, f.Cure = Warning, "the operator has not seen its last change yet", "look again; if it stays so, "+f.Cure
	case ready.Status == metav1.ConditionTrue, ready.Reason == condition.ReasonPausing, ready.Reason == condition.ReasonDisarmed && d.disarmed != "":
		return nil
	case ready.Reason == condition.ReasonExpired:
		f.State, f.Message, f.Cure = Warning, ready.Message, "delete it"
	default:
		// A condition's message is its cause, a semicolon, and its cure.
		cause, cure, found := strings.Cut(ready.Message, "; ")
		f.Message, f.Cure = ready.Reason+": "+cause, cure
		if !found {
			f.Cure = fmt.Sprintf("correct it: `kubectl edit %s.%s %s`", strings.ToLower(r.Kind), v1alpha1.GroupVersion.Group, r.Name)
		}
	}
	return []Finding{f}
}
