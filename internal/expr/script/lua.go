package script

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// luaChunk is the script's name in the interpreter's errors.
const luaChunk = "script"

// Health is the Value of a Lua script: the two fields of its table that Argo CD reads.
type Health struct {
	Status  string `json:"status"`
	Message string `json:"message"`
}

// CheckLua reports whether source compiles. It runs none of it.
func CheckLua(source string) error {
	_, err := compileLua(source)
	return err
}

func compileLua(source string) (proto *lua.FunctionProto, err error) {
	key := Script{Source: source, Lua: true}
	if cached, ok := programs.Get(key); ok {
		return cached.(*lua.FunctionProto), nil
	}
	if err := checkSize(source); err != nil {
		return nil, err
	}
	// The compiler passes on any panic but its own errors, and this also runs in the operator.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the script cannot be compiled: %v", cause)
		}
	}()
	chunk, err := parse.Parse(strings.NewReader(source), luaChunk)
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		if syntax.Pos.Line == parse.EOF {
			return nil, fmt.Errorf("%s at the end of the script; look for an open block or string", syntax.Message)
		}
		return nil, fmt.Errorf("line %d, column %d: %s near %.40q", syntax.Pos.Line, syntax.Pos.Column, syntax.Message, syntax.Token)
	} else if err != nil {
		return nil, err
	}
	if proto, err = lua.Compile(chunk, luaChunk); err == nil {
		programs.Add(key, proto)
	}
	return proto, err
}

// steps is a context that ends after maxSteps. The interpreter has no step limit, but asks for Done before each instruction.
type steps struct {
	context.Context
	cancel context.CancelFunc
	taken  int
}

func (s *steps) Done() <-chan struct{} {
	if s.taken++; s.taken > maxSteps {
		s.cancel()
	}
	return s.Context.Done()
}

// runLua gives each call an interpreter of its own, so that no object's verdict depends on another's.
func runLua(ctx context.Context, source string, object any) Result {
	proto, err := compileLua(source)
	if err != nil {
		return Result{Error: describe(err), Malformed: true}
	}
	limit := &steps{}
	limit.Context, limit.cancel = context.WithCancel(ctx)
	defer limit.cancel()

	var undefined string
	var undefinedAt int
	state := newLuaState(func(global string) { undefined, undefinedAt = global, limit.taken })
	defer state.Close()
	state.SetGlobal("obj", toLua(state, object))
	state.SetContext(limit)
	state.Push(state.NewFunctionFromProto(proto))
	err = state.PCall(0, 1, nil)

	if limit.taken > maxSteps {
		return Result{Error: fmt.Sprintf("it passed the limit of %d steps", maxSteps)}
	}
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		message := luaPosition.ReplaceAllString(failure.Object.String(), "line $1:")
		// Lua words the use of a misspelt or withheld variable like that of an absent field, but waiting will not cure it.
		if undefined != "" && limit.taken-undefinedAt <= stepsToUse && luaNil.MatchString(message) {
			return Result{Error: describe(fmt.Errorf("%s; %s is not defined", message, undefined))}
		}
		return Result{Error: describe(errors.New(message)), Missing: luaAbsence.MatchString(message)}
	}
	value, err := encodeHealth(state.Get(-1))
	if err != nil {
		return Result{Error: err.Error()}
	}
	return Result{Value: value}
}

// stepsToUse is how many instructions may lie between the read of a variable and its use, as in hs.status = "Healthy".
const stepsToUse = 3

var (
	luaPosition = regexp.MustCompile(`^` + luaChunk + `:(\d+):`)
	luaNil      = regexp.MustCompile(`\bnil\b|non-function`)
	// luaAbsence is how the interpreter words a read of something that is not there.
	luaAbsence = regexp.MustCompile(`^line \d+: (attempt to index a non-table object\(nil\)|attempt to compare (nil with|\w+ with nil)|bad argument #1 to i?pairs \(table expected, got nil\))`)
)

func encodeHealth(returned lua.LValue) (json.RawMessage, error) {
	table, ok := returned.(*lua.LTable)
	if !ok {
		return nil, fmt.Errorf("it must return a table with status and message, not %s", returned.Type())
	}
	status, message := table.RawGetString("status"), table.RawGetString("message")
	if status != lua.LNil && !lua.LVCanConvToString(status) || message != lua.LNil && !lua.LVCanConvToString(message) {
		return nil, fmt.Errorf("status and message must be strings, not %s and %s", status.Type(), message.Type())
	}
	health := Health{lua.LVAsString(status), lua.LVAsString(message)}
	if size := len(health.Status) + len(health.Message); size > maxResult {
		return nil, fmt.Errorf("it returned %d bytes, and the limit is %d", size, maxResult)
	}
	return json.Marshal(health)
}
