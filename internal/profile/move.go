package profile

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// Move is the section that says which objects a move must refuse.
func Move(p *Profile) bool { return p.Spec.Move != nil }

// MoveCondition compiles move.refuseWhen. It returns nil if the Profile has no move section.
func (p *Profile) MoveCondition() (*expr.Condition, error) {
	return p.move.get(func() (*expr.Condition, error) {
		if p.Spec.Move == nil {
			return nil, nil
		}
		condition, err := expr.CompileCondition(p.Spec.Move.RefuseWhen, "object")
		if err != nil {
			return nil, fmt.Errorf("spec.move.refuseWhen: %w", err)
		}
		return condition, nil
	})
}

// CheckMove returns why object must not be moved, or nil.
func (s *Set) CheckMove(ctx context.Context, kinds Kinds, object *unstructured.Unstructured) error {
	p, condition, err := compiledSection(ctx, s, kinds, object, Move, (*Profile).MoveCondition)
	if p == nil {
		return err
	}
	refused, err := condition.Eval(ctx, expr.Variables{"object": object.Object})
	if _, missing := errors.AsType[expr.MissingError](err); missing {
		return fmt.Errorf("move.refuseWhen of %s reads a field that the object lacks; test for it with has()", p)
	} else if err != nil {
		return p.evalError("move.refuseWhen", object, err)
	}
	if refused {
		return fmt.Errorf("%s (%s)", cmp.Or(p.Spec.Move.Message, "move.refuseWhen is true"), p)
	}
	return nil
}

func validateMove(rule *v1alpha1.MoveRule) error {
	if rule != nil && (rule.RefuseWhen == "" || longer(4096, rule.RefuseWhen) || longer(256, rule.Message)) {
		return errors.New("spec.move needs refuseWhen, which may have 4096 characters; its message may have 256")
	}
	return nil
}
