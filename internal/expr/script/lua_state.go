package script

import (
	"maps"
	"slices"
	"strings"

	lua "github.com/yuin/gopher-lua"
)

// What a Lua script may use is listed, so that a newer interpreter adds nothing. None of it reaches a file, a process
// or the environment. Coroutines are left out since their steps would not be counted.
const (
	luaGlobals = `_G _VERSION assert collectgarbage error getfenv getmetatable ipairs load loadstring next pairs pcall rawequal
		rawget rawset select setfenv setmetatable tonumber tostring type unpack xpcall math os string table`
	luaOS = "date difftime time"
)

// newLuaState calls undefined whenever the script reads a global variable that has no value.
func newLuaState(undefined func(name string)) *lua.LState {
	state := lua.NewState(lua.Options{SkipOpenLibs: true})
	for _, open := range []lua.LGFunction{lua.OpenBase, lua.OpenMath, lua.OpenOs, lua.OpenString, lua.OpenTable} {
		state.Push(state.NewFunction(open))
		state.Call(0, 0)
	}
	globals := state.G.Global
	keepOnly(globals, luaGlobals)
	keepOnly(globals.RawGetString(lua.OsLibName).(*lua.LTable), luaOS)

	state.Register("print", func(*lua.LState) int { return 0 })
	// Argo CD's documentation has scripts get os by require.
	state.Register("require", func(state *lua.LState) int {
		name := state.CheckString(1)
		if !slices.Contains([]string{lua.MathLibName, lua.OsLibName, lua.StringLibName, lua.TabLibName}, name) {
			state.RaiseError("module %q cannot be loaded; there are math, os, string and table", name)
		}
		state.Push(globals.RawGetString(name))
		return 1
	})
	state.SetMetatable(globals, state.SetFuncs(state.NewTable(), map[string]lua.LGFunction{"__index": func(state *lua.LState) int {
		undefined(state.ToString(2))
		return 0
	}}))
	return state
}

func keepOnly(table *lua.LTable, names string) {
	kept := strings.Fields(names)
	table.ForEach(func(name, _ lua.LValue) {
		if !slices.Contains(kept, name.String()) {
			table.RawSet(name, lua.LNil)
		}
	})
}

// toLua copies decoded JSON. Keys are sorted, so that pairs gives the same order, and a script the same verdict, each time.
func toLua(state *lua.LState, value any) lua.LValue {
	switch value := value.(type) {
	case map[string]any:
		table := state.CreateTable(0, len(value))
		for _, key := range slices.Sorted(maps.Keys(value)) {
			table.RawSetString(key, toLua(state, value[key]))
		}
		return table
	case []any:
		table := state.CreateTable(len(value), 0)
		for _, item := range value {
			table.Append(toLua(state, item))
		}
		return table
	case string:
		return lua.LString(value)
	case bool:
		return lua.LBool(value)
	case int64:
		return lua.LNumber(value)
	case float64:
		return lua.LNumber(value)
	}
	return lua.LNil
}
