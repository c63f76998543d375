package wait

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/readiness"
)

// InputError is a mistake in the selection that only the cluster could show.
type InputError struct{ error }

// Selection is the objects that a command is about.
type Selection struct {
	Targets []Target
	// Labels and Fields narrow the Targets that have no name.
	Labels, Fields string
	// NamesOnly does not ask that objects be what their manifests say.
	NamesOnly bool
}

// Target is one object, or with no name all of a type.
type Target struct {
	// Type is as the user typed it. If it is empty, Kind says it.
	Type string
	Kind schema.GroupVersionKind
	// Namespace is ignored for a cluster-scoped kind. With no name, it is empty for all.
	Namespace, Name string

	// manifest is the one that names it, if any.
	manifest *unstructured.Unstructured
	// exempt, if set, is the verdict of a manifest that asks not to be waited for.
	exempt *readiness.Verdict
}

// Named reports whether the targets are single objects. Either all are, or none.
func (s Selection) Named() bool { return len(s.Targets) > 0 && s.Targets[0].Name != "" }

// ParseTargets reads kubectl's arguments: TYPE/NAME..., or TYPE[,TYPE]... [NAME]...
func ParseTargets(args []string, namespace string) ([]Target, error) {
	if len(args) == 0 {
		return nil, errors.New("say which objects: TYPE/NAME, TYPE with --selector or --all, or --filename")
	}
	if slices.Contains(args, "") { // as an unset variable leaves it. As a name, it would select all objects.
		return nil, errors.New("an argument is empty")
	}
	var targets []Target
	if slices.ContainsFunc(args, func(arg string) bool { return strings.Contains(arg, "/") }) {
		for _, arg := range args {
			typ, name, _ := strings.Cut(arg, "/")
			if typ == "" || name == "" || strings.Contains(typ, ",") {
				return nil, fmt.Errorf("%q is not TYPE/NAME; give every argument in that form, or one TYPE and then names", arg)
			}
			targets = append(targets, Target{Type: typ, Namespace: namespace, Name: name})
		}
		return targets, checkNames(targets)
	}
	names := args[1:]
	if len(names) == 0 {
		names = []string{""}
	}
	for typ := range strings.SplitSeq(args[0], ",") {
		if typ == "" {
			return nil, fmt.Errorf("%q has an empty type", args[0])
		}
		for _, name := range names {
			targets = append(targets, Target{Type: typ, Namespace: namespace, Name: name})
		}
	}
	return targets, checkNames(targets)
}

// TargetsIn names the objects of manifests. namespace is for those that give none.
func TargetsIn(manifests []*unstructured.Unstructured, namespace string) ([]Target, error) {
	if len(manifests) == 0 {
		return nil, errors.New("the input has no objects")
	}
	targets := make([]Target, len(manifests))
	for i, m := range manifests {
		t := Target{Kind: m.GroupVersionKind(), Namespace: cmp.Or(m.GetNamespace(), namespace), Name: m.GetName(), manifest: m}
		if t.Name == "" {
			return nil, fmt.Errorf("object %d, a %s, has no name; for generateName, pass the output of `kubectl create -o yaml`", i+1, t.Kind.Kind)
		}
		if v, ok := readiness.Exempt(m); ok {
			t.exempt = &v
		}
		targets[i] = t
	}
	return targets, checkNames(targets)
}

// checkNames catches what could be waited for in vain.
func checkNames(targets []Target) error {
	for _, t := range targets {
		for _, name := range []string{t.Namespace, t.Name} {
			if problems := content.IsPathSegmentName(name); len(problems) > 0 {
				return fmt.Errorf("%q is not a name: it %s", name, problems[0])
			}
		}
	}
	return nil
}

// noMatch says that nothing is selected.
func (s Selection) noMatch() string {
	var types []string
	for _, t := range s.Targets {
		types = append(types, t.Type)
	}
	message := "no object of type " + strings.Join(types, " or ")
	if selectors := strings.Trim(s.Labels+","+s.Fields, ","); selectors != "" {
		return message + " matches " + selectors
	}
	return message + " exists"
}
