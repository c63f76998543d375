package release

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
)

// A run must fit in etcd's 1.5 MiB.
const (
	maxFields = 128 << 10
	// MaxObjectBytes is for a run's objects, with their diffs.
	MaxObjectBytes = 1 << 20
)

// Plan is one operation of Helm. Previous is nil for an install, and Next for an uninstall.
type Plan struct {
	Operation      v1alpha1.Operation
	Previous, Next *Manifest
}

// Step is what a Plan does to one object. Old or Next is nil if it is created or deleted.
type Step struct {
	kube.ID
	// Action is empty for an object that the manifests give alike. Helm still writes it, if it has drifted.
	Action    v1alpha1.ObjectAction
	Old, Next *unstructured.Unstructured
}

// Steps returns one for each object that the plan writes.
func (p Plan) Steps() (steps []Step) {
	for _, m := range p.Next.Members() {
		if m.IsHook {
			continue
		}
		step := Step{m.ID, v1alpha1.ObjectUpdate, p.Previous.object(m.ID), m.Object}
		if step.Old == nil {
			step.Action = v1alpha1.ObjectCreate
		} else if reflect.DeepEqual(step.Old, step.Next) {
			step.Action = ""
		}
		steps = append(steps, step)
	}
	for _, m := range p.Previous.Members() {
		if p.prunes(m) {
			steps = append(steps, Step{m.ID, v1alpha1.ObjectDelete, m.Object, nil})
		}
	}
	for _, m := range cmp.Or(p.Next, p.Previous).Members() {
		// An install that fails runs the hooks of an uninstall, and nobody has seen those before.
		if m.RunsIn(p.Operation) || p.Operation == v1alpha1.OperationInstall && m.RunsIn(v1alpha1.OperationUninstall) {
			steps = append(steps, Step{m.ID, v1alpha1.ObjectHook, nil, m.Object})
		}
	}
	return steps
}

func (p Plan) prunes(m Member) bool { return !m.IsHook && !m.isKept() && p.Next.object(m.ID) == nil }

// Events returns what Hooks are asked about the step.
func (s Step) Events(shape change.Shape) []change.Event {
	switch s.Action {
	case v1alpha1.ObjectDelete:
		return []change.Event{{Type: v1alpha1.BeforeDelete, Object: s.Old, Old: s.Old}}
	case v1alpha1.ObjectHook:
		return append(shape.Events(nil, s.Next), change.Event{Type: v1alpha1.BeforeDelete, Object: s.Next, Old: s.Next})
	}
	if events := shape.Events(s.Old, s.Next); len(events) > 0 {
		return events
	}
	return []change.Event{{Type: v1alpha1.BeforeUpdate, Object: s.Next, Old: s.Old}}
}

// Identify returns the fingerprints by which a repeat of the plan is recognized, and the paths of the fields that may differ
// in it. A path begins with its object. ignores has the `ignore` queries of each Hook.
func (p Plan) Identify(shape change.Shape, release v1alpha1.ObjectReference, ignores [][]*expr.Query) (*v1alpha1.RunChange, sets.Set[string]) {
	var byObject [][]v1alpha1.ChangedField
	var wholes []v1alpha1.ChangedField
	ignored, seen := sets.New[string](), map[string]int{}
	compare := func(name string, old, next *unstructured.Unstructured) {
		seen[name]++
		if seen[name] > 1 {
			name += fmt.Sprintf(" (%d)", seen[name])
		}
		fields, mayDiffer, digest := shape.MemberFields(release, contentOf(old), contentOf(next), ignores)
		for i := range fields {
			fields[i].Path = name + " " + fields[i].Path
		}
		for path := range mayDiffer {
			ignored.Insert(name + " " + path)
		}
		byObject, wholes = append(byObject, fields), append(wholes, v1alpha1.ChangedField{Path: name, To: digest})
	}
	for _, step := range p.Steps() {
		if step.Action == v1alpha1.ObjectHook {
			compare("hook "+step.Namespace+"/"+step.Ref(), nil, step.Next)
		} else if step.Action != "" {
			compare(step.Namespace+"/"+step.Ref(), step.Old, step.Next)
		}
	}
	return &v1alpha1.RunChange{Digest: shape.Digest([]any{p.Operation, wholes}), Fields: withinBudget(byObject, wholes)}, ignored
}

// withinBudget records the smallest changes field by field, and the others as one field each.
func withinBudget(byObject [][]v1alpha1.ChangedField, wholes []v1alpha1.ChangedField) (all []v1alpha1.ChangedField) {
	left, order, sizes := maxFields-change.SizeOfFields(wholes), make([]int, len(wholes)), make([]int, len(wholes))
	if left < 0 {
		return nil
	}
	for i := range order {
		order[i], sizes[i] = i, change.SizeOfFields(byObject[i])
	}
	slices.SortStableFunc(order, func(a, b int) int { return sizes[a] - sizes[b] })
	for _, i := range order {
		left -= sizes[i]
		if left < 0 || len(byObject[i]) == 0 {
			byObject[i] = wholes[i : i+1]
		}
	}
	return slices.Concat(byObject...)
}

func contentOf(object *unstructured.Unstructured) map[string]any {
	if object == nil {
		return nil
	}
	return object.Object
}

// Objects returns what a run shows of the plan.
func (p Plan) Objects() (objects []v1alpha1.ReleaseObject) {
	for _, step := range p.Steps() {
		if step.Action != "" {
			objects = append(objects, step.Show())
		}
	}
	return Truncate(objects, MaxObjectBytes)
}

// Show returns the step as a run shows it.
func (s Step) Show() v1alpha1.ReleaseObject {
	return v1alpha1.ReleaseObject{Group: s.Group, Kind: s.Kind, Namespace: s.Namespace, Name: s.Name, Action: s.Action, Diff: change.Diff(s.Old, s.Next)}
}

// Truncate cuts the longest diffs until objects take no more than limit bytes. So a huge ConfigMap cannot push
// the change to a Deployment out of sight.
func Truncate(objects []v1alpha1.ReleaseObject, limit int) []v1alpha1.ReleaseObject {
	order, sizes := make([]int, len(objects)), make([]int, len(objects))
	for i, object := range objects {
		order[i], sizes[i] = i, change.SizeOfText(object.Diff)
		limit -= change.SizeOfObjects(objects[i:i+1]) - sizes[i]
	}
	slices.SortFunc(order, func(a, b int) int { return sizes[a] - sizes[b] })
	for done, i := range order {
		share := max(limit, 0) / (len(order) - done)
		if sizes[i] > share {
			var kept strings.Builder
			sizes[i] = 0
			for line := range strings.Lines(objects[i].Diff) {
				if sizes[i]+change.SizeOfText(line) > share {
					break
				}
				sizes[i] += change.SizeOfText(line)
				kept.WriteString(line)
			}
			objects[i].Diff, objects[i].Truncated = kept.String(), true
		}
		limit -= sizes[i]
	}
	return objects
}
