// Package expr compiles and runs users' expressions, within fixed limits.
package expr

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"k8s.io/apimachinery/pkg/util/version"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"k8s.io/apiserver/pkg/cel/environment"
)

// base has the API server's libraries and cost limit. The version is pinned, so that what compiles does not
// change with a dependency; it may only rise.
var base = sync.OnceValue(func() *cel.Env {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 37)).NewExpressionsEnv()
})

// Variables are the values that an expression sees, in the form of decoded JSON.
type Variables map[string]any

// Condition is a CEL expression that gives true or false. It is safe for concurrent use.
type Condition struct {
	program cel.Program
}

// CompileCondition compiles source, which may use the named variables. Its error gives line and column.
func CompileCondition(source string, variables ...string) (*Condition, error) {
	declarations := make([]cel.EnvOption, len(variables))
	for i, name := range variables {
		declarations[i] = cel.Variable(name, cel.DynType)
	}
	env, err := base().Extend(declarations...)
	if err != nil {
		return nil, err
	}
	ast, issues := env.Compile(source)
	if issues.Err() != nil {
		return nil, positioned(issues)
	}
	if !ast.OutputType().IsAssignableType(cel.BoolType) {
		return nil, fmt.Errorf("it gives %s, but must give true or false", ast.OutputType())
	}
	program, err := env.Program(ast, cel.InterruptCheckFrequency(celconfig.CheckFrequency))
	if err != nil {
		return nil, err
	}
	return &Condition{program}, nil
}

// Eval runs the condition. Its error may quote the variables' content.
func (c *Condition) Eval(ctx context.Context, variables Variables) (bool, error) {
	value, _, err := c.program.ContextEval(ctx, map[string]any(variables))
	if err != nil {
		return false, err
	}
	result, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave %s, but must give true or false", value.Type().TypeName())
	}
	return result, nil
}

// positioned puts CEL's report on one line, since it is read in a condition's message.
func positioned(issues *cel.Issues) error {
	var lines []string
	for _, issue := range issues.Errors()[:min(len(issues.Errors()), 3)] {
		lines = append(lines, fmt.Sprintf("line %d, column %d: %s", issue.Location.Line(), issue.Location.Column()+1, issue.Message))
	}
	return errors.New(strings.Join(lines, "; "))
}
