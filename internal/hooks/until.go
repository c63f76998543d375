package hooks

import (
	"context"
	"fmt"
	"time"

	"k8s.io/utils/lru"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

// untilSubscriber polls: a watch would cache a whole kind for the sake of a few objects, and could not see time pass.
func (c *cluster) untilSubscriber(run *v1alpha1.HookRun, hook v1alpha1.RunHook) subscriber {
	return subscriber{firstPause: time.Second, lastPause: 5 * time.Second, ask: func(ctx context.Context) (report, time.Duration) {
		if err := c.untilMet(ctx, run, hook); err != nil {
			return report{state: waiting, message: text.Clip(err.Error(), maxReason)}, 0
		}
		return report{state: done, message: "the condition is met"}, 0
	}}
}

// untilMet says why the condition is not met, if so. It reads the Hook anew, so that a correction rescues a run under way.
func (c *cluster) untilMet(ctx context.Context, run *v1alpha1.HookRun, part v1alpha1.RunHook) error {
	hook, err := c.hookOf(ctx, part)
	if err != nil {
		return err
	}
	until, err := compileUntil(hook.Spec.Until)
	if err != nil {
		return err
	}
	object, err := c.objectOf(ctx, run)
	if err != nil {
		return err
	}
	objects.Redact(object) // an error may quote it
	source := text.Clip(hook.Spec.Until, maxReason/2)
	switch met, err := until.Eval(ctx, expr.Variables{"object": object.Object, "now": time.Now().UTC()}); {
	case err != nil:
		return fmt.Errorf("waits until %s: %w", source, err)
	case !met:
		return fmt.Errorf("waits until %s", source)
	}
	return nil
}

// compiledUntil has conditions by their source.
var compiledUntil = lru.New(1024)

func compileUntil(source string) (*expr.Condition, error) {
	if until, ok := compiledUntil.Get(source); ok {
		return until.(*expr.Condition), nil
	}
	until, err := expr.CompileCondition(source, "object", "now")
	if err != nil {
		return nil, fmt.Errorf("until does not compile, and is not met before it is fixed: %w", err)
	}
	compiledUntil.Add(source, until)
	return until, nil
}
