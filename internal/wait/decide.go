package wait

import (
	"context"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/readiness"
)

// decision is what an object means to a wait, and what could change that while the object stays the same.
type decision struct {
	readiness.Verdict
	outcome Outcome
	// related is set if the decision depends on Events or HookRuns, and polled if it depends on something that is not watched.
	related, polled bool
}

// decide is the goal's decision on object, corrected by what a rule cannot see: the manifest, and other objects.
func (t *tracker) decide(ctx context.Context, e *entry, object *unstructured.Unstructured, judge func() readiness.Verdict) decision {
	v, outcome := t.goal.present(ctx, object, judge)
	if _, exempt := readiness.Exempt(object); exempt || t.goal.onlyExistence() {
		return decision{Verdict: v, outcome: outcome}
	}
	byRelated := func(v readiness.Verdict) decision {
		return decision{Verdict: v, outcome: t.goal.outcomeOf(v), related: true}
	}
	_, held := readiness.HeldByHooks(object)
	if object.GetDeletionTimestamp() == nil {
		if how := t.unapplied(ctx, e, object); how != "" {
			v := newVerdict(readiness.Progressing, "manifest", "the manifest is not applied: "+how+"; apply it, or pass --names-only")
			return byRelated(t.requestedChange(ctx, e, object, v))
		}
	}
	phase, _, _ := unstructured.NestedString(object.Object, "status", "phase")
	switch moved, isMoved := readiness.Moved(object); {
	case held:
		return byRelated(t.storedChange(ctx, e.key, object, v))
	case isMoved && v.State == readiness.Ready && !t.goal.AcceptMoved:
		return decision{Verdict: moved}
	case e.key.kind == pvcKind && phase == "Pending" && v.State == readiness.Progressing && len(t.goal.For) == 0:
		return byRelated(t.unboundPVC(ctx, e.key, object, v))
	case e.key.kind == pods.GroupKind() && outcome == Failed && !t.statusOnly && !t.selection.Named() && !strings.HasPrefix(v.Rule, "--fail-on"):
		if v, outcome, replaced := t.replacedPod(ctx, e, object, v); replaced {
			return decision{Verdict: v, outcome: outcome, polled: outcome != Done}
		}
	}
	return decision{Verdict: v, outcome: outcome}
}

// decideAbsent is the decision on an object that is known not to exist.
func (t *tracker) decideAbsent(ctx context.Context, e *entry) (readiness.Verdict, Outcome) {
	v, outcome := t.goal.absent(e.uid != "")
	if outcome != Unfinished {
		return v, outcome
	}
	if t.selection.Named() {
		if held := t.requestedChange(ctx, e, nil, v); held.Message != v.Message {
			return held, t.goal.outcomeOf(held)
		}
	}
	if v, outcome, ok := t.endOfJob(ctx, e); ok {
		return v, outcome
	}
	return v, outcome
}
