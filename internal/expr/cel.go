// Package expr compiles and runs users' expressions, within fixed limits.
package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"google.golang.org/protobuf/types/known/structpb"
	kjson "sigs.k8s.io/json"
)

// Variables are the values that an expression sees, in the form of decoded JSON.
type Variables map[string]any

// MissingError is the error of an expression or script that reads something which is not there.
type MissingError struct{ error }

// Missing marks err as a MissingError.
func Missing(err error) error { return MissingError{err} }

// Expression is compiled CEL. It is safe for concurrent use. Its errors may quote the variables' content.
type Expression struct {
	program cel.Program
	ast     *cel.Ast
}

// Condition is an expression that gives true or false.
type Condition struct{ Expression }

// Eval runs the condition.
func (c *Condition) Eval(ctx context.Context, variables Variables) (bool, error) {
	value, err := c.eval(ctx, variables)
	if err != nil {
		return false, err
	}
	result, ok := value.(types.Bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, but must give true or false", value.Type().TypeName())
	}
	return bool(result), nil
}

// Text runs the expression, and converts its result as CEL's string() does.
func (e *Expression) Text(ctx context.Context, variables Variables) (string, error) {
	value, err := e.eval(ctx, variables)
	if err != nil {
		return "", err
	}
	result, ok := value.ConvertToType(types.StringType).Value().(string)
	if !ok {
		return "", fmt.Errorf("it gave %s, but must give text", value.Type().TypeName())
	}
	return result, nil
}

// Decode runs the expression, and fills into from its result as from JSON. A field that into lacks is an error.
func (e *Expression) Decode(ctx context.Context, variables Variables, into any) error {
	value, err := e.eval(ctx, variables)
	if err != nil {
		return err
	}
	if err := within(ctx, func(b *budget) error { b.payForJSON(value); return nil }); err != nil {
		return fmt.Errorf("its result is too large: %w", err)
	}
	native, err := value.ConvertToNative(reflect.TypeFor[*structpb.Value]())
	if err != nil {
		return err
	}
	data, err := json.Marshal(native.(*structpb.Value).AsInterface())
	if err != nil {
		return err
	}
	unknown, err := kjson.UnmarshalStrict(data, into)
	return errors.Join(append(unknown, err)...)
}

// absences are cel-go's messages for a read of an absent field. It has no error type for that.
var absences = []string{"no such key", "no such attribute", "index out of bounds", "got 'types.Null'"}

func (e *Expression) eval(ctx context.Context, variables Variables) (ref.Val, error) {
	value, _, err := e.program.Eval(&activation{variables, &budget{ctx: ctx}})
	if err != nil && slices.ContainsFunc(absences, func(words string) bool { return strings.HasPrefix(err.Error(), words) }) {
		return nil, MissingError{err}
	}
	return value, err
}
