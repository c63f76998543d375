package readiness

import (
	"context"
	"fmt"
	"io"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/expr/script"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

const maxMessage = 1024

// Judge gives verdicts. It is safe for concurrent use, and its fields must not change after the first.
type Judge struct {
	Profiles *profile.Set
	Kinds    Kinds
	// Scripts runs the Starlark and Lua of Profiles.
	Scripts script.Runner
	// AnnotationScripts runs the Starlark and CEL of annotations, which any tenant can write.
	// If it is nil, Starlark gives Unknown, and CEL runs in this process.
	AnnotationScripts script.Runner
	// ProfilesOnly ignores an object's own annotations, so that whoever edits the object cannot choose its verdict.
	ProfilesOnly bool

	compiled sync.Map // *profile.Profile to rule
}

// rule is one way to judge.
type rule struct {
	name  string
	judge func(context.Context, *subject) Verdict
	// source is the text in which the rule names the conditions that it relies on.
	source string
}

// reliesOn reports whether the rule must not be believed while that condition is stale. Other conditions do not
// count, since controllers leave behind some that they never touch again.
func (r rule) reliesOn(condition string) bool {
	return condition == "Ready" || expr.Mentions(r.source, condition)
}

func fixed(name string, v Verdict) rule {
	return rule{name: name, judge: func(context.Context, *subject) Verdict { return v }}
}

func broken(name string, err error) rule {
	return fixed(name, newVerdict(Unknown, "the rule is broken: %v", err))
}

// Verdict judges object, which it does not change. descendants may be nil if there are none.
func (j *Judge) Verdict(ctx context.Context, object *unstructured.Unstructured, descendants Descendants) Verdict {
	if v, ok := Exempt(object); ok && !j.ProfilesOnly {
		return v
	}
	if v, ok := HeldByHooks(object); ok {
		return v
	}
	if !j.ProfilesOnly && node(object.Object).has("metadata", "annotations", disableAssociatedAnnotation) {
		descendants = nil
	}
	s := &subject{Unstructured: object, node: object.Object, descendants: descendants, kinds: j.Kinds}
	s.rule = j.suspension(ctx, s)
	if s.rule.judge == nil {
		s.rule = j.ruleFor(ctx, s)
	}
	v := s.decide(ctx)
	v.Rule, v.Message = s.rule.name, text.Clip(v.Message, maxMessage)
	return v
}

// Exempt gives the verdict on an object that asks not to be waited for.
func Exempt(object *unstructured.Unstructured) (Verdict, bool) {
	if !node(object.Object).has("metadata", "annotations", disableWaitAnnotation) || Inherits(object) {
		return Verdict{}, false
	}
	return Verdict{State: Ready, Message: "is not waited for", Rule: annotationRule(disableWaitAnnotation)}, true
}

// Stale gives the verdict on an object whose status is too old for the expression in source to be believed.
func Stale(object *unstructured.Unstructured, source string) (Verdict, bool) {
	return (&subject{Unstructured: object, node: object.Object, rule: rule{source: source}}).stale()
}

// decide runs the rule, with the checks for deletion and stale status that apply to every rule.
func (s *subject) decide(ctx context.Context) Verdict {
	if v, ok := terminating(s.Unstructured); ok {
		return v
	}
	v := s.rule.judge(ctx, s)
	stale, ok := s.stale()
	if !ok || v.bySpec {
		return v
	}
	// Flux raises status.observedGeneration only after a success, and says in a current condition what is in the way.
	if c := s.condition("Ready"); c.exists() && !c.holds() && c.count("observedGeneration") == s.GetGeneration() {
		stale.Message, stale.Fields = c.String(), append(stale.Fields, conditionPath("Ready"))
		if v.State == Failed {
			stale.State, stale.Tentative = Failed, true
		}
	}
	return stale
}

func terminating(object *unstructured.Unstructured) (Verdict, bool) {
	if !node(object.Object).has("metadata", "deletionTimestamp") {
		return Verdict{}, false
	}
	v := Verdict{State: Terminating, Message: "is being deleted", Fields: []string{"$.metadata.deletionTimestamp", "$.metadata.finalizers"}}
	if finalizers := object.GetFinalizers(); len(finalizers) > 0 {
		v.Message += ", and waits for the finalizers " + strings.Join(finalizers, ", ")
	}
	return v, true
}

// suspension comes before every rule: while its switch is on, an object's status says nothing of what was asked for.
// It returns the zero rule otherwise.
func (j *Judge) suspension(ctx context.Context, s *subject) rule {
	sw, _ := j.Profiles.PauseSwitch(ctx, j.Kinds, s.Unstructured) // a broken pause section does not make readiness unknown
	if sw == nil || !sw.On(s.Object) {
		return rule{}
	}
	v := suspendedBy(sw.String())
	v.Fields = []string{sw.Query()}
	return fixed(sw.Profile.String(), v)
}

// ruleFor looks in the object's annotations, the rule files, the cluster's Profiles and the catalogue, in that order.
func (j *Judge) ruleFor(ctx context.Context, s *subject) rule {
	if r, ok := j.annotated(s); ok {
		return r
	}
	kind := s.GroupVersionKind().GroupKind()
	p, err := j.Profiles.Lookup(ctx, j.Kinds, profile.Ready, s.Unstructured)
	if p == nil || p.Origin == profile.OriginCatalogue {
		if meant, err := j.Profiles.Misspelt(kind); err != nil {
			return broken(meant.String(), err)
		}
	}
	switch {
	case err != nil:
		return fixed(p.String(), newVerdict(Unknown, "cannot tell whether the rule covers this kind: %v", err))
	case p != nil:
		return j.ruleOf(p)
	}
	if r, ok := builtIn(kind); ok {
		return r
	}
	return rule{name: "generic", judge: generic}
}

// ruleOf never falls back on another rule: it could say Ready where the broken one would not have.
func (j *Judge) ruleOf(p *profile.Profile) rule {
	if r, ok := j.compiled.Load(p); ok {
		return r.(rule)
	}
	r, err := compile(p, j.Scripts)
	r.name = p.String()
	if err != nil {
		r = broken(p.String(), err)
	}
	j.compiled.Store(p, r)
	return r
}

// Check reports whether all of p compiles. It runs none of it.
func Check(p *profile.Profile) error {
	if err := p.Compile(); err != nil || !profile.Ready(p) {
		return err
	}
	return CheckReady(p)
}

// CheckReady reports whether p's ready section, which it must have, compiles.
func CheckReady(p *profile.Profile) error {
	_, err := compile(p, nil)
	return err
}

func compile(p *profile.Profile, scripts script.Runner) (rule, error) {
	switch ready := p.Spec.Ready; {
	case p.Kapp != nil:
		return compileKapp(p.Kapp, scripts)
	case p.Flux != nil:
		return compileFlux(p.Flux)
	case p.Argo != nil:
		return compileLua(p.Argo.Source, scripts)
	case ready.CEL != nil:
		return compileCEL(ready.CEL)
	case ready.Starlark != "":
		r, err := compileStarlark(script.Script{Source: ready.Starlark}, scripts)
		return r, at("spec.ready.starlark", err)
	case ready.Lua != "":
		r, err := compileLua(ready.Lua, scripts)
		return r, at("spec.ready.lua", err)
	default:
		return compileFieldMatches(ready.WaitFor, ready.FailOn)
	}
}

func at(field string, err error) error {
	if err != nil {
		return fmt.Errorf("%s: %w", field, err)
	}
	return nil
}

// ReadRules reads and compiles the rules at paths, so that a mistake shows before any object is judged.
func ReadRules(paths []string, stdin io.Reader) ([]*profile.Profile, error) {
	var all []*profile.Profile
	for _, path := range paths {
		profiles, err := profile.ReadPath(path, stdin)
		if err != nil {
			return nil, err
		}
		for _, p := range profiles {
			if err := Check(p); err != nil {
				return nil, at(p.String(), err)
			}
		}
		all = append(all, profiles...)
	}
	return all, nil
}
