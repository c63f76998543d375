package object

import (
	"context"
	"fmt"
	"slices"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/pending"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// servePoints keeps the object's annotations for points right, and runs the Hooks of the points that it has reached.
func (e *edit) servePoints(ctx context.Context) error {
	annotations := pending.Points(e.object)
	if slices.ContainsFunc(e.hooks, func(hook *match.Hook) bool { return hook.OnAny(profile.IsPoint) }) && !pending.LeavesByMove(e.object) {
		points, err := e.reconciler.config.Kinds.PointsOf(ctx, e.object)
		if err != nil {
			return err
		}
		for _, point := range points {
			delete(annotations, pending.PointKey(point))
			if err := e.servePoint(ctx, point); err != nil {
				return fmt.Errorf("serving point %s: %w", point.Name, err)
			}
		}
	}
	for key := range annotations {
		kube.Annotate(e.object, key, "")
	}
	return nil
}

func (e *edit) servePoint(ctx context.Context, point profile.Point) error {
	event, key := v1alpha1.Event(point.Name), pending.PointKey(point)
	annotation, annotated := pending.Points(e.object)[key]
	spec := v1alpha1.HookRunSpec{Event: event, Change: &v1alpha1.RunChange{Base: annotation.Base}}
	reached, err := point.Reached(ctx, e.object)
	switch {
	case err != nil:
		return err
	case reached && annotated:
		waiting, err := e.stillWaitsFor(ctx, hookrun.Request{HookRunSpec: spec}, annotation.Hooks)
		if len(waiting) < len(annotation.Hooks) || len(waiting) == 0 {
			pending.SetPoint(e.object, point, waiting)
		}
		return err
	// A controller that has gone past a point looks at its annotations again, and would wait once more.
	case reached || e.object.GetDeletionTimestamp() != nil:
		return nil
	}
	// If the object has turned back from the point, the run that it had there must not serve the next time.
	ofLocalHooks := spec
	ofLocalHooks.HookNamespace = e.object.GetNamespace()
	if annotated && slices.ContainsFunc(append(e.runsLike(ctx, spec), e.runsLike(ctx, ofLocalHooks)...), func(run v1alpha1.HookRun) bool { return hookrun.ChangeOf(&run.Spec).Base == annotation.Base }) {
		kube.Annotate(e.object, key, "")
	}
	hooks, err := e.matcher().SelectStored(ctx, e.hooks, event, e.object)
	if err == nil {
		pending.SetPoint(e.object, point, hooks)
	}
	return err
}
