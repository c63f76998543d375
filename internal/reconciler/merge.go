package reconciler

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"
	"sigs.k8s.io/structured-merge-diff/v6/value"
)

// merger makes the next content of a child: what sync wants, and those of the stored fields that are not ours.
//
// Server-side apply cannot do this. It keeps the defaults that an earlier response caused, such as a Deployment's
// rollingUpdate or a NetworkPolicy's policyTypes, because no manager owns them.
type merger struct {
	ownership
	// dropped are fields that go although they are not ours.
	dropped *fieldpath.Set
	// kept collects the outermost fields that stay although sync does not give them.
	kept []fieldpath.Path
}

// merge returns the content for a place that sync gives a value for. shape has the stored fields under that place,
// and is empty for a value that can only be replaced whole.
func (m *merger) merge(path fieldpath.Path, shape *fieldpath.Set, wanted, stored any) any {
	if shape.Empty() {
		return wanted
	}
	switch stored := stored.(type) {
	case map[string]any:
		if wanted, ok := wanted.(map[string]any); ok {
			return m.mergeMap(path, shape, wanted, stored)
		}
	case []any:
		if wanted, ok := wanted.([]any); ok {
			return m.mergeList(path, shape, wanted, stored)
		}
	}
	return wanted
}

func (m *merger) mergeMap(path fieldpath.Path, shape *fieldpath.Set, wanted, stored map[string]any) map[string]any {
	for name, old := range stored {
		step := fieldpath.FieldNameElement(name)
		at, inner := extend(path, step), shape.WithPrefix(step)
		if wanted[name] != nil {
			wanted[name] = m.merge(at, inner, wanted[name], old)
		} else if rest, stays := m.remainder(at, inner, old); stays {
			wanted[name] = rest
		}
	}
	return wanted
}

// mergeList leaves an item of another's behind the one that it followed, since a new order would restart Pods.
func (m *merger) mergeList(path fieldpath.Path, shape *fieldpath.Set, wanted, stored []any) []any {
	steps := stepsIn(shape)
	matched, behind, last := map[int]bool{}, map[int][]any{}, -1
	for _, old := range stored {
		step, found := stepTo(old, steps)
		if !found {
			continue
		}
		at, inner := extend(path, step), shape.WithPrefix(step)
		i := 0
		for i < len(wanted) && (matched[i] || !selects(step, wanted[i])) {
			i++
		}
		if i < len(wanted) {
			wanted[i], matched[i], last = m.merge(at, inner, wanted[i], old), true, i
		} else if m.ours.Has(at) && !m.theirs.Has(at) {
			continue // what others added to an item of ours goes with it
		} else if rest, stays := m.remainder(at, inner, old); stays {
			behind[last] = append(behind[last], rest)
		}
	}
	merged := append([]any{}, behind[-1]...)
	for i, item := range wanted {
		merged = append(append(merged, item), behind[i]...)
	}
	return merged
}

// remainder returns what stays of a stored value that sync does not give.
func (m *merger) remainder(path fieldpath.Path, shape *fieldpath.Set, stored any) (rest any, stays bool) {
	if m.dropped.Has(path) {
		return nil, false
	}
	outer := len(m.kept)
	rest, stays = runtime.DeepCopyJSONValue(stored), !m.ours.Has(path)
	if !shape.Empty() && (m.ours.Has(path) || !under(m.ours, path).Empty()) {
		switch stored := stored.(type) {
		case map[string]any:
			fields := m.mergeMap(path, shape, map[string]any{}, stored)
			rest, stays = fields, len(fields) > 0
		case []any:
			items := m.mergeList(path, shape, nil, stored)
			rest, stays = items, len(items) > 0
		}
	}
	// Whoever first added to a map or list owns it, but that is no reason to keep it empty.
	stays = stays || shape.Empty() && m.theirs.Has(path)
	if stays && len(m.kept) == outer {
		m.kept = append(m.kept, path)
	}
	return rest, stays
}

func extend(path fieldpath.Path, step fieldpath.PathElement) fieldpath.Path {
	return append(slices.Clip(path), step)
}

func under(set *fieldpath.Set, path fieldpath.Path) *fieldpath.Set {
	for _, step := range path {
		set = set.WithPrefix(step)
	}
	return set
}

func stepsIn(set *fieldpath.Set) []fieldpath.PathElement {
	return slices.AppendSeq(slices.Collect(set.Members.All()), set.Children.All())
}

// stepTo returns the key of a list's item. All keys of one list have the same form, so any of known shows which.
func stepTo(item any, known []fieldpath.PathElement) (fieldpath.PathElement, bool) {
	if len(known) > 0 && known[0].Value != nil {
		return fieldpath.ValueElement(value.NewValueInterface(item)), true
	}
	fields, _ := item.(map[string]any)
	if len(known) == 0 || known[0].Key == nil || fields == nil {
		return fieldpath.PathElement{}, false
	}
	var key value.FieldList
	for _, field := range *known[0].Key {
		if fields[field.Name] != nil {
			key = append(key, value.Field{Name: field.Name, Value: value.NewValueInterface(fields[field.Name])})
		}
	}
	return fieldpath.PathElement{Key: &key}, true
}

// selects reports whether an item from sync has that key. It may leave a part of the key to its default.
func selects(step fieldpath.PathElement, item any) bool {
	if step.Value != nil {
		return value.Equals(*step.Value, value.NewValueInterface(item))
	}
	fields, _ := item.(map[string]any)
	return !slices.ContainsFunc(*step.Key, func(key value.Field) bool {
		given := fields[key.Name]
		if given == nil && key.Name == "protocol" {
			given = "TCP"
		}
		return given != nil && !value.Equals(key.Value, value.NewValueInterface(given))
	})
}
