package profile

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

// Effective is the sections that apply to one kind, each with its source. Its JSON is the output of `interlock profiles`.
type Effective struct {
	Group    string           `json:"group"`
	Kind     string           `json:"kind"`
	Resource string           `json:"resource"`
	Ready    EffectiveSection `json:"ready"`
	Pause    EffectiveSwitch  `json:"pause,omitzero"`
	Stop     EffectiveSwitch  `json:"stop,omitzero"`
	Children EffectiveSection `json:"children,omitzero"`
	Report   EffectiveReport  `json:"report,omitzero"`

	References EffectiveSection `json:"references,omitzero"`
	Move       EffectiveSection `json:"move,omitzero"`
	Release    EffectiveSection `json:"release,omitzero"`

	// Specific is false if only the rules for all kinds apply.
	Specific bool `json:"-"`
}

type EffectiveSection struct {
	// Source is worded as in status --explain.
	Source string `json:"source"`
	// Error is set if the section is broken.
	Error string `json:"error,omitempty"`
}

type EffectiveSwitch struct {
	EffectiveSection
	Switch string `json:"switch,omitempty"`
	Value  any    `json:"value,omitempty"`
	// Varies is set if only some objects of the kind have the switch.
	Varies       bool              `json:"varies"`
	Acknowledged bool              `json:"acknowledged"`
	Freezes      []v1alpha1.Change `json:"freezes,omitempty"`
	Effect       string            `json:"effect,omitempty"`
	OnDelete     v1alpha1.OnDelete `json:"onDelete,omitempty"`
	OnResume     string            `json:"onResume,omitempty"`
}

type EffectiveReport struct {
	EffectiveSection
	Objects v1alpha1.Report `json:"objects"`
}

// Effective returns what applies to a kind. Package readiness imports this one, so its CheckReady and Fallback are passed in.
func (s *Set) Effective(ctx context.Context, r kube.Resource, checkReady func(*Profile) error, fallback func(schema.GroupKind) (string, bool)) Effective {
	e, sample := Effective{Group: r.Group, Kind: r.Kind, Resource: r.Resource}, &unstructured.Unstructured{}
	sample.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	find := func(section Section) *Profile {
		p, _ := s.Find(section, sample, func() ([]string, error) { return r.Categories, nil }) // Find fails only if this function does
		return p
	}
	if p := find(Ready); p != nil {
		e.Ready, e.Specific = effectiveSection(p, checkReady(p)), true
	} else {
		e.Ready.Source, e.Specific = fallback(r.GroupKind())
	}
	e.Pause = effectiveSwitch(ctx, find(Pause), (*Profile).PauseSwitch, sample)
	e.Stop = effectiveSwitch(ctx, find(Stop), (*Profile).StopSwitch, sample)
	if p := find(Children); p != nil {
		_, err := p.Relations()
		e.Children = effectiveSection(p, err)
	}
	if p := find(References); p != nil {
		_, err := p.Needs()
		e.References = effectiveSection(p, err)
	}
	if p := find(Move); p != nil {
		_, err := p.MoveCondition()
		e.Move = effectiveSection(p, err)
	}
	if p := find(Release); p != nil {
		_, err := p.ReleaseRule()
		e.Release = effectiveSection(p, err)
	}
	if p := find(Report); p != nil {
		e.Report = EffectiveReport{effectiveSection(p, nil), p.Spec.Report}
	}
	e.Specific = e.Specific || e.Pause.Source+e.Stop.Source+e.Children.Source+e.References.Source+e.Move.Source+e.Release.Source+e.Report.Source != ""
	return e
}

func effectiveSection(p *Profile, err error) EffectiveSection {
	if err != nil {
		return EffectiveSection{p.String(), err.Error()}
	}
	return EffectiveSection{Source: p.String()}
}

// effectiveSwitch is zero if no object of sample's kind has the switch.
func effectiveSwitch(ctx context.Context, p *Profile, compile func(*Profile) (*Switch, error), sample *unstructured.Unstructured) EffectiveSwitch {
	if p == nil {
		return EffectiveSwitch{}
	}
	sw, err := compile(p)
	applies := true
	if err == nil && !sw.Varies() {
		applies, err = sw.Applies(ctx, sample)
	}
	switch {
	case err != nil:
		return EffectiveSwitch{EffectiveSection: effectiveSection(p, err)}
	case !applies:
		return EffectiveSwitch{}
	}
	return EffectiveSwitch{effectiveSection(p, nil), sw.String(), sw.Value, sw.Varies(), sw.Acknowledges(), sw.Freezes, sw.Effect, sw.OnDelete, sw.OnResume}
}
