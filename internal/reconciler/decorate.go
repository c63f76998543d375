package reconciler

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"interlock.dev/interlock/api/v1alpha1"
)

// verdictConditions are those by which an object's own controller says how it fares.
var verdictConditions = strings.Fields("Ready Paused Available Progressing Complete Failed Stalled Reconciling")

// decoration is what a decorator's response makes of a parent's status.
type decoration struct {
	// status is all of it, or nil to leave it alone.
	status map[string]any
	// conditions are the types that are or were the decorator's. managedFields cannot tell: most CRDs have the list as one field.
	conditions []string
	// ignored are the fields that the response would change, and may not.
	ignored []string
}

// fieldManager writes to a parent on the plain path.
func (o role) fieldManager() string {
	if o.decorator {
		return "interlock-decorator-" + o.name
	}
	return fieldManager
}

// statusOwners splits the fields of a status by who wrote them. Metacontroller and a move write for others, so theirs are free.
func (o role) statusOwners(parent object) (ours, theirs, free *fieldpath.Set) {
	ours, theirs, free = fieldpath.NewSet(), fieldpath.NewSet(), fieldpath.NewSet()
	for _, entry := range parent.GetManagedFields() {
		switch fields := setOf(entry).WithPrefix(fieldpath.FieldNameElement("status")); entry.Manager {
		case o.fieldManager():
			ours = ours.Union(fields)
		case "metacontroller", "interlock-move":
			free = free.Union(fields)
		default:
			theirs = theirs.Union(fields)
		}
	}
	return ours, theirs, free
}

func hasField(set *fieldpath.Set, name string) bool {
	step := fieldpath.FieldNameElement(name)
	return set.Members.Has(step) || !set.WithPrefix(step).Empty()
}

// decorate puts wanted in place of the decorator's own part of the status. parent has its managedFields.
func (o role) decorate(parent object, wanted map[string]any) (d decoration) {
	stored, group := statusOf(parent), parent.GroupVersionKind().Group
	ours, theirs, free := o.statusOwners(parent)
	builtIn := scheme.Scheme.IsGroupRegistered(group) || group == crdKind.Group
	// A Composite Reconciler replaces the whole status, so the two would undo each other for ever.
	taken := isOurs(conditionsIn(stored)[v1alpha1.ConditionReady])
	// Under Metacontroller, a decorator is often a kind's only controller.
	alone := o.predecessor != nil && !builtIn && theirs.Empty()
	if alone {
		ours = ours.Union(free)
	}

	d.status = map[string]any{}
	maps.Copy(d.status, stored)
	maps.DeleteFunc(d.status, func(key string, _ any) bool {
		return key != "conditions" && hasField(ours, key) && !hasField(theirs, key)
	})
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		switch reserved := taken || hasField(theirs, key) || builtIn && key != "loadBalancer" || key == "observedGeneration" && !alone; {
		case key == "conditions":
		case !reserved:
			d.status[key] = wanted[key]
		case !reflect.DeepEqual(wanted[key], stored[key]):
			d.ignored = append(d.ignored, key)
		}
	}

	d.conditions = strings.FieldsFunc(parent.GetAnnotations()[decoratorPrefix+o.name], func(c rune) bool { return c == ',' })
	have, want := conditionsIn(stored), conditionsIn(wanted)
	reserved := func(name string) bool {
		theirItem := theirs.WithPrefix(fieldpath.FieldNameElement("conditions")).Members.Has(fieldpath.KeyElementByFields("type", name))
		inherited := alone && hasField(ours, "conditions")
		return taken || theirItem || !alone && slices.Contains(verdictConditions, name) || have[name] != nil && !inherited && !slices.Contains(d.conditions, name)
	}
	var merged []any
	storedList, _ := stored["conditions"].([]any)
	wantedList, _ := wanted["conditions"].([]any)
	for _, c := range storedList {
		if name := field(c, "type"); reserved(name) {
			merged = append(merged, c)
		} else if want[name] != nil {
			merged = append(merged, want[name])
		}
	}
	for _, c := range wantedList {
		name := field(c, "type")
		if reserved(name) {
			if !reflect.DeepEqual(c, have[name]) {
				d.ignored = append(d.ignored, "condition "+name)
			}
			continue
		}
		if have[name] == nil {
			merged = append(merged, c)
		}
		if !slices.Contains(d.conditions, name) {
			d.conditions = append(d.conditions, name)
		}
	}
	if len(merged) > 0 {
		d.status["conditions"] = merged
	} else if len(storedList) > 0 {
		delete(d.status, "conditions")
	}
	d.status = runtime.DeepCopyJSON(d.status)
	return d
}
