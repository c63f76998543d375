package script

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.starlark.net/starlark"
	"go.starlark.net/syntax"

	"interlock.dev/interlock/internal/expr"
)

// The record of what a script reads is limited, since the script chooses the names, and they are sent to the parent process.
const maxFields, maxPath = 64, 1024

// reads records the fields that one call reads.
type reads struct {
	fields []string
	// methods gives maps get, keys, values and items. ytt's have none, and its scripts test for such fields.
	methods bool
}

func (r *reads) record(path string) {
	if path != "" && len(path) <= maxPath && len(r.fields) < maxFields && !slices.Contains(r.fields, path) {
		r.fields = append(r.fields, path)
	}
}

// wrap converts decoded JSON, lazily. Reads below an empty path are not recorded.
func (r *reads) wrap(value any, path string) starlark.Value {
	if fields, ok := value.(map[string]any); ok {
		return &object{fields, path, r}
	}
	r.record(path)
	switch value := value.(type) {
	case []any:
		items := make([]starlark.Value, len(value))
		for i, item := range value {
			items[i] = r.wrap(item, "")
		}
		return starlark.NewList(items)
	case string:
		return starlark.String(value)
	case bool:
		return starlark.Bool(value)
	case int64:
		return starlark.MakeInt64(value)
	case float64:
		return starlark.Float(value)
	}
	return starlark.None
}

// object is a read-only map that answers both resource.status and resource["status"].
type object struct {
	fields map[string]any
	path   string
	reads  *reads
}

var (
	_ starlark.HasAttrs        = (*object)(nil)
	_ starlark.IterableMapping = (*object)(nil)
	_ starlark.Sequence        = (*object)(nil)
	_ starlark.Comparable      = (*object)(nil)
)

func (o *object) Type() string          { return "object" }
func (o *object) Freeze()               {}
func (o *object) Truth() starlark.Bool  { return len(o.fields) > 0 }
func (o *object) Hash() (uint32, error) { return 0, errors.New("unhashable type: object") }
func (o *object) Len() int              { return len(o.fields) }
func (o *object) String() string        { return o.dict().String() }
func (o *object) AttrNames() []string   { return slices.Sorted(maps.Keys(o.fields)) }

func (o *object) CompareSameType(op syntax.Token, other starlark.Value, depth int) (bool, error) {
	return starlark.CompareDepth(op, o.dict(), other.(*object).dict(), depth)
}

func (o *object) Get(key starlark.Value) (starlark.Value, bool, error) {
	name, ok := starlark.AsString(key)
	if !ok {
		return nil, false, fmt.Errorf("a field's name is a string, not %s", key.Type())
	}
	path := ""
	if o.path != "" {
		path = expr.Child(o.path, name)
	}
	value, found := o.fields[name]
	if !found {
		o.reads.record(path)
		return nil, false, nil
	}
	return o.reads.wrap(value, path), true, nil
}

func (o *object) Attr(name string) (starlark.Value, error) {
	if _, isField := o.fields[name]; !isField && o.reads.methods {
		switch name {
		case "get":
			return starlark.NewBuiltin(name, o.get), nil
		case "keys", "values", "items":
			return o.dict().Attr(name)
		}
	}
	value, _, err := o.Get(starlark.String(name))
	return value, err
}

func (o *object) get(_ *starlark.Thread, b *starlark.Builtin, args starlark.Tuple, kwargs []starlark.Tuple) (starlark.Value, error) {
	var key, fallback starlark.Value = nil, starlark.None
	if err := starlark.UnpackPositionalArgs(b.Name(), args, kwargs, 1, &key, &fallback); err != nil {
		return nil, err
	}
	if value, found, err := o.Get(key); found || err != nil {
		return value, err
	}
	return fallback, nil
}

func (o *object) Iterate() starlark.Iterator { return o.dict().Iterate() }
func (o *object) Items() []starlark.Tuple    { return o.dict().Items() }

// dict has its keys in order, so that a script gives the same result each time.
func (o *object) dict() *starlark.Dict {
	o.reads.record(o.path)
	dict := starlark.NewDict(len(o.fields))
	for _, name := range o.AttrNames() {
		_ = dict.SetKey(starlark.String(name), o.reads.wrap(o.fields[name], "")) // a new dict takes any string
	}
	return dict
}

// asDicts turns the top levels of value into plain dicts.
func asDicts(value starlark.Value, levels int) starlark.Value {
	o, isObject := value.(*object)
	if !isObject || levels == 0 {
		return value
	}
	dict := o.dict()
	for _, item := range dict.Items() {
		_ = dict.SetKey(item[0], asDicts(item[1], levels-1)) // it has the key
	}
	return dict
}
