package profile

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
)

// Release is the section that says how a kind's controller applies releases.
func Release(p *Profile) bool { return p.Spec.Release != nil }

// ReleaseRule is that section, compiled, for one kind.
type ReleaseRule struct {
	Kind schema.GroupKind
	Spec v1alpha1.ReleaseRule

	profile                              *Profile
	owner, revision, generation, applier *expr.Expression
	applied                              *expr.Condition
}

// ReleaseRule returns one with no Kind. It is zero if the Profile has no release section.
func (p *Profile) ReleaseRule() (ReleaseRule, error) {
	return p.release.get(func() (r ReleaseRule, err error) {
		if p.Spec.Release == nil {
			return r, nil
		}
		r = ReleaseRule{Spec: *p.Spec.Release, profile: p}
		if slices.ContainsFunc(p.Spec.Kinds, func(k v1alpha1.KindPattern) bool { return entry{p, k}.breadth() > 0 }) {
			return r, errors.New("spec.release needs each of spec.kinds named in full, with no wildcard or category")
		}
		if r.owner, err = expr.Compile(r.Spec.Owner, "member"); err != nil {
			return r, fmt.Errorf("spec.release.owner: %w", err)
		}
		if r.RunsHelm() {
			return r, nil
		}
		if r.revision, err = expr.Compile(r.Spec.Revision, "object"); err != nil {
			return r, fmt.Errorf("spec.release.revision: %w", err)
		}
		if r.generation, err = expr.Compile(cmp.Or(r.Spec.Generation, "object.metadata.generation"), "object"); err != nil {
			return r, fmt.Errorf("spec.release.generation: %w", err)
		}
		if r.applier, err = expr.Compile(r.Spec.Applier, "object"); err != nil {
			return r, fmt.Errorf("spec.release.applier: %w", err)
		}
		if r.applied, err = expr.CompileCondition(r.Spec.Applied, "object"); err != nil {
			return r, fmt.Errorf("spec.release.applied: %w", err)
		}
		return r, nil
	})
}

// ReleaseRules returns the rule of each kind that has one. A broken one is left out, and reported on its Profile:
// the writes of that controller are then held one by one.
func (s *Set) ReleaseRules() []ReleaseRule {
	var rules []ReleaseRule
	var seen []schema.GroupKind
	for _, e := range s.entries {
		kind := schema.GroupKind{Group: e.pattern.Group, Kind: e.pattern.Kind}
		if !Release(e.Profile) || slices.Contains(seen, kind) {
			continue
		}
		seen = append(seen, kind)
		if rule, err := e.ReleaseRule(); err == nil {
			rule.Kind = kind
			rules = append(rules, rule)
		}
	}
	return rules
}

// RunsHelm reports whether the controller's releases are Helm's, so that the rule only says how to make it try again.
func (r ReleaseRule) RunsHelm() bool { return r.Spec.Revision == "" }

// Marks reports whether member has the controller's label or annotation. Anyone can set those.
func (r ReleaseRule) Marks(member *unstructured.Unstructured) bool {
	_, labelled := member.GetLabels()[r.Spec.MemberLabel]
	_, annotated := member.GetAnnotations()[r.Spec.MemberAnnotation]
	return labelled || annotated
}

// Owner returns the object that member says it belongs to. It is false if its marks name none.
func (r ReleaseRule) Owner(ctx context.Context, member *unstructured.Unstructured) (kube.ID, bool) {
	var named struct {
		Namespace string `json:"namespace"`
		Name      string `json:"name"`
	}
	ok := r.Marks(member) && r.owner.Decode(ctx, expr.Variables{"member": member.Object}, &named) == nil &&
		len(validation.IsDNS1123Subdomain(named.Name)) == 0 && len(validation.IsDNS1123Label(cmp.Or(named.Namespace, "none"))) == 0
	return kube.ID{Group: r.Kind.Group, Kind: r.Kind.Kind, Namespace: named.Namespace, Name: named.Name}, ok
}

// ReleaseState is what an object says of its release.
type ReleaseState struct {
	// Revision is empty until the controller has begun with one.
	Revision, Applier string
	Generation        json.RawMessage
	Applied           bool
}

// State reads object. A field that it lacks means that the controller has not got that far.
func (r ReleaseRule) State(ctx context.Context, object *unstructured.Unstructured) (s ReleaseState, _ error) {
	variables := expr.Variables{"object": object.Object}
	var errRevision, errApplier, errApplied error
	s.Revision, errRevision = r.revision.Text(ctx, variables)
	s.Applier, errApplier = r.applier.Text(ctx, variables)
	errGeneration := r.generation.Decode(ctx, variables, &s.Generation)
	s.Applied, errApplied = r.applied.Eval(ctx, variables)
	return s, cmp.Or(r.profile.evalError("release.revision", object, errRevision), r.profile.evalError("release.applier", object, errApplier),
		r.profile.evalError("release.generation", object, errGeneration), r.profile.evalError("release.applied", object, errApplied))
}

func validateRelease(r *v1alpha1.ReleaseRule) error {
	switch {
	case r == nil:
	case (r.MemberLabel == "") == (r.MemberAnnotation == ""):
		return errors.New("spec.release needs exactly one of memberLabel and memberAnnotation")
	case (r.Revision == "") != (r.Applier == "") || (r.Revision == "") != (r.Applied == ""):
		return errors.New("spec.release needs revision, applier and applied together, or none of them for a controller that runs Helm")
	case strings.TrimSpace(r.Owner) == "" || longer(4096, r.Owner, r.Revision, r.Generation, r.Applier, r.Applied):
		return errors.New("spec.release needs owner, and each of its expressions may have 4096 characters")
	case longer(317, r.MemberLabel, r.MemberAnnotation) || r.Retry != nil && (r.Retry.Key == "" || longer(317, r.Retry.Key) || longer(256, r.Retry.Value)):
		return errors.New("spec.release.retry needs a key; each key may have 317 characters, and the value 256")
	}
	return nil
}
