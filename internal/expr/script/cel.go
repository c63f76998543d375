package script

import (
	"context"
	"errors"
	"strconv"

	"k8s.io/utils/lru"

	"interlock.dev/interlock/internal/expr"
)

// conditions caches compiled expressions, since many objects can have the same one.
var conditions = lru.New(256)

// runCEL compiles and evaluates a condition on object.
func runCEL(ctx context.Context, source string, object any) Result {
	cached, ok := conditions.Get(source)
	if !ok {
		var err error
		if cached, err = expr.CompileCondition(source, "object"); err != nil {
			return Result{Error: describe(err), Malformed: true}
		}
		conditions.Add(source, cached)
	}
	condition := cached.(*expr.Condition)
	result := Result{Fields: condition.Fields("object")}
	if holds, err := condition.Eval(ctx, expr.Variables{"object": object}); err != nil {
		_, result.Missing = errors.AsType[expr.MissingError](err)
		result.Error = describe(err)
	} else {
		result.Value = strconv.AppendBool(nil, holds)
	}
	return result
}
