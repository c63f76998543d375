// Package profile finds what Interlock knows about a kind: in rule files, in the cluster, or in its own catalogue.
package profile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// The origins of a Profile, other than a file's name.
const (
	OriginCluster   = "cluster"
	OriginCatalogue = "catalogue"
)

// Profile is a Profile from any source, or another tool's rule in the place of one. It is never changed.
type Profile struct {
	Name   string
	Origin string
	Spec   v1alpha1.ProfileSpec
	// Kapp, Flux or Argo, if set, stands for Spec.Ready. A kapp rule, and one of Argo CD with a wildcard, choose their objects themselves.
	Kapp *KappRule
	Flux *FluxRule
	Argo *ArgoRule

	pause, stop          lazy[*Switch]
	children, references lazy[[]Relation]
	points               lazy[[]Point]
	move                 lazy[*expr.Condition]
	release              lazy[ReleaseRule]
}

// lazy is a section that is compiled when first needed.
type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
}

func (l *lazy[T]) get(compile func() (T, error)) (T, error) {
	l.once.Do(func() { l.value, l.err = compile() })
	return l.value, l.err
}

// String says where to find the Profile.
func (p *Profile) String() string {
	switch {
	case p.Kapp != nil:
		return "kapp " + p.Name + " in " + p.Origin
	case p.Flux != nil:
		return "Flux " + p.Name + " in " + p.Origin
	case p.Argo != nil:
		return "Argo CD " + p.Name + " in " + p.Origin
	case p.Origin == OriginCluster:
		return "profile/" + p.Name
	case p.Origin == OriginCatalogue:
		return "catalogue/" + p.Name
	}
	return "profile/" + p.Name + " in " + p.Origin
}

// foreign reports whether p is another tool's rule.
func (p *Profile) foreign() bool { return p.Kapp != nil || p.Flux != nil || p.Argo != nil }

// Section reports whether a Profile has the section that is being looked up.
type Section func(*Profile) bool

// Ready is the section that says how an object shows that it is done.
func Ready(p *Profile) bool { return p.Spec.Ready != nil || p.foreign() }

// Report is the section that says whose verdicts are published.
func Report(p *Profile) bool { return p.Spec.Report != "" }

// Pause is the section with the switch that stops a controller.
func Pause(p *Profile) bool { return p.Spec.Pause != nil }

// Stop is the section with the switch that stops workloads.
func Stop(p *Profile) bool { return p.Spec.Stop != nil }

// Children is the section that finds children beyond ownerReferences.
func Children(p *Profile) bool { return len(p.Spec.Children) > 0 }

// References is the section that finds what an object needs but does not own.
func References(p *Profile) bool { return len(p.Spec.References) > 0 }

// Compile reports whether the sections other than ready compile.
func (p *Profile) Compile() error {
	_, errPause := p.PauseSwitch()
	_, errStop := p.StopSwitch()
	_, errChildren := p.Relations()
	_, errReferences := p.Needs()
	_, errPoints := p.HookPoints()
	_, errMove := p.MoveCondition()
	_, errRelease := p.ReleaseRule()
	return cmp.Or(errPause, errStop, errChildren, errReferences, errPoints, errMove, errRelease)
}

// FromCluster wraps a Profile that was read from a cluster.
func FromCluster(p *v1alpha1.Profile) *Profile {
	return &Profile{Name: p.Name, Origin: OriginCluster, Spec: *p.Spec.DeepCopy()}
}

// Set is Profiles in the order of lookup. It is safe for concurrent use.
type Set struct{ entries []entry }

type entry struct {
	*Profile
	pattern v1alpha1.KindPattern
}

// NewSet puts the Profiles from rule files before the cluster's, and those before the catalogue.
func NewSet(rules, cluster []*Profile) *Set {
	return &Set{slices.Concat(ordered(rules), ordered(cluster), ordered(Catalogue()))}
}

func ordered(source []*Profile) []entry {
	var entries []entry
	for _, p := range source {
		if p.Kapp != nil || p.Argo.wild() {
			entries = append(entries, entry{Profile: p})
		}
		for _, pattern := range p.Spec.Kinds {
			entries = append(entries, entry{p, pattern})
		}
	}
	// Stable, because in kapp the first rule that matches wins, and Argo CD's wildcards come sorted.
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.breadth(), b.breadth()), strings.Compare(a.sortName(), b.sortName()))
	})
	return entries
}

func (e entry) breadth() int {
	switch {
	case e.pattern.Kind == "*" || e.pattern.Category != "" || e.Argo.wild():
		return 2
	case strings.HasPrefix(e.pattern.Group, "*"):
		return 1
	}
	return 0
}

// sortName puts other tools' rules, whose names mean nothing, after the Profiles.
func (e entry) sortName() string {
	if e.foreign() {
		return "~"
	}
	return e.Name
}

// Categories gives the categories of the kind that is being looked up. It is called only if they matter.
type Categories func() ([]string, error)

// Find returns the first Profile that covers object and has section, or nil.
func (s *Set) Find(section Section, object *unstructured.Unstructured, categories Categories) (*Profile, error) {
	kind := object.GroupVersionKind().GroupKind()
	for _, e := range s.entries {
		switch {
		case !section(e.Profile):
		case e.Kapp != nil:
			if e.Kapp.covers(object) {
				return e.Profile, nil
			}
		case e.Argo.wild():
			if e.Argo.covers(kind) {
				return e.Profile, nil
			}
		default:
			if covers, err := Covers(e.pattern, kind, categories); covers || err != nil {
				return e.Profile, err
			}
		}
	}
	return nil, nil
}

// Admits reports whether kind matches one of the patterns. An empty list admits all.
func Admits(patterns []v1alpha1.KindPattern, kind schema.GroupKind, categories []string) bool {
	return len(patterns) == 0 || slices.ContainsFunc(patterns, func(pattern v1alpha1.KindPattern) bool {
		covered, _ := Covers(pattern, kind, func() ([]string, error) { return categories, nil }) // only that could fail
		return covered
	})
}

// Covers reports whether pattern matches kind.
func Covers(pattern v1alpha1.KindPattern, kind schema.GroupKind, categories Categories) (bool, error) {
	suffix, wild := strings.CutPrefix(pattern.Group, "*")
	inGroup := pattern.Group == kind.Group || wild && strings.HasSuffix(kind.Group, suffix)
	if pattern.Category == "" {
		return inGroup && (pattern.Kind == "*" || pattern.Kind == kind.Kind), nil
	}
	if !inGroup && pattern.Group != "" {
		return false, nil
	}
	names, err := categories()
	return slices.Contains(names, pattern.Category), err
}

// compiledSection finds the Profile that has section for object, and compiles that section. The Profile is nil if there is none, or on an error.
func compiledSection[T any](ctx context.Context, s *Set, kinds Kinds, object *unstructured.Unstructured, section Section, compile func(*Profile) (T, error)) (_ *Profile, compiled T, _ error) {
	p, err := s.Lookup(ctx, kinds, section, object)
	if p == nil || err != nil {
		return nil, compiled, err
	}
	value, err := compile(p)
	if err != nil {
		return nil, compiled, fmt.Errorf("%s: %w", p, err)
	}
	return p, value, nil
}

// Kinds gives the categories of kinds.
type Kinds interface {
	Categories(ctx context.Context, kind schema.GroupKind) ([]string, error)
}

// Lookup is Find, with the categories from kinds.
func (s *Set) Lookup(ctx context.Context, kinds Kinds, section Section, object *unstructured.Unstructured) (*Profile, error) {
	return s.Find(section, object, func() ([]string, error) { return kinds.Categories(ctx, object.GroupVersionKind().GroupKind()) })
}
