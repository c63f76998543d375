package hooks

import (
	"context"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/lru"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/text"
)

// untilSubscriber polls: a watch would cache a whole kind for the sake of a few objects, and could not see time pass.
func (c *cluster) untilSubscriber(run *v1alpha1.HookRun, hook v1alpha1.RunHook) subscriber {
	return subscriber{firstPause: time.Second, lastPause: 5 * time.Second, ask: func(ctx context.Context) (report, time.Duration) {
		if err := c.untilMet(ctx, hook, func() (*unstructured.Unstructured, error) { return c.objectOf(ctx, run) }); err != nil {
			return report{state: waiting, message: text.Clip(err.Error(), maxReason)}, 0
		}
		return report{state: done, message: "the condition is met"}, 0
	}}
}

// untilMet says why the condition is not met, if so. It reads the Hook anew, so that a correction rescues a run under way.
// read is called only if the condition needs the object.
func (c *cluster) untilMet(ctx context.Context, part v1alpha1.RunHook, read func() (*unstructured.Unstructured, error)) error {
	hook, err := c.hookOf(ctx, part)
	if err != nil {
		return err
	}
	until, err := compileUntil(hook.Spec.Until)
	if err != nil {
		return err
	}
	variables := expr.Variables{"now": time.Now().UTC()}
	if until.Reads("object") {
		object, err := read()
		if err != nil {
			return err
		}
		objects.Redact(object) // an error may quote it
		variables["object"] = object.Object
	}
	source := text.Clip(hook.Spec.Until, maxReason/2)
	switch met, err := until.Eval(ctx, variables); {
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
