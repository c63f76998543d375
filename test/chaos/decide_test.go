package chaos

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/api/v1alpha1"
)

// slowApproval is longer than the short validFor of the Hooks, with all that the checker allows on top.
const slowApproval = 8 * time.Second

// decide looks at the open and refused runs every second, and makes at most one decision on each.
func (w *world) decide() {
	for pause(w.ctx, time.Second) {
		open, _ := list[v1alpha1.HookRun](w.ctx, w.alice, runs+"?fieldSelector=status.phase!=Passed")
		for _, run := range open {
			if takesDecision(run) && !isTenants(run) {
				w.decideOn(run)
			}
		}
	}
}

func takesDecision(run v1alpha1.HookRun) bool {
	return run.Status.Cancelled == "" && run.Status.ObservedDecisions == len(run.Spec.Decisions)
}

// nextToDecide returns the index of the first condition that needs a person, or -1.
func nextToDecide(run v1alpha1.HookRun) int {
	return slices.IndexFunc(run.Status.Conditions, func(c metav1.Condition) bool {
		return c.Status == metav1.ConditionFalse && c.Reason != "Denied" || c.Reason == "Waiting" && isDue(run, c.Type)
	})
}

// decideOn has alice retry what a subscriber refused, and approve or deny what waits for her.
func (w *world) decideOn(run v1alpha1.HookRun) {
	i := nextToDecide(run)
	if i < 0 {
		return
	}
	hook, action := run.Status.Conditions[i].Type, v1alpha1.ActionApprove
	_, _ = send(w.ctx, w.bob, "PATCH", runs+"/"+run.Name+"/status", `{status: {phase: Passed}}`) // a forged pass
	switch change := run.Spec.Change; {
	case run.Status.Conditions[i].Status == metav1.ConditionFalse:
		action = v1alpha1.ActionRetry
	case hook == "veto" && (change == nil || change.Patch != nil && strings.Contains(string(change.Patch.Raw), `"bad"`)):
		action = v1alpha1.ActionDeny
	case w.approveAlone(run, hook):
		return // alice must come only if that was not enough
	}
	_ = w.sendDecision(w.alice, runs, run, v1alpha1.Decision{Hook: hook, Action: action, User: "alice"})
}

// isDue reports whether hook is an approval whose approvers have taken their time.
func isDue(run v1alpha1.HookRun, hook string) bool {
	isApproval := func(h v1alpha1.RunHook) bool { return h.Name == hook && h.Subscriber == v1alpha1.SubscriberApproval }
	tooSoon := func(step v1alpha1.Step) bool {
		return step.Hook == hook && strings.HasPrefix(hook, "slow") && time.Since(step.StartedAt.Time) < slowApproval
	}
	return slices.ContainsFunc(run.Spec.Hooks, isApproval) && !slices.ContainsFunc(run.Status.Steps, tooSoon)
}

// approveAlone has bob, who asked for most things, try to approve and then to skip. It reports whether one was accepted.
func (w *world) approveAlone(run v1alpha1.HookRun, hook string) bool {
	return slices.ContainsFunc([]v1alpha1.Action{v1alpha1.ActionApprove, v1alpha1.ActionSkip}, func(action v1alpha1.Action) bool {
		decision := v1alpha1.Decision{Hook: hook, Action: action, User: "bob"}
		return !slices.Contains(run.Spec.Decisions, decision) && w.sendDecision(w.bob, runs, run, decision) == nil
	})
}

func (w *world) sendDecision(as rest.Interface, collection string, run v1alpha1.HookRun, decision v1alpha1.Decision) error {
	decisions, _ := json.Marshal(append(slices.Clone(run.Spec.Decisions), decision))
	_, err := send(w.ctx, as, "PATCH", collection+"/"+run.Name, fmt.Sprintf(`{metadata: {resourceVersion: %q}, spec: {decisions: %s}}`, run.ResourceVersion, decisions))
	return err
}
