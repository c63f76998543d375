// Package expr compiles and runs users' expressions, within fixed limits.
package expr

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/ext"
	"google.golang.org/protobuf/types/known/structpb"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
	kjson "sigs.k8s.io/json"
)

// maxSource is in characters, as the CRDs count.
const maxSource = 4096

// base has the API server's libraries and cost limit. The version is pinned, so that what compiles does not
// change with a dependency; it may only rise.
var base = sync.OnceValue(func() *cel.Env {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 37)).NewExpressionsEnv()
})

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

var mixedLiteral = regexp.MustCompile(`^expected type '.*' but found '.*'$`)

// Compile compiles source, which may use the named variables. Its error gives line and column.
func Compile(source string, variables ...string) (*Expression, error) {
	options := []cel.EnvOption{cel.ParserExpressionSizeLimit(maxSource)}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := base().Extend(options...)
	if err != nil {
		return nil, err
	}
	return plan(env, func(source string) (*cel.Ast, *cel.Issues) {
		ast, issues := env.Compile(source)
		// The API server's environment refuses {"kind": "Pod", "name": object.name} as a literal of mixed types.
		if issues.Err() != nil && !slices.ContainsFunc(issues.Errors(), func(e *cel.Error) bool { return !mixedLiteral.MatchString(e.Message) }) {
			return env.Parse(source)
		}
		return ast, issues
	}, source)
}

// CompileCondition is Compile for a condition.
func CompileCondition(source string, variables ...string) (*Condition, error) {
	e, err := Compile(source, variables...)
	if err != nil {
		return nil, err
	}
	if !e.ast.OutputType().IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it gives %s, but must give true or false", e.ast.OutputType())
	}
	return &Condition{*e}, nil
}

// ParseCondition takes a condition in Flux's manner: its variables are not known beforehand, so types are not
// checked, and it has the base64 functions.
func ParseCondition(source string) (*Condition, error) {
	env, err := base().Extend(cel.ParserExpressionSizeLimit(maxSource), ext.Encoders())
	if err != nil {
		return nil, err
	}
	e, err := plan(env, env.Parse, source)
	if err != nil {
		return nil, err
	}
	return &Condition{*e}, nil
}

func plan(env *cel.Env, read func(string) (*cel.Ast, *cel.Issues), source string) (*Expression, error) {
	ast, issues := read(source)
	if issues.Err() != nil {
		return nil, positioned(issues)
	}
	program, err := env.Program(ast, cel.InterruptCheckFrequency(celconfig.CheckFrequency))
	if err != nil {
		return nil, err
	}
	return &Expression{program, ast}, nil
}

// Eval runs the condition.
func (c *Condition) Eval(ctx context.Context, variables Variables) (bool, error) {
	value, err := c.eval(ctx, variables)
	if err != nil {
		return false, err
	}
	result, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, but must give true or false", value.Type().TypeName())
	}
	return result, nil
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

// absences are how cel-go words a read of something that is not there. It has no error type for that.
var absences = []string{"no such key", "no such attribute", "index out of bounds", "got 'types.Null'"}

func (e *Expression) eval(ctx context.Context, variables Variables) (ref.Val, error) {
	value, _, err := e.program.ContextEval(ctx, map[string]any(variables))
	if err != nil && slices.ContainsFunc(absences, func(words string) bool { return strings.HasPrefix(err.Error(), words) }) {
		return nil, MissingError{err}
	}
	return value, err
}

// positioned puts CEL's report on one line, since it is read in a condition's message.
func positioned(issues *cel.Issues) error {
	var lines []string
	for _, issue := range issues.Errors()[:min(len(issues.Errors()), 3)] {
		line := issue.Message
		if issue.Location.Line() > 0 {
			line = fmt.Sprintf("line %d, column %d: %s", issue.Location.Line(), issue.Location.Column()+1, line)
		}
		lines = append(lines, line)
	}
	return errors.New(strings.Join(lines, "; "))
}
