package change

import (
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"github.com/theory/jsonpath/spec"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// This file compares requests field by field. That lets a pass outlast a change elsewhere in the object, lets
// chosen values differ, and names what a repeat does differently.

const (
	// maxFields is how many bytes a run spends on the fields of its change.
	maxFields = 64 << 10
	// maxPaths bounds the bytes of all paths in one object, which long keys above many fields would multiply.
	maxPaths = 16 << 20
)

// alwaysIgnored are values that kubectl makes anew for each command. The last-applied annotation repeats the
// object's other fields, which are compared themselves.
var alwaysIgnored = []string{
	expr.Child("$.spec.template.metadata.annotations", "kubectl.kubernetes.io/restartedAt"),
	expr.Child("$.metadata.annotations", corev1.LastAppliedConfigAnnotation),
}

// flattened has an object's values by JSONPath: each scalar and empty map, and for each list, its items' names or count.
type flattened struct {
	values    map[string]any
	pathBytes int
}

// flatten returns nil past maxPaths.
func flatten(object map[string]any) map[string]any {
	f := flattened{values: map[string]any{}}
	for name, value := range object {
		f.add(expr.Child("$", name), value)
	}
	if f.pathBytes > maxPaths {
		return nil
	}
	return f.values
}

func (f *flattened) add(path string, value any) {
	f.pathBytes += len(path)
	switch value := value.(type) {
	case map[string]any:
		if len(value) == 0 {
			f.values[path] = value
		}
		for name, inner := range value {
			if f.pathBytes <= maxPaths {
				f.add(expr.Child(path, name), inner)
			}
		}
	case []any:
		selectors := itemSelectors(value)
		f.values[path] = selectors
		for i, item := range value {
			if f.pathBytes <= maxPaths {
				f.add(path+selectors[i], item)
			}
		}
	default:
		f.values[path] = value
	}
}

// itemSelectors tells the items of a list by name, if each has one of its own, and else by index.
func itemSelectors(list []any) []string {
	selectors := make([]string, len(list))
	for i, item := range list {
		fields, _ := item.(map[string]any)
		if name, ok := fields["name"].(string); ok {
			selectors[i] = "[?@.name==" + expr.QuoteInQuery(name) + "]"
		}
	}
	if distinct := sets.New(selectors...); distinct.Has("") || distinct.Len() < len(list) {
		for i := range list {
			selectors[i] = fmt.Sprintf("[%d]", i)
		}
	}
	return selectors
}

// fieldDigests fingerprints the fields of one object. Equal values in other objects get other fingerprints,
// so nobody can test a guess at a Secret by writing it to one of their own.
type fieldDigests struct {
	fingerprint func([]byte) []byte
	object      v1alpha1.ObjectReference
}

// of is empty if values lacks path.
func (d fieldDigests) of(values map[string]any, path string) string {
	value, found := values[path]
	if !found {
		return ""
	}
	text, _ := json.Marshal([]any{d.object.Namespace, d.object.Name, path, value}) // it came from JSON
	return hex.EncodeToString(d.fingerprint(text)[:12])
}

// changed returns the fields in which next differs from old, by path. It returns nil if they are too many to record.
func (d fieldDigests) changed(old, next map[string]any) (fields []v1alpha1.ChangedField) {
	from, to := flatten(old), flatten(next)
	if from == nil || to == nil {
		return nil
	}
	size := 0
	for _, path := range sets.List(sets.KeySet(from).Union(sets.KeySet(to))) {
		was, had := from[path]
		if is, has := to[path]; had == has && reflect.DeepEqual(was, is) {
			continue
		}
		fields = append(fields, v1alpha1.ChangedField{Path: path, From: d.of(from, path), To: d.of(to, path)})
		if size += SizeOfFields(fields[len(fields)-1:]); size > maxFields {
			return nil
		}
	}
	return fields
}

// SizeOfFields is how many bytes fields take in a run.
func SizeOfFields(fields []v1alpha1.ChangedField) (size int) {
	for _, f := range fields {
		size += len(`{"path":"","from":"","to":""},`) + len(f.Path) + len(f.From) + len(f.To)
	}
	return size
}

// SizeOfObjects is how many bytes objects take in a run.
func SizeOfObjects(objects []v1alpha1.ReleaseObject) (size int) {
	for _, o := range objects {
		size += len(`{"group":"","kind":"","namespace":"","name":"","action":"Update","diff":"","truncated":true,"digest":""},`) +
			SizeOfText(o.Group+o.Kind+o.Namespace+o.Name+o.Digest) + SizeOfText(o.Diff)
	}
	return size
}

// SizeOfText is how many bytes text takes in JSON, where one character can take six.
func SizeOfText(text string) int {
	quoted, _ := json.Marshal(text)
	return len(quoted) - len(`""`)
}

// ignoredFields returns the paths of those fields whose new value may differ, by the queries of every Hook.
func ignoredFields(fields []v1alpha1.ChangedField, next map[string]any, ignores [][]*expr.Query) sets.Set[string] {
	ignored := sets.New[string]()
	for _, field := range fields {
		ignored.Insert(field.Path)
	}
	values := sync.OnceValue(func() map[string]any { return flatten(next) })
	for _, queries := range ignores {
		if len(ignored) == 0 {
			break
		}
		found := sets.New(alwaysIgnored...)
		for _, query := range queries {
			locations, _ := query.Locate(next) // past a limit, it ignores nothing
			for _, location := range locations {
				found.Insert(pathTo(values(), location))
			}
		}
		maps.DeleteFunc(ignored, func(path string, _ sets.Empty) bool { return !isWithin(path, found) })
	}
	return ignored
}

// pathTo spells a location as it is among the flattened values of its object.
func pathTo(values map[string]any, location spec.NormalizedPath) string {
	path := "$"
	for _, step := range location {
		switch step := step.(type) {
		case spec.Name:
			path = expr.Child(path, string(step))
		case spec.Index:
			path += values[path].([]string)[step]
		}
	}
	return path
}

// isWithin reports whether path is one of parents, or lies below one.
func isWithin(path string, parents sets.Set[string]) bool {
	for end := len(path); end > 0; end = strings.LastIndexAny(path[:end], ".[") {
		if parents.Has(path[:end]) {
			return true
		}
	}
	return false
}

// Difference is how a request differs from the one that a run is for.
type Difference struct {
	// values are set by both, to values that differ. others are changed by only one of the two, or removed by one.
	values, others []string
	// Shared counts the fields that both change. Overwritten is set if one of them has been changed since the run began.
	Shared      int
	Overwritten bool
}

// CompareFields compares the fields of a run with those of a request.
func CompareFields(had, want []v1alpha1.ChangedField, ignored sets.Set[string]) (d Difference) {
	unmatched := map[string]v1alpha1.ChangedField{}
	for _, field := range had {
		unmatched[field.Path] = field
	}
	for _, field := range want {
		other, found := unmatched[field.Path]
		delete(unmatched, field.Path)
		switch {
		case !found || (other.To == "") != (field.To == ""):
			d.others = append(d.others, field.Path)
			continue
		case other.To != field.To && !ignored.Has(field.Path):
			d.values = append(d.values, field.Path)
		}
		d.Shared++
		d.Overwritten = d.Overwritten || other.From != field.From
	}
	d.others = append(d.others, slices.Sorted(maps.Keys(unmatched))...)
	return d
}

// Same reports whether both requests set the same fields to the same values.
func (d Difference) Same() bool { return d.Shared > 0 && len(d.values)+len(d.others) == 0 }

// Explain names the fields in which a repeat differs from a run that has passed, and how to accept them.
func (d Difference) Explain(run string) string {
	const most = 5
	all := slices.Concat(d.values, d.others)
	listed := strings.Join(all[:min(len(all), most)], ", ")
	if len(all) > most {
		listed += fmt.Sprintf(" and %d more", len(all)-most)
	}
	message := fmt.Sprintf("Run %s has passed, but this request differs from it in %s.", run, listed)
	paths := sets.New[string]()
	for _, value := range d.values {
		// In a release, the path comes after its object. A large object has none.
		paths.Insert(value[max(strings.Index(value, "$"), 0):])
	}
	// Another image is another change, and never chance. With it ignored, an approval of one image would cover any.
	unfit := func(value string) bool { return !strings.Contains(value, "$") || strings.HasSuffix(value, ".image") }
	if len(d.others) == 0 && len(all) <= most && !slices.ContainsFunc(d.values, unfit) {
		line, _ := json.Marshal(sets.List(paths)) // JSON is YAML
		message += fmt.Sprintf(" If that changes by itself with every try, and any value will do, add `ignore: %s` to each Hook of the run.", line)
	}
	return message
}
