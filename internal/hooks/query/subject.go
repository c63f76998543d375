// Package query lists runs and decides on them, for any front end.
package query

import (
	"cmp"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/hookrun"
	"interlock.dev/interlock/internal/kube"
)

// Subject is what a user names to get at runs: a run itself, or an object.
type Subject struct{ kube.ID }

// SubjectOf returns the object that run is about.
func SubjectOf(run *v1alpha1.HookRun) Subject {
	object := run.Spec.Object
	group := schema.FromAPIVersionAndKind(object.APIVersion, object.Kind).Group
	return Subject{kube.ID{Group: group, Kind: object.Kind, Namespace: object.Namespace, Name: object.Name}}
}

// Namespace stands for the runs of a namespace and of all that is in it.
func Namespace(name string) Subject {
	return Subject{kube.ID{Kind: kube.NamespaceKind.Kind, Name: name}}
}

// Run stands for one run. Only a user who may not read HookRuns needs to give its namespace.
func Run(namespace, name string) Subject {
	return Subject{kube.ID{Group: v1alpha1.GroupVersion.Group, Kind: "HookRun", Namespace: namespace, Name: name}}
}

// IsRun reports whether s names a run rather than an object.
func (s Subject) IsRun() bool {
	return s.Group == v1alpha1.GroupVersion.Group && (s.Kind == "HookRun" || s.Kind == "LocalRun")
}

// Covers reports whether run is s, is about s, or is about an object that would be deleted with s.
func (s Subject) Covers(run *v1alpha1.HookRun) bool {
	if s.IsRun() {
		return run.Name == s.Name
	}
	return s == SubjectOf(run) || s.contains(run)
}

func (s Subject) contains(run *v1alpha1.HookRun) bool {
	switch s.GroupKind() {
	case kube.NamespaceKind:
		return run.Spec.Object.Namespace == s.Name
	case kube.CRDKind:
		return run.Spec.Object.Resource+"."+SubjectOf(run).Group == s.Name
	}
	return false
}

// Find returns the runs that a decision on s is meant for: a named run, whatever its state;
// an object's latest runs; and those that hold something inside it now.
func (s Subject) Find(runs []v1alpha1.HookRun, now time.Time) []v1alpha1.HookRun {
	covered := slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.HookRun) bool { return !s.Covers(&run) })
	return slices.DeleteFunc(Latest(covered), func(run v1alpha1.HookRun) bool { return s.contains(&run) && !hookrun.Holding(&run, now) })
}

// Latest keeps, in their order, the runs that count: for each event and name, the last run of the newest object.
func Latest(runs []v1alpha1.HookRun) []v1alpha1.HookRun {
	type key struct {
		Subject
		event v1alpha1.Event
		hold  v1alpha1.Hold
		mode  v1alpha1.Mode
		// generated sets apart the creates that go side by side.
		generated string
		purpose   string
	}
	keyOf := func(run *v1alpha1.HookRun) key {
		k := key{Subject: SubjectOf(run), event: run.Spec.Event, hold: run.Spec.Hold, mode: run.Spec.Mode, purpose: hookrun.Purpose(&run.Spec)}
		if change := hookrun.ChangeOf(&run.Spec); change.Generated {
			k.generated = hookrun.Key(&run.Spec) + change.Digest
		}
		return k
	}
	latest := map[key]*v1alpha1.HookRun{}
	for i := range runs {
		run := &runs[i]
		if other := latest[keyOf(run)]; other == nil || follows(run, other) {
			latest[keyOf(run)] = run
		}
	}
	return slices.DeleteFunc(slices.Clone(runs), func(run v1alpha1.HookRun) bool { return latest[keyOf(&run)].Name != run.Name })
}

func follows(run, other *v1alpha1.HookRun) bool {
	if run.Spec.Object.UID == other.Spec.Object.UID {
		return hookrun.Compare(*run, *other) > 0
	}
	// Sequences start anew with each object. Times have whole seconds, and within one, the earlier object's run has ended.
	if order := cmp.Compare(run.CreationTimestamp.Unix(), other.CreationTimestamp.Unix()); order != 0 {
		return order > 0
	}
	return !hookrun.Final(run)
}
