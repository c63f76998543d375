package profile

import (
	"context"
	"fmt"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// Points is the section with the moments at which a kind's own controller waits for an annotation to go.
func Points(p *Profile) bool { return len(p.Spec.Points) > 0 }

// Point is a compiled entry of that section.
type Point struct {
	v1alpha1.Point
	profile *Profile
	reached *expr.Condition
}

// HookPoints returns the Profile's points, in their order.
func (p *Profile) HookPoints() ([]Point, error) {
	return p.points.get(func() (points []Point, err error) {
		for i, spec := range p.Spec.Points {
			point := Point{Point: spec, profile: p}
			if point.reached, err = expr.CompileCondition(spec.Reached, "object"); err != nil {
				return nil, fmt.Errorf("spec.points[%d].reached: %w", i, err)
			}
			points = append(points, point)
		}
		return points, nil
	})
}

// Reached reports whether object's controller waits at the point. An absent field means that it does not.
func (p Point) Reached(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	reached, err := p.reached.Eval(ctx, expr.Variables{"object": object.Object})
	return reached, p.profile.evalError("reached", object, err)
}

// Points returns those of object's kind.
func (s *Set) Points(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) ([]Point, error) {
	_, points, err := compiledSection(ctx, s, kinds, object, Points, (*Profile).HookPoints)
	return points, err
}

const maxPoints = 16

var pointName = regexp.MustCompile(`^[A-Z][A-Za-z0-9]{0,62}$`)

func validatePoints(points []v1alpha1.Point) error {
	if len(points) > maxPoints {
		return fmt.Errorf("spec.points may have %d entries", maxPoints)
	}
	for i, p := range points {
		switch {
		case !pointName.MatchString(p.Name) || !IsPoint(v1alpha1.Event(p.Name)):
			return fmt.Errorf("spec.points[%d].name is %q, but must be a word such as PreDrain that is not Finalize, and begins with neither Before nor After", i, p.Name)
		case len(validation.IsDNS1123Subdomain(p.AnnotationPrefix)) > 0:
			return fmt.Errorf("spec.points[%d].annotationPrefix is %q, but must be the part of an annotation's key before the slash", i, p.AnnotationPrefix)
		case p.Reached == "" || longer(4096, p.Reached):
			return fmt.Errorf("spec.points[%d].reached needs 1 to 4096 characters", i)
		case slices.ContainsFunc(points[:i], func(o v1alpha1.Point) bool { return o.Name == p.Name || o.AnnotationPrefix == p.AnnotationPrefix }):
			return fmt.Errorf("spec.points[%d] repeats a name or an annotationPrefix", i)
		}
	}
	return nil
}

var ownEvent = regexp.MustCompile(`^(Before|After|Finalize$|$)`)

// IsPoint reports whether event can only be a Profile's point.
func IsPoint(event v1alpha1.Event) bool { return !ownEvent.MatchString(string(event)) }
