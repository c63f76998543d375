// Package script runs users' Starlark and Lua on Kubernetes objects. A script sees its arguments, and no files or
// network. Only Lua has a clock.
package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/syntax"
	"k8s.io/utils/lru"
)

const (
	maxSource = 64 << 10
	maxSteps  = 5_000_000
	maxResult = 1 << 20
	maxError  = 1 << 10
)

// Script is source code, and the function in it to call.
type Script struct {
	Source   string
	Function string
	// YTT is set for the dialect of kapp's wait rules, whose blocks close with `end`.
	YTT bool
	// CEL is set if Source is a CEL condition instead. It sees the first argument as object, and only Run checks it.
	CEL bool
	// Lua is set if Source is a health script of Argo CD instead. It sees the first argument as obj, and gives a Health.
	Lua bool
	// Grouped makes each argument after the first a dict of dicts, since its keys are users' names, which must hide no method.
	Grouped bool
}

// Result is how a call ended.
type Result struct {
	// Value is the function's result. It is empty if Error is set.
	Value json.RawMessage
	// Fields are the JSONPaths of what the function read of its first argument.
	Fields []string
	// Error is the script's own failure, with its line.
	Error string
	// Missing is set if the failure was a read of something that is not there.
	Missing bool
	// Malformed is set if the failure is that the source does not compile.
	Malformed bool
}

// Runner calls a script with arguments in the form of decoded JSON. A function that takes fewer gets the first ones.
// The error is about the runner, or a limit; what the script does wrong is in the Result.
type Runner interface {
	Run(ctx context.Context, s Script, args ...any) (Result, error)
}

type compiled struct {
	program *starlark.Program
	// used has, for each parameter of the function, whether its body mentions it.
	used []bool
}

var programs = lru.New(64)

// Parameters checks s without running any of it, and counts the parameters of its function.
func (s Script) Parameters() (int, error) {
	c, err := s.compile()
	return len(c.used), err
}

// UsesParameter reports whether the function has a parameter at index i, and can read it.
func (s Script) UsesParameter(i int) bool {
	c, _ := s.compile()
	return i < len(c.used) && c.used[i]
}

func (s Script) compile() (compiled, error) {
	if c, ok := programs.Get(s); ok {
		return c.(compiled), nil
	}
	if err := checkSize(s.Source); err != nil {
		return compiled{}, err
	}
	source, options := s.Source, &syntax.FileOptions{Set: true, While: true, TopLevelControl: true, GlobalReassign: true, Recursion: s.YTT}
	if s.YTT {
		var err error
		if source, err = indent(source); err != nil {
			return compiled{}, err
		}
	}
	file, program, err := starlark.SourceProgramOptions(options, "", source, predeclared.Has)
	if err != nil {
		return compiled{}, errors.New(position.ReplaceAllString(err.Error(), "line $1, column $2:"))
	}
	for i := range program.NumLoads() {
		if name, at := program.Load(i); !s.YTT || yttModules[name] == nil {
			return compiled{}, fmt.Errorf("line %d: module %q cannot be loaded; %s", at.Line, name, s.available())
		}
	}
	for _, statement := range file.Stmts {
		if def, ok := statement.(*syntax.DefStmt); ok && def.Name.Name == s.Function {
			c := compiled{program, usedParameters(def)}
			programs.Add(s, c)
			return c, nil
		}
	}
	return compiled{}, fmt.Errorf("the script must define the function %s", s.Function)
}

func checkSize(source string) error {
	if len(source) > maxSource {
		return fmt.Errorf("the script has %d bytes, and the limit is %d", len(source), maxSource)
	}
	return nil
}

func usedParameters(def *syntax.DefStmt) []bool {
	mentions := map[string]int{}
	syntax.Walk(def, func(n syntax.Node) bool {
		if ident, ok := n.(*syntax.Ident); ok {
			mentions[ident.Name]++
		}
		return true
	})
	used := make([]bool, len(def.Params))
	for i, parameter := range def.Params {
		ident, plain := parameter.(*syntax.Ident)
		used[i] = !plain || mentions[ident.Name] > 1
	}
	return used
}

var position = regexp.MustCompile(`^:(\d+):(\d+):`)

// InProcess runs scripts here. It limits their steps, but cannot limit their memory.
type InProcess struct{}

// Run implements Runner.
func (InProcess) Run(ctx context.Context, s Script, args ...any) (Result, error) {
	if s.CEL {
		return runCEL(ctx, s.Source, args[0]), ctx.Err()
	}
	if s.Lua {
		return runLua(ctx, s.Source, args[0]), ctx.Err()
	}
	c, err := s.compile()
	if err != nil {
		return Result{Error: err.Error(), Malformed: true}, nil
	}
	thread := &starlark.Thread{
		Print:      func(*starlark.Thread, string) {},
		Load:       func(_ *starlark.Thread, name string) (starlark.StringDict, error) { return yttModules[name], nil },
		OnMaxSteps: func(t *starlark.Thread) { t.Cancel(fmt.Sprintf("it passed the limit of %d steps", maxSteps)) },
	}
	thread.SetMaxExecutionSteps(maxSteps)
	defer context.AfterFunc(ctx, func() { thread.Cancel("interrupted") })()

	seen, values := &reads{methods: !s.YTT}, make(starlark.Tuple, min(len(args), len(c.used)))
	for i := range values {
		path := ""
		if i == 0 {
			path = "$"
		}
		values[i] = seen.wrap(args[i], path)
		if i >= 1 && s.Grouped {
			values[i] = asDicts(values[i], 2)
		}
	}
	value, err := call(thread, c.program, s.Function, values)
	result := Result{Value: value, Fields: seen.fields}
	if err != nil {
		result.Error, result.Missing = describe(err), absence.MatchString(err.Error())
	}
	return result, ctx.Err()
}

func call(thread *starlark.Thread, program *starlark.Program, function string, args starlark.Tuple) (json.RawMessage, error) {
	globals, err := program.Init(thread, predeclared)
	if err != nil {
		return nil, err
	}
	value, err := starlark.Call(thread, globals[function], args, nil)
	if err != nil {
		return nil, err
	}
	encoded, err := starlark.Call(thread, starlarkjson.Module.Members["encode"], starlark.Tuple{value}, nil)
	if err != nil {
		return nil, fmt.Errorf("%s must return plain data: %w", function, err)
	}
	text, _ := starlark.AsString(encoded)
	if len(text) > maxResult {
		return nil, fmt.Errorf("%s returned %d bytes, and the limit is %d", function, len(text), maxResult)
	}
	return json.RawMessage(text), nil
}

// absence is how Starlark words a read of something that is not there. It has no error type for that.
var absence = regexp.MustCompile(`^((object|NoneType) has no \.|key .* not in object$|(list )?index .* out of range|NoneType value is not iterable)`)

func describe(err error) string {
	message := err.Error()
	if len(message) > maxError {
		message = strings.ToValidUTF8(message[:maxError], "")
	}
	if failure, ok := errors.AsType[*starlark.EvalError](err); ok {
		for i := range failure.CallStack {
			if line := failure.CallStack.At(i).Pos.Line; line > 0 {
				return fmt.Sprintf("line %d: %s", line, message)
			}
		}
	}
	return message
}
