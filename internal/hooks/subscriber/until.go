package subscriber

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/clock"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

// until evaluates a condition. It polls: a watch would cache a whole kind for the sake of a few objects, and could not
// see time pass.
type until struct {
	documents documents
	clock     clock.PassiveClock
	// turns lets a namespace's LocalHooks use one processor at most.
	turns callSlots
}

func (*until) intervals() (first, last time.Duration) { return time.Second, 5 * time.Second }

func (*until) check(_ context.Context, hook *match.Hook) *condition.Problem {
	if hook.UntilErr != nil {
		return condition.Problemf("InvalidExpression", "%v", hook.UntilErr)
	}
	return nil
}

func (u *until) ask(ctx context.Context, hook *match.Hook, step Step) (hookrun.Report, time.Duration) {
	if err := u.evaluateFor(ctx, hook, step.Run); err != nil {
		return hookrun.Reportf(hookrun.Waiting, "%v", err), 0
	}
	return hookrun.Reportf(hookrun.Done, "the condition is met"), 0
}

// holds tries the object that came with a request first, if there is one. If that says no, it asks the object that the
// run sees: a call that was kept open has an old copy, and each try of a create has a new creationTimestamp.
func (u *until) holds(ctx context.Context, hook *match.Hook, seen *unstructured.Unstructured, run *v1alpha1.HookRun) bool {
	return seen != nil && u.evaluate(ctx, hook, seen) == nil || u.evaluateFor(ctx, hook, run) == nil
}

// evaluateFor reads the object of run only if the condition needs it.
func (u *until) evaluateFor(ctx context.Context, hook *match.Hook, run *v1alpha1.HookRun) (err error) {
	object := &unstructured.Unstructured{}
	if hook.Until != nil && hook.Until.Reads("object") {
		if object, err = u.documents.objectOf(ctx, run); err != nil {
			return err
		}
	}
	return u.evaluate(ctx, hook, object)
}

// evaluate says why the condition is not met, if so.
func (u *until) evaluate(ctx context.Context, hook *match.Hook, object *unstructured.Unstructured) error {
	if hook.UntilErr != nil {
		return hook.UntilErr
	}
	if kube.IsSecret(object) {
		object = change.Redacted(object) // an error may quote it
	}
	if hook.IsLocal() {
		release, err := u.turns.take(ctx, slotKey{namespace: hook.Namespace}, 1)
		if err != nil {
			return err
		}
		defer release()
	}
	source := text.Clip(hook.Spec.Until, hookrun.MaxReason/2)
	switch met, err := hook.Until.Eval(ctx, expr.Variables{"object": object.Object, "now": u.clock.Now().UTC()}); {
	case err != nil:
		return fmt.Errorf("waits until %s: %w", source, err)
	case !met:
		return fmt.Errorf("waits until %s", source)
	}
	return nil
}
