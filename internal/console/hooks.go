package console

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/hooks/window"
	"interlock.dev/interlock/internal/text"
)

const calendarWeeks = 4

// hooksView has LocalHooks in the form of Hooks, with a namespace.
type hooksView struct {
	hooks   []v1alpha1.Hook
	pager   pager
	waivers []v1alpha1.Waiver
	// notes say what the user may not see.
	notes []string
}

func showHooks(w http.ResponseWriter, r *http.Request, u *user) error {
	ctx := r.Context()
	namespaces, err := namespacesOf(r)
	if err != nil {
		return err
	}
	var v hooksView
	forbidden := 0
	// note keeps the page going without one kind.
	note := func(err error, sentence string) error {
		if !apierrors.IsForbidden(err) {
			return err
		}
		forbidden, v.notes = forbidden+1, append(v.notes, sentence)
		return nil
	}
	hooks, errHooks := query.Hooks(ctx, u)
	if err := note(errHooks, "Cluster-wide Hooks are not shown, since you lack the role `interlock-user`."); err != nil {
		return err
	}
	hooks = slices.DeleteFunc(hooks, func(hook v1alpha1.Hook) bool {
		return namespaces[0] != "" && hook.Spec.Target.Namespace != "" && !slices.Contains(namespaces, hook.Spec.Target.Namespace)
	})
	for _, namespace := range namespaces {
		where := "in " + namespace + ", since you may not read them there."
		if namespace == "" {
			where = "until you name a namespace in which you may read them."
		}
		local, err := query.LocalHooks(ctx, u, namespace)
		if err := note(err, "LocalHooks are not shown "+where); err != nil {
			return err
		}
		waivers, err := query.Waivers(ctx, u, namespace, time.Now())
		if err := note(err, "Waivers are not shown "+where); err != nil {
			return err
		}
		hooks, v.waivers = append(hooks, local...), append(v.waivers, waivers...)
	}
	if forbidden == 1+2*len(namespaces) {
		return errHooks
	}
	name := strings.ToLower(strings.TrimSpace(r.Form.Get("name")))
	v.hooks, v.pager = paginate(r, slices.DeleteFunc(hooks, func(hook v1alpha1.Hook) bool { return !strings.Contains(hook.Name, name) }))
	return render(w, r, http.StatusOK, hooksPage(v))
}

// notReady says why a Hook is not Ready, and is empty if it is.
func notReady(hook *v1alpha1.Hook) string {
	ready := meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionReady)
	switch {
	case ready == nil || ready.ObservedGeneration != hook.Generation:
		return "The operator has not seen this version of it yet."
	case ready.Status != metav1.ConditionTrue:
		return ready.Reason + ": " + ready.Message
	}
	return ""
}

// notNotifying says why a target of a Hook fails, and is empty if none does.
func notNotifying(hook *v1alpha1.Hook) string {
	if c := meta.FindStatusCondition(hook.Status.Conditions, v1alpha1.ConditionNotifying); c != nil && c.Status == metav1.ConditionFalse {
		return c.Message
	}
	return ""
}

// factsOf says what a Hook guards, and how.
func factsOf(hook *v1alpha1.Hook) []describe.Fact {
	spec, target, facts := &hook.Spec, &hook.Spec.Target, []describe.Fact(nil)
	add := func(name, value string) {
		if value != "" {
			facts = append(facts, describe.Fact{Name: name, Value: value})
		}
	}
	selector := func(s *metav1.LabelSelector) string {
		if s == nil || len(s.MatchLabels)+len(s.MatchExpressions) == 0 {
			return ""
		}
		return metav1.FormatLabelSelector(s)
	}
	add("Kinds", strings.ReplaceAll(hook.Status.Target, "*.*", "all"))
	add("Events", strings.ReplaceAll(hook.Status.Events, ",", ", "))
	add("Namespace", hook.Namespace+target.Namespace)
	add("Namespace labels", selector(target.NamespaceSelector))
	add("Name", target.Name)
	add("Labels", selector(target.Selector))
	add("When", target.When)
	add("Exempt", strings.Join(slices.Concat(spec.Exempt.Users, spec.Exempt.Groups), ", "))
	if spec.Approval != nil {
		add("Waits for", text.Count(max(int(spec.Approval.Approvers), 1), "approval"))
	} else {
		add("Waits for", string(hook.Status.Subscriber))
	}
	add("Until", spec.Until)
	if spec.Per == v1alpha1.PerRelease {
		add("Per", "Release: one run for all its objects")
	}
	if spec.Hold == v1alpha1.HoldReconcile {
		add("Hold", "Reconcile: the write is accepted, with the object paused")
	}
	if hook.Status.Timeout != "" {
		add("Timeout", fmt.Sprintf("%s, then %s", hook.Status.Timeout, hook.Status.FailurePolicy))
	}
	add("Message", spec.Message)
	return facts
}

// windowOf returns nil for a Hook that has none, or one that cannot be read. Its Ready condition then says why.
func windowOf(hook *v1alpha1.Hook) *window.Window {
	if hook.Spec.Window == nil {
		return nil
	}
	w, err := window.Parse(hook.Spec.Window)
	if err != nil {
		return nil
	}
	return w
}

// share is the part of day between two times, as a length in SVG.
func share(day window.Day, from, to time.Time) string {
	return fmt.Sprintf("%.2f%%", 100*to.Sub(from).Seconds()/day.End.Sub(day.Start).Seconds())
}

// hoursOf spells the open hours of a day.
func hoursOf(day window.Day) string {
	var periods []string
	for _, open := range day.Open {
		to := open.To.Format("15:04")
		if open.To.Equal(day.End) {
			to = "24:00"
		}
		periods = append(periods, open.From.Format("15:04")+"–"+to)
	}
	return strings.Join(periods, ", ")
}
