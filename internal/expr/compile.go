package expr

import (
	"context"
	"errors"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/ast"
	"github.com/google/cel-go/common/operators"
	"github.com/google/cel-go/common/overloads"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/ext"
	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/apiserver/pkg/cel/environment"
)

const (
	// maxSource is in characters, as the CRDs count.
	maxSource = 4096
	// maxTypeSize is the estimated size of a type above which the variables of loops are not type-checked.
	maxTypeSize = 64
	// maxNesting is for lists and maps in each other. The type check takes cubic time in it.
	maxNesting = 32
	// maxOptMapCopies is in nodes of the syntax tree.
	maxOptMapCopies = 1000
)

// base has the API server's libraries. The version is pinned, so that what compiles does not change with
// a dependency; it may only rise, and payForCall must then know the new functions.
var base = sync.OnceValue(func() *cel.Env {
	return environment.MustBaseEnvSet(version.MajorMinor(1, 37)).NewExpressionsEnv()
})

// sharedRuntime also has Flux's base64 functions. Where types are checked, the check refuses them.
var sharedRuntime = sync.OnceValues(func() (*runtime, error) {
	env, err := base().Extend(ext.Encoders())
	if err != nil {
		return nil, err
	}
	return newRuntime(env)
})

var mixedLiteral = regexp.MustCompile(`^expected type '.*' but found '.*'$`)

// Compile compiles source, which may use the named variables. Its error gives line and column.
func Compile(source string, variables ...string) (*Expression, error) {
	return compile(source, true, variables)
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
	e, err := compile(source, false, nil)
	if err != nil {
		return nil, err
	}
	return &Condition{*e}, nil
}

func compile(source string, checkTypes bool, variables []string) (*Expression, error) {
	options := []cel.EnvOption{cel.ParserExpressionSizeLimit(maxSource), limitOptMap()}
	for _, name := range variables {
		options = append(options, cel.Variable(name, cel.DynType))
	}
	env, err := base().Extend(options...)
	if err != nil {
		return nil, err
	}
	tree, issues := env.Parse(source)
	if issues.Err() != nil {
		return nil, positioned(issues)
	}
	patterns, err := checkLiterals(tree.NativeRep())
	if err != nil {
		return nil, err
	}
	if checkTypes {
		if nesting(tree.NativeRep()) > maxNesting {
			return nil, fmt.Errorf("its lists and maps are nested deeper than the limit of %d", maxNesting)
		}
		tree, issues = check(env, tree)
		if tree == nil && issues.Err() == nil {
			tree, issues = env.Parse(source) // anew, since the check rewrites it
		}
		if issues.Err() != nil {
			return nil, positioned(issues)
		}
	}
	r, err := sharedRuntime()
	if err != nil {
		return nil, err
	}
	program, err := r.plan(tree.NativeRep(), patterns)
	if err != nil {
		return nil, err
	}
	return &Expression{program, tree}, nil
}

// check checks types. It returns neither a tree nor issues if the expression must run unchecked, because
// only the API server's rule against literals of mixed types objects. That rule refuses
// {"kind": "Pod", "name": object.name}, and panics on [?object.name].
func check(env *cel.Env, parsed *cel.Ast) (checked *cel.Ast, issues *cel.Issues) {
	defer func() {
		if recover() != nil {
			checked, issues = nil, nil
		}
	}()
	limitTypes(parsed.NativeRep())
	checked, issues = env.Check(parsed)
	if issues.Err() != nil && !slices.ContainsFunc(issues.Errors(), func(e *cel.Error) bool { return !mixedLiteral.MatchString(e.Message) }) {
		return nil, nil
	}
	return checked, issues
}

// limitOptMap keeps parsing quick. These two macros copy their target, so a chain of them doubles with each link.
func limitOptMap() cel.EnvOption {
	var limited []cel.Macro
	copied := 0
	for _, macro := range base().Macros() {
		if name := macro.Function(); name == "optMap" || name == "optFlatMap" {
			limited = append(limited, cel.ReceiverMacro(name, macro.ArgCount(), func(f cel.MacroExprFactory, target ast.Expr, args []ast.Expr) (ast.Expr, *cel.Error) {
				copied += len(nodes(target))
				if copied > maxOptMapCopies {
					return nil, f.NewError(args[0].ID(), fmt.Sprintf("the targets of %s passed the limit of %d terms; join a chain of such calls into one", name, maxOptMapCopies))
				}
				return macro.Expander()(f, target, args)
			}))
		}
	}
	return cel.Macros(limited...)
}

// checkLiterals refuses time zones and regular expressions that would fail each time, and returns the compiled
// regular expressions. It comes before the type check, which compiles them too, whatever their size.
func checkLiterals(tree *ast.AST) (patterns map[string]*pattern, err error) {
	var current ast.Expr
	err = within(context.Background(), func(b *budget) (err error) {
		for _, e := range nodes(tree.Expr()) {
			call := e.AsCall()
			args := call.Args()
			if call.IsMemberFunction() {
				args = append([]ast.Expr{call.Target()}, args...)
			}
			if len(args) < 2 {
				continue
			}
			for _, current = range stringLiterals(args[1]) {
				switch literal := text(current.AsLiteral()); {
				case takesTimeZone(call.FunctionName()):
					err = checkTimeZone(literal)
				case takesPattern(call.FunctionName()):
					_, err = b.compile(literal)
				}
				if err != nil {
					return err
				}
			}
		}
		patterns = b.patterns
		return nil
	})
	if err != nil {
		at := tree.SourceInfo().GetStartLocation(current.ID())
		return nil, fmt.Errorf("line %d, column %d: %w", at.Line(), at.Column()+1, err)
	}
	return patterns, nil
}

// stringLiterals lists the literals that e may give: itself, or the branches of a ?: in it.
func stringLiterals(e ast.Expr) []ast.Expr {
	if call := e.AsCall(); call.FunctionName() == operators.Conditional {
		return append(stringLiterals(call.Args()[1]), stringLiterals(call.Args()[2])...)
	}
	if _, ok := e.AsLiteral().(types.String); ok {
		return []ast.Expr{e}
	}
	return nil
}

// wrapsType reports whether the type of e holds that of its operand, as list(T) does.
func wrapsType(e ast.Expr) bool {
	function := e.AsCall().FunctionName()
	return e.Kind() == ast.ListKind || e.Kind() == ast.MapKind || slices.Contains([]string{"type", "of", "ofNonZeroValue", "optional.of"}, function)
}

// nesting is the greatest number of lists, maps and the like that are around a node of tree.
func nesting(tree *ast.AST) int {
	var below func(ast.NavigableExpr) int
	below = func(e ast.NavigableExpr) (deepest int) {
		for _, child := range e.Children() {
			deepest = max(deepest, below(child))
		}
		if wrapsType(e) {
			deepest++
		}
		return deepest
	}
	return below(ast.NavigateAST(tree))
}

// limitTypes keeps the type check quick. A type can double with each loop, as in [1].map(a, {a: a}).map(a, {a: a}),
// and the checker has no limit. Where that may happen, the variables of loops become dyn, like the object itself.
func limitTypes(tree *ast.AST) {
	all, levels, doublings := nodes(tree.Expr()), 0.0, 0
	for _, e := range all {
		if wrapsType(e) {
			levels++
		}
		// Only a map's type has two parts, and a literal key fixes one of them.
		if entries := e.AsMap().Entries(); e.Kind() == ast.MapKind && (len(entries) == 0 || entries[0].AsMapEntry().Key().Kind() != ast.LiteralKind) {
			doublings++
		}
	}
	if math.Ldexp(levels, doublings) <= maxTypeSize {
		return
	}
	edit := newEditor(tree)
	for _, e := range all {
		if e.Kind() != ast.ComprehensionKind {
			continue
		}
		loop := e.AsComprehension()
		start := loop.AccuInit()
		// optMap and sortBy bind a variable by a loop that never runs.
		if loop.LoopCondition().AsLiteral() == types.False {
			start = edit.call(overloads.TypeConvertDyn, start)
		}
		edit.setLoop(e, edit.call(overloads.TypeConvertDyn, loop.IterRange()), start, loop.LoopCondition())
	}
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
