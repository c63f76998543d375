package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
)

var allChanges = []v1alpha1.Change{v1alpha1.ChangeCreate, v1alpha1.ChangeUpdate, v1alpha1.ChangeScale}

// Switch is a compiled pause or stop section.
type Switch struct {
	Setting
	Profile  *Profile
	OnDelete v1alpha1.OnDelete
	Freezes  []v1alpha1.Change
	// Effect is empty if the switch simply stops the controller.
	Effect string
	// OnResume is empty if the controller always goes back to work when the switch is put back.
	OnResume string

	when, confirmed, onResumeWhen, setByOwner *expr.Condition
}

// PauseSwitch returns nil if the Profile has no pause section.
func (p *Profile) PauseSwitch() (*Switch, error) {
	return p.pause.get(func() (*Switch, error) { return p.compileSwitch("spec.pause", p.Spec.Pause) })
}

// StopSwitch returns nil if the Profile has no stop section.
func (p *Profile) StopSwitch() (*Switch, error) {
	return p.stop.get(func() (*Switch, error) { return p.compileSwitch("spec.stop", p.Spec.Stop) })
}

func (p *Profile) compileSwitch(field string, spec *v1alpha1.Switch) (s *Switch, err error) {
	if spec == nil {
		return nil, nil
	}
	s = &Switch{Profile: p, OnDelete: cmp.Or(spec.OnDelete, v1alpha1.OnDeleteUnknown), Freezes: spec.Freezes, Effect: spec.Effect}
	if len(s.Freezes) == 0 {
		s.Freezes = allChanges
	}
	if s.Effect == "" && !slices.Contains(s.Freezes, v1alpha1.ChangeScale) {
		s.Effect = "it still scales"
	}
	switch {
	case spec.Field != nil:
		s.Path, err = strings.Split(spec.Field.Path, "."), json.Unmarshal(spec.Field.Value.Raw, &s.Value)
	case spec.Annotation != nil:
		s.Setting = Setting{[]string{"metadata", "annotations", spec.Annotation.Key}, spec.Annotation.Value, spec.Annotation.AnyValue}
	case spec.Label != nil:
		s.Setting = Setting{[]string{"metadata", "labels", spec.Label.Key}, spec.Label.Value, spec.Label.AnyValue}
	}
	if err = cmp.Or(err, s.Validate()); err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	if s.when, err = optionalCondition(spec.When); err != nil {
		return nil, fmt.Errorf("%s.when: %w", field, err)
	}
	if s.confirmed, err = optionalCondition(spec.Confirmed); err != nil {
		return nil, fmt.Errorf("%s.confirmed: %w", field, err)
	}
	if s.setByOwner, err = optionalCondition(spec.SetByOwner); err != nil {
		return nil, fmt.Errorf("%s.setByOwner: %w", field, err)
	}
	if spec.OnResume != nil {
		s.OnResume = spec.OnResume.Message
		if s.OnResume == "" {
			return nil, fmt.Errorf("%s.onResume needs a message", field)
		}
		if s.onResumeWhen, err = optionalCondition(spec.OnResume.When); err != nil {
			return nil, fmt.Errorf("%s.onResume.when: %w", field, err)
		}
	}
	return s, nil
}

func optionalCondition(source string) (*expr.Condition, error) {
	if source == "" {
		return nil, nil
	}
	return expr.CompileCondition(source, "object")
}

// Acknowledges reports whether the controller gives any sign that it has seen the switch.
func (s *Switch) Acknowledges() bool { return s.confirmed != nil }

// Applies reports whether object, which the Profile covers, has the switch.
func (s *Switch) Applies(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	if s.when == nil {
		return true, nil
	}
	return s.holds(ctx, "when", s.when, object)
}

// Varies reports whether only some objects of one kind have the switch.
func (s *Switch) Varies() bool {
	return s.when != nil && slices.ContainsFunc(s.when.Fields("object"), func(field string) bool { return field != "$.kind" && field != "$.apiVersion" })
}

// Confirmed reports whether the switch is on, and the controller has acknowledged that.
func (s *Switch) Confirmed(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	if s.confirmed == nil || !s.On(object.Object) {
		return false, nil
	}
	return s.holds(ctx, "confirmed", s.confirmed, object)
}

// SetByOwner reports whether the controller of object's owner sets the switch, and puts it back.
func (s *Switch) SetByOwner(ctx context.Context, object *unstructured.Unstructured) (bool, error) {
	if s.setByOwner == nil {
		return false, nil
	}
	return s.holds(ctx, "setByOwner", s.setByOwner, object)
}

// ResumeWarning returns what people must know of resumed, whose switch has been put back. It is empty if there is nothing.
func (s *Switch) ResumeWarning(ctx context.Context, resumed *unstructured.Unstructured) string {
	if s.onResumeWhen != nil {
		// If the condition fails, a needless warning is better than a missing one.
		if applies, err := s.holds(ctx, "onResume.when", s.onResumeWhen, resumed); !applies && err == nil {
			return ""
		}
	}
	return s.OnResume
}

// holds evaluates c. An absent field makes it false.
func (s *Switch) holds(ctx context.Context, field string, c *expr.Condition, object *unstructured.Unstructured) (bool, error) {
	holds, err := c.Eval(ctx, expr.Variables{"object": object.Object})
	return holds, s.Profile.evalError(field, object, err)
}

// evalError is nil for a read of an absent field.
func (p *Profile) evalError(field string, object *unstructured.Unstructured, err error) error {
	if _, missing := errors.AsType[expr.MissingError](err); err == nil || missing {
		return nil
	}
	if kube.IsSecret(object) {
		err = kube.ErrWithheld
	}
	return fmt.Errorf("%s of %s: %w", field, p, err)
}

// NeedsWhole reports whether the switch reads or writes more than an object's metadata.
func (s *Switch) NeedsWhole() bool {
	return !s.InMetadata() || slices.ContainsFunc([]*expr.Condition{s.when, s.confirmed, s.onResumeWhen, s.setByOwner}, func(c *expr.Condition) bool {
		return c != nil && beyondMetadata(&c.Expression)
	})
}

func beyondMetadata(e *expr.Expression) bool {
	return e != nil && slices.ContainsFunc(e.Fields("object"), func(field string) bool {
		return field != "$.kind" && field != "$.apiVersion" && !strings.HasPrefix(field, "$.metadata")
	})
}

// PauseSwitch returns object's pause switch, or nil if it has none.
func (s *Set) PauseSwitch(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) (*Switch, error) {
	return s.switchOf(ctx, kinds, object, Pause, (*Profile).PauseSwitch)
}

// StopSwitch returns the switch that stops object's workloads, or nil if it has none.
func (s *Set) StopSwitch(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) (*Switch, error) {
	return s.switchOf(ctx, kinds, object, Stop, (*Profile).StopSwitch)
}

func (s *Set) switchOf(ctx context.Context, kinds Kinds, object *unstructured.Unstructured, section Section, compile func(*Profile) (*Switch, error)) (*Switch, error) {
	p, sw, err := compiledSection(ctx, s, kinds, object, section, compile)
	if p == nil {
		return nil, err
	}
	if applies, err := sw.Applies(ctx, object); !applies {
		return nil, err
	}
	return sw, nil
}

// NeedsWhole reports whether the metadata of kind's objects is too little to pause them, or to find their children.
func (s *Set) NeedsWhole(ctx context.Context, kinds Kinds, kind schema.GroupVersionKind) bool {
	sample := &unstructured.Unstructured{}
	sample.SetGroupVersionKind(kind)
	// A section that is broken is reported where it is used.
	for _, section := range []Section{Pause, Stop, Children} {
		p, _ := s.Lookup(ctx, kinds, section, sample)
		if p == nil {
			continue
		}
		pause, _ := p.PauseSwitch()
		stop, _ := p.StopSwitch()
		relations, _ := p.Relations()
		if pause != nil && pause.NeedsWhole() || stop != nil && stop.NeedsWhole() || slices.ContainsFunc(relations, Relation.needsWhole) {
			return true
		}
	}
	return false
}
