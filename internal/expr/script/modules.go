package script

import (
	"encoding/base64"
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	starlarkjson "go.starlark.net/lib/json"
	"go.starlark.net/starlark"
	"go.starlark.net/starlarkstruct"
)

var predeclared = starlark.StringDict{
	"json":   starlarkjson.Module,
	"struct": starlark.NewBuiltin("struct", starlarkstruct.Make),
}

// yttModules are the parts of ytt's library that a wait rule has use for.
var yttModules = map[string]starlark.StringDict{
	"@ytt:json": {"json": starlarkjson.Module},
	"@ytt:struct": module("struct", starlark.StringDict{
		"make":   predeclared["struct"],
		"encode": converter(func(d *starlark.Dict) starlark.Value { return structOf(d) }),
		"decode": converter(func(d *starlark.Dict) starlark.Value { return d }),
	}),
	"@ytt:regexp": module("regexp", starlark.StringDict{
		"match": onStrings(2, func(s []string) (starlark.Value, error) {
			matches, err := regexp.MatchString(s[0], s[1])
			return starlark.Bool(matches), err
		}),
	}),
	"@ytt:base64": module("base64", starlark.StringDict{
		"encode": onStrings(1, func(s []string) (starlark.Value, error) {
			return starlark.String(base64.StdEncoding.EncodeToString([]byte(s[0]))), nil
		}),
		"decode": onStrings(1, func(s []string) (starlark.Value, error) {
			decoded, err := base64.StdEncoding.DecodeString(s[0])
			return starlark.String(decoded), err
		}),
	}),
	"@ytt:assert": module("assert", starlark.StringDict{
		"fail": onStrings(1, func(s []string) (starlark.Value, error) { return nil, errors.New("fail: " + s[0]) }),
	}),
}

func (s Script) available() string {
	if s.YTT {
		return "Interlock has " + strings.Join(slices.Sorted(maps.Keys(yttModules)), ", ")
	}
	return "json and struct are there without loading"
}

func module(name string, members starlark.StringDict) starlark.StringDict {
	return starlark.StringDict{name: &starlarkstruct.Module{Name: name, Members: members}}
}

func onStrings(n int, f func([]string) (starlark.Value, error)) *starlark.Builtin {
	return starlark.NewBuiltin("function", func(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		values, targets := make([]string, n), make([]any, n)
		for i := range values {
			targets[i] = &values[i]
		}
		if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, n, targets...); err != nil {
			return nil, err
		}
		return f(values)
	})
}

// converter copies a value through JSON, which refuses cycles, and remakes each map in it.
func converter(remake func(*starlark.Dict) starlark.Value) *starlark.Builtin {
	var convert func(starlark.Value) starlark.Value
	convert = func(value starlark.Value) starlark.Value {
		// The copy is new, so it cannot be frozen, and these writes cannot fail.
		switch value := value.(type) {
		case *starlark.List:
			for i := range value.Len() {
				_ = value.SetIndex(i, convert(value.Index(i)))
			}
		case *starlark.Dict:
			for _, item := range value.Items() {
				_ = value.SetKey(item[0], convert(item[1]))
			}
			return remake(value)
		}
		return value
	}
	return starlark.NewBuiltin("struct", func(thread *starlark.Thread, _ *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
		value, err := starlark.Call(thread, starlarkjson.Module.Members["encode"], args, kwargs)
		if err == nil {
			value, err = starlark.Call(thread, starlarkjson.Module.Members["decode"], starlark.Tuple{value}, nil)
		}
		return convert(value), err
	})
}

func structOf(d *starlark.Dict) starlark.Value {
	return starlarkstruct.FromKeywords(starlarkstruct.Default, d.Items())
}
