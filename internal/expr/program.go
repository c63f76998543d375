package expr

import (
	"maps"
	"slices"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/functions"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"
	"github.com/google/cel-go/interpreter"
)

// Names that start with @ cannot be written in CEL.
const (
	budgetVariable = "@budget"

	// These functions are put around operands whose cost is outside any call. Each pays, and gives its first argument.
	payIteration = "@payIteration"
	payRange     = "@payRange"
	payKey       = "@payKey"
	payOptional  = "@payOptional"
	payField     = "@payField"
)

// runtime plans programs that pay from a budget before each piece of work.
//
// It does without cel-go's cost tracker, which charges for a call only once it has returned, and which makes loops
// quadratic: it searches a stack that grows with each iteration.
type runtime struct {
	env      *cel.Env
	bindings map[string]*functions.Overload
}

// newRuntime takes the functions of from into a new environment, since cost tracking cannot be switched off in one.
func newRuntime(from *cel.Env) (*runtime, error) {
	// The library for optional values also makes or() and orValue() lazy.
	env, err := cel.NewCustomEnv(cel.OptionalTypes())
	if err != nil {
		return nil, err
	}
	r, declared := &runtime{bindings: map[string]*functions.Overload{}}, from.Functions()
	for _, function := range declared {
		bindings, err := function.Bindings()
		if err != nil {
			return nil, err
		}
		for _, binding := range bindings {
			r.bindings[binding.Operator] = binding
		}
	}
	for name := range env.Functions() {
		delete(declared, name)
	}
	r.env, err = env.Extend(cel.FunctionDecls(slices.Collect(maps.Values(declared))...),
		cel.CustomTypeProvider(from.CELTypeProvider()), cel.CustomTypeAdapter(from.CELTypeAdapter()))
	return r, err
}

// plan makes a program of tree. patterns are its literal regular expressions.
func (r *runtime) plan(tree *ast.AST, patterns map[string]*pattern) (cel.Program, error) {
	tree = ast.Copy(tree)
	addPayments(tree)
	return r.env.PlanProgram(tree, cel.EvalOptions(cel.OptOptimize), cel.CustomDecoratorV2(func(node interpreter.InterpretableV2) (interpreter.InterpretableV2, error) {
		switch node := node.(type) {
		case interpreter.InterpretableCall:
			return r.planCall(node, patterns), nil
		case interpreter.InterpretableConstructor:
			if parts := node.InitVals(); !allConstant(parts) {
				memory := perValue * float64(2+len(parts))
				if node.Type() != types.ListType {
					memory += perMap
				}
				return &paidLiteral{node, memory}, nil
			}
		}
		return node, nil
	}))
}

func allConstant(nodes []interpreter.InterpretableV2) bool {
	return !slices.ContainsFunc(nodes, func(node interpreter.InterpretableV2) bool {
		_, constant := node.(interpreter.InterpretableConst)
		return !constant
	})
}

func (r *runtime) planCall(node interpreter.InterpretableCall, patterns map[string]*pattern) interpreter.InterpretableV2 {
	function, args := node.Function(), node.Args()
	// The optimizer converts constants once, and the one function that accepts an error costs nothing.
	if len(args) == 0 || overloads.IsTypeConversionFunction(function) && allConstant(args) || function == operators.NotStrictlyFalse {
		return node
	}
	call := &paidCall{id: node.ID(), function: function, overload: node.OverloadID(), args: args}
	call.binding = r.bindings[call.overload]
	if call.binding == nil {
		call.binding = r.bindings[function]
	}
	if takesPattern(function) && len(args) > 1 {
		if source, ok := args[1].(interpreter.InterpretableConst); ok {
			call.pattern = patterns[text(source.Value())]
		}
	}
	return call
}

// addPayments puts the paying functions into tree.
func addPayments(tree *ast.AST) {
	edit := newEditor(tree)
	pay := func(function string, e ast.Expr) ast.Expr {
		if e.Kind() == ast.LiteralKind {
			return e
		}
		return edit.call(function, e)
	}
	for _, e := range nodes(tree.Expr()) {
		switch e.Kind() {
		case ast.ComprehensionKind:
			loop := e.AsComprehension()
			// An iteration pays a step for each node of the body, since fields and logic do not pay for themselves.
			steps := edit.NewLiteral(edit.id(), types.Int(len(nodes(loop.LoopStep()))))
			edit.setLoop(e, pay(payRange, loop.IterRange()), loop.AccuInit(), edit.call(payIteration, loop.LoopCondition(), steps))
		case ast.CallKind:
			if call := e.AsCall(); call.FunctionName() == operators.Index || call.FunctionName() == operators.OptIndex {
				e.SetKindCase(edit.NewCall(0, call.FunctionName(), call.Args()[0], pay(payKey, call.Args()[1])))
			}
		case ast.ListKind:
			list := e.AsList()
			elements := slices.Clone(list.Elements())
			for _, i := range list.OptionalIndices() {
				elements[i] = pay(payOptional, elements[i])
			}
			e.SetKindCase(edit.NewList(0, elements, list.OptionalIndices()))
		case ast.MapKind:
			var entries []ast.EntryExpr
			for _, old := range e.AsMap().Entries() {
				entry := old.AsMapEntry()
				value := entry.Value()
				if entry.IsOptional() {
					value = pay(payOptional, value)
				}
				entries = append(entries, edit.NewMapEntry(old.ID(), pay(payKey, entry.Key()), value, entry.IsOptional()))
			}
			e.SetKindCase(edit.NewMap(0, entries))
		case ast.StructKind:
			var fields []ast.EntryExpr
			for _, old := range e.AsStruct().Fields() {
				field := old.AsStructField()
				fields = append(fields, edit.NewStructField(old.ID(), field.Name(), edit.call(payField, field.Value()), field.IsOptional()))
			}
			e.SetKindCase(edit.NewStruct(0, e.AsStruct().TypeName(), fields))
		}
	}
}

// activation gives a program its variables and its budget.
type activation struct {
	variables Variables
	budget    *budget
}

func (a *activation) Parent() interpreter.Activation { return nil }

func (a *activation) ResolveName(name string) (any, bool) {
	if name == budgetVariable {
		return a.budget, true
	}
	value, ok := a.variables[name]
	if !ok {
		// cel-go asks for an unknown name twice as often with each loop that it is in.
		a.budget.spend(1, 0)
	}
	return value, ok
}

func budgetOf(frame *interpreter.ExecutionFrame) *budget {
	b, _ := frame.ResolveName(budgetVariable)
	return b.(*budget)
}

// paidLiteral builds a list, a map or a message.
type paidLiteral struct {
	interpreter.InterpretableV2
	memory float64
}

func (l *paidLiteral) Eval(a interpreter.Activation) ref.Val { return l.Exec(interpreter.AsFrame(a)) }

func (l *paidLiteral) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	budgetOf(frame).spend(4, l.memory)
	return l.InterpretableV2.Exec(frame)
}

// paidCall stands in for cel-go's call, which has no hook between evaluating the arguments and using them.
type paidCall struct {
	id                 int64
	function, overload string
	args               []interpreter.InterpretableV2
	binding            *functions.Overload
	pattern            *pattern
}

func (c *paidCall) ID() int64 { return c.id }

func (c *paidCall) Eval(a interpreter.Activation) ref.Val { return c.Exec(interpreter.AsFrame(a)) }

func (c *paidCall) Exec(frame *interpreter.ExecutionFrame) ref.Val {
	b, args := budgetOf(frame), make([]ref.Val, len(c.args))
	for i, arg := range c.args {
		args[i] = arg.Exec(frame)
		if types.IsUnknownOrError(args[i]) {
			b.spend(4, 0)
			return args[i]
		}
	}
	b.spend(1, 0)
	switch first := args[0]; c.function {
	case payIteration:
		b.spend(float64(args[1].(types.Int)), 0)
	case payRange:
		// A loop over a map first copies its keys.
		if _, isMap := first.(traits.Mapper); isMap {
			b.spend(items(first), 0)
		}
		b.spend(4, perValue)
	case payKey:
		b.payForKey(first)
	case payOptional:
		if _, ok := first.(*types.Optional); !ok {
			b.payForCopy(first) // the error quotes it
		}
	case payField:
		b.payForJSON(first)
	default:
		if takesPattern(c.function) && len(args) > 1 {
			return b.search(c.function, c.pattern, args)
		}
		b.payForCall(c.function, args)
		return c.invoke(args)
	}
	return args[0]
}

func (c *paidCall) invoke(args []ref.Val) ref.Val {
	switch f, first := c.binding, args[0]; {
	case c.function == operators.Equals:
		return types.Equal(first, args[1])
	case c.function == operators.NotEquals:
		return types.Bool(types.Equal(first, args[1]) != types.True)
	case f == nil || f.OperandTrait != 0 && !first.Type().HasTrait(f.OperandTrait):
		if receiver, ok := first.(traits.Receiver); ok {
			return receiver.Receive(c.function, c.overload, args[1:])
		}
	case len(args) == 1 && f.Unary != nil:
		return f.Unary(first)
	case len(args) == 2 && f.Binary != nil:
		return f.Binary(first, args[1])
	case f.Function != nil:
		return f.Function(args...)
	}
	return types.NewErr("no such overload: %s", c.function)
}
