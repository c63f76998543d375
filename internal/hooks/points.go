package hooks

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
)

const pointSuffix = hold.PointSuffix

// pointMark is the value of our annotation for a point. It is put on in advance, since the controller does not wait for it to come.
type pointMark struct {
	Point v1alpha1.Event `json:"point"`
	Hooks []string       `json:"hooks"`
	// Base is the resourceVersion before the mark. It tells this time from earlier ones.
	Base string `json:"base,omitempty"`
}

// pointMarks returns object's, by key.
func pointMarks(object *unstructured.Unstructured) map[string]pointMark {
	marks := map[string]pointMark{}
	for key, value := range object.GetAnnotations() {
		var mark pointMark
		if strings.HasSuffix(key, pointSuffix) && json.Unmarshal([]byte(value), &mark) == nil && profile.IsPoint(mark.Point) && len(mark.Base) <= 64 {
			marks[key] = mark
		}
	}
	return marks
}

func (g *guard) hasPoints() bool { return slices.ContainsFunc(g.events, profile.IsPoint) }

func (c *cluster) pointsOf(ctx context.Context, object *unstructured.Unstructured) ([]profile.Point, error) {
	profiles, _ := c.profiles.Set(ctx)
	return profiles.Points(ctx, c.objects, object)
}

// unknownPoint names an event of g that is no point of its kind.
func (c *cluster) unknownPoint(ctx context.Context, g *guard) *condition.Problem {
	if !g.hasPoints() {
		return nil
	}
	points, err := c.pointsOf(ctx, sampleOf(g.kind))
	if err != nil {
		return condition.Problemf("UnknownEvent", "the points of %s cannot be read: %v", g.kind, err)
	}
	known := make([]string, len(points))
	for i, point := range points {
		known[i] = point.Name
	}
	for _, event := range g.events {
		if profile.IsPoint(event) && !slices.Contains(known, string(event)) {
			return condition.Problemf("UnknownEvent", "%s is no event, and no point of %s, which has %s; see `kubectl explain hook.spec.events`, or add it to the kind's Profile",
				event, g.kind, cmp.Or(strings.Join(known, ", "), "none"))
		}
	}
	return nil
}

// mark makes a live object wait at point for just those Hooks that select it.
func (m matcher) mark(ctx context.Context, object *unstructured.Unstructured, point profile.Point) error {
	m.request = nil // the keeper has none, and both must come to the same answer
	event, key := v1alpha1.Event(point.Name), point.AnnotationPrefix+pointSuffix
	hooks, _, err := m.match(ctx, occurrence{event: event, object: object, old: object}, func(g *guard) bool { return !g.audit })
	if err != nil {
		return err
	}
	mark, marked := pointMarks(object)[key]
	if !marked {
		mark.Base = object.GetResourceVersion()
	}
	if mark.Point, mark.Hooks = event, names(hooks); len(hooks) > 0 {
		value, _ := json.Marshal(mark) // plain text
		objects.Annotate(object, key, string(value))
	} else if marked {
		objects.Annotate(object, key, "")
	}
	return nil
}

// markAll is for an object that is being created.
func (m matcher) markAll(ctx context.Context, object *unstructured.Unstructured) error {
	points, err := m.pointsOf(ctx, object)
	for _, point := range points {
		if err := m.mark(ctx, object, point); err != nil {
			return err
		}
	}
	return err
}

// servePoints keeps the marks of an object right, and runs the Hooks of the points that it has reached.
func (v *visit) servePoints(ctx context.Context) error {
	marks := pointMarks(v.object)
	var points []profile.Point
	if slices.ContainsFunc(v.guards, (*guard).hasPoints) && !leavesByMove(v.object) {
		var err error
		if points, err = v.pointsOf(ctx, v.object); err != nil {
			return err
		}
	}
	for _, point := range points {
		key := point.AnnotationPrefix + pointSuffix
		mark, marked := marks[key]
		delete(marks, key)
		reached, err := point.Reached(ctx, v.object)
		switch {
		case err != nil:
		case reached && marked:
			err = v.pass(ctx, key, v1alpha1.Event(point.Name), mark)
		// A controller that has gone past a point looks at its annotations again, and would wait once more.
		case !reached && v.object.GetDeletionTimestamp() == nil:
			if marked && v.spent(ctx, mark) {
				objects.Annotate(v.object, key, "")
			}
			err = v.mark(ctx, v.object, point)
		}
		if err != nil {
			return fmt.Errorf("serving point %s: %w", point.Name, err)
		}
	}
	for key := range marks {
		objects.Annotate(v.object, key, "")
	}
	return nil
}

func (v *visit) pass(ctx context.Context, key string, event v1alpha1.Event, mark pointMark) error {
	hooks, err := v.named(ctx, event, mark.Hooks)
	if err != nil {
		return err
	}
	through, err := v.through(ctx, subject{HookRunSpec: v1alpha1.HookRunSpec{Event: event, Change: &v1alpha1.RunChange{Base: mark.Base}, Hooks: hooks}})
	if through {
		objects.Annotate(v.object, key, "")
	}
	return err
}

// spent reports whether mark has had a run. If its object has turned back from the point since, that run must not serve the next time.
func (v *visit) spent(ctx context.Context, mark pointMark) bool {
	runs := v.runs.of(ctx, &v1alpha1.HookRunSpec{Event: mark.Point, Object: objects.Reference(v.object, v.resource.Resource), Change: &v1alpha1.RunChange{}})
	return slices.ContainsFunc(runs, func(run v1alpha1.HookRun) bool { return changeIn(&run.Spec).Base == mark.Base })
}

// waitsAt reports whether object still has the mark that a point's run is for.
func waitsAt(object *unstructured.Unstructured, spec *v1alpha1.HookRunSpec) bool {
	for _, mark := range pointMarks(object) {
		if mark.Point == spec.Event && mark.Base == changeIn(spec).Base {
			return true
		}
	}
	return false
}
