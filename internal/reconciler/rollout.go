package reconciler

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
)

// The condition of a parent that has rolling kinds, with Metacontroller's reasons.
const (
	conditionUpdated  = "Updated"
	reasonUpToDate    = "OnLatestRevision"
	reasonProgressing = "RolloutProgressing"
	reasonWaiting     = "RolloutWaiting"
)

func (k childKind) rolls() bool {
	return k.update == v1alpha1.UpdateRollingRecreate || k.update == v1alpha1.UpdateRollingInPlace
}

// member is a child of a rolling kind.
type member struct {
	id       kube.ID
	outdated bool
	// failure is why it does not pass its checks, if it does not.
	failure string
}

// nextToRoll returns the outdated member whose turn it is, if any, and why the rollout is not done.
// It needs no record of earlier steps, so a restart changes nothing.
func nextToRoll(members []member) (next kube.ID, unfinished *condition.Problem) {
	outdated := slices.DeleteFunc(slices.Clone(members), func(m member) bool { return !m.outdated })
	if len(outdated) == 0 {
		return next, nil
	}
	progress := fmt.Sprintf("%d of %d children are updated", len(members)-len(outdated), len(members))
	if i := slices.IndexFunc(members, func(m member) bool { return !m.outdated && m.failure != "" }); i >= 0 {
		return next, condition.Problemf(reasonWaiting, "%s; waiting for %s %s: %s", progress, members[i].id.Kind, members[i].id.Name, members[i].failure)
	}
	// One that fails anyway goes first. So a bad version is repaired before a working child is touched.
	next = outdated[max(slices.IndexFunc(outdated, func(m member) bool { return m.failure != "" }), 0)].id
	return next, condition.Problemf(reasonProgressing, "%s; updating %s %s", progress, next.Kind, next.Name)
}

// pace removes from edits the children of rolling kinds that must wait their turn, and sets f.rollout.
func (f *childSet) pace(ctx context.Context, wanted []object, edits []edit, children map[kube.ID]object) ([]edit, error) {
	var members []member
	edited, listed, outdated := map[kube.ID]bool{}, byID(wanted), map[kube.ID]bool{}
	for _, e := range edits {
		edited[kube.IDOf(e.wanted)] = true
	}
	for _, child := range wanted {
		kind, _ := f.kindOf(child)
		if !kind.rolls() {
			continue
		}
		id := kube.IDOf(child)
		stored := children[id]
		if stored != nil && edited[id] {
			// Only a dry run tells whether it differs. That is remembered, or a rollout would cost the square of its children.
			if known := (applied{wanted: digestOf(child), result: contentOf(stored), outdated: true}); f.applied[id] == known {
				outdated[id] = true
			} else if o, err := f.change(ctx, edit{child, stored}, []string{metav1.DryRunAll}); err != nil {
				return nil, refused(edit{child, stored}, err)
			} else if !o.differs || isDeleting(o.child) {
				stored = o.child
			} else {
				outdated[id], f.applied[id] = true, known
			}
		}
		members = append(members, member{id, outdated[id], f.failedCheck(ctx, kind, stored)})
	}
	// Some servers do not list a child again until it is gone.
	for _, child := range f.observed {
		if kind, _ := f.kindOf(child); kind.rolls() && isDeleting(child) && listed[kube.IDOf(child)] == nil {
			members = append(members, member{id: kube.IDOf(child), failure: f.failedCheck(ctx, kind, child)})
		}
	}
	var next kube.ID
	next, f.rollout = nextToRoll(members)
	return slices.DeleteFunc(edits, func(e edit) bool { return outdated[kube.IDOf(e.wanted)] && kube.IDOf(e.wanted) != next }), nil
}

// failedCheck says why child, which may be nil, does not pass its kind's checks. It is empty if it does.
func (f *childSet) failedCheck(ctx context.Context, kind childKind, child object) string {
	switch {
	case child == nil:
		return "it is being made"
	case isDeleting(child):
		return "it is being deleted"
	case kind.checks != nil:
		return failedStatusCheck(kind.checks, child)
	}
	if v := f.judge(ctx, child); v.State != readiness.Ready {
		return fmt.Sprintf("it is %s: %s", v.State, v.Message)
	}
	return ""
}

func failedStatusCheck(checks *v1alpha1.StatusChecks, child object) string {
	stale := func(fields map[string]any) bool {
		observed, _, _ := unstructured.NestedInt64(fields, "observedGeneration")
		return observed > 0 && observed < child.GetGeneration()
	}
	if stale(statusOf(child)) {
		return "its status is of an earlier generation"
	}
	conditions := conditionsIn(statusOf(child))
	for _, check := range checks.Conditions {
		switch c, _ := conditions[check.Type].(map[string]any); {
		case c == nil:
			return "it has no condition " + check.Type
		case stale(c):
			return fmt.Sprintf("its condition %s is of an earlier generation", check.Type)
		case check.Status != "" && field(c, "status") != check.Status:
			return fmt.Sprintf("its condition %s is %s, not %s", check.Type, field(c, "status"), check.Status)
		case check.Reason != "" && field(c, "reason") != check.Reason:
			return fmt.Sprintf("its condition %s has the reason %q, not %s", check.Type, field(c, "reason"), check.Reason)
		}
	}
	return ""
}

// withRollout returns a shallow copy of status, with the condition Updated if a kind rolls.
func withRollout(status map[string]any, f *childSet) map[string]any {
	next := map[string]any{}
	if maps.Copy(next, status); !slices.ContainsFunc(f.kinds, childKind.rolls) {
		return next
	}
	c := condition.Ready(f.parent.GetGeneration(), f.rollout, reasonUpToDate, "all children are updated")
	since := f.now.UTC().Format(time.RFC3339)
	if was := conditionsIn(statusOf(f.parent))[conditionUpdated]; field(was, "status") == string(c.Status) {
		since = cmp.Or(field(was, "lastTransitionTime"), since)
	}
	list, _ := status["conditions"].([]any)
	next["conditions"] = append(slices.DeleteFunc(slices.Clone(list), func(c any) bool { return field(c, "type") == conditionUpdated }), map[string]any{
		"type": conditionUpdated, "status": string(c.Status), "reason": c.Reason, "message": text.Clip(c.Message, maxMessage),
		"observedGeneration": c.ObservedGeneration, "lastTransitionTime": since,
	})
	return next
}
