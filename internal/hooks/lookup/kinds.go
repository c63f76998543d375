package lookup

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Kinds says how the objects of a kind scale, pause and stop.
type Kinds struct {
	Objects  *kube.Client
	Profiles *profile.Cached
	// Fingerprint is the operator's keyed hash.
	Fingerprint func([]byte) []byte
}

// Shape returns what must be known to tell what a write to object changes.
func (k *Kinds) Shape(ctx context.Context, object *unstructured.Unstructured) (change.Shape, error) {
	s, kind := change.Shape{Fingerprint: k.Fingerprint}, object.GroupVersionKind()
	paths, err := k.Objects.ReplicasPaths(ctx, kind.GroupKind())
	if err != nil {
		return s, err
	}
	if path := paths[kind.Version]; path != "" {
		s.ReplicasPath = strings.Split(path, ".")
	}
	// A broken switch is reported on its Profile. Here it is no switch, so that more is held and not less.
	profiles, _ := k.Profiles.Set(ctx)
	s.Pause, _ = profiles.PauseSwitch(ctx, k.Objects, object)
	s.Stop, _ = profiles.StopSwitch(ctx, k.Objects, object)
	return s, nil
}

// ContentDigest is [change.Shape.ContentDigest].
func (k *Kinds) ContentDigest(ctx context.Context, object *unstructured.Unstructured) (string, error) {
	if object.GetGeneration() == 0 { // which spares a look at discovery
		return "", nil
	}
	s, err := k.Shape(ctx, object)
	return s.ContentDigest(object), err
}

// PauseSwitch returns the switch by which hook pauses objects, or why there is none that would do.
func (k *Kinds) PauseSwitch(ctx context.Context, hook *match.Hook) (*profile.Switch, *condition.Problem, error) {
	sample := sampleOf(hook.Kind)
	profiles, _ := k.Profiles.Set(ctx)
	p, err := profiles.Lookup(ctx, k.Objects, profile.Pause, sample)
	if err != nil {
		return nil, nil, err
	}
	cannot := func(format string, args ...any) (*profile.Switch, *condition.Problem, error) {
		return nil, condition.Problemf("CannotFreeze", "%s, so nothing is held; use hold: Request", fmt.Sprintf(format, args...)), nil
	}
	if p == nil {
		return cannot("no Profile gives %s a pause switch", hook.Kind)
	}
	sw, err := p.PauseSwitch()
	if err != nil {
		return cannot("%s is broken (%v)", p, err)
	}
	if applies, _ := sw.Applies(ctx, sample); !applies || sw.Varies() {
		return cannot("by %s, not every %s has the pause switch", p, hook.Kind.Kind)
	}
	for _, event := range hook.Spec.Events {
		if !change.Freezes(sw, event) {
			return cannot("by %s, the controller of %s still acts on %s while %s is on", p, hook.Kind, event, sw)
		}
	}
	return sw, nil, nil
}

// Usable leaves out the Hooks that would pause objects by a switch that does not freeze their events. They hold nothing.
func (k *Kinds) Usable(ctx context.Context, hooks []*match.Hook) (usable []*match.Hook, _ error) {
	for _, hook := range hooks {
		if hook.Pauses {
			if _, problem, err := k.PauseSwitch(ctx, hook); err != nil {
				return nil, err
			} else if problem != nil {
				continue
			}
		}
		usable = append(usable, hook)
	}
	return usable, nil
}

// StopSwitchInMetadata returns the path of kind's stop switch, if that is an annotation or a label.
func (k *Kinds) StopSwitchInMetadata(ctx context.Context, kind schema.GroupKind) []string {
	profiles, _ := k.Profiles.Set(ctx)
	p, _ := profiles.Lookup(ctx, k.Objects, profile.Stop, sampleOf(kind))
	if p == nil {
		return nil
	}
	if sw, err := p.StopSwitch(); err == nil && sw.Path[0] == "metadata" {
		return sw.Path
	}
	return nil
}

// Switches returns the fields that object's hold record may have us write.
func (k *Kinds) Switches(ctx context.Context, object *unstructured.Unstructured) (claim.Switches, error) {
	profiles, _ := k.Profiles.Set(ctx)
	return claim.SwitchFinder{Kinds: k.Objects, Profiles: profiles, Cluster: k.Profiles.Cache}.Find(ctx, object)
}

// Points returns those of kind's Profile.
func (k *Kinds) Points(ctx context.Context, kind schema.GroupKind) ([]profile.Point, error) {
	profiles, _ := k.Profiles.Set(ctx)
	return profiles.Points(ctx, k.Objects, sampleOf(kind))
}

// PointsOf returns those of object's Profile.
func (k *Kinds) PointsOf(ctx context.Context, object *unstructured.Unstructured) ([]profile.Point, error) {
	profiles, _ := k.Profiles.Set(ctx)
	return profiles.Points(ctx, k.Objects, object)
}

// sampleOf is enough of an object to find its Profile by.
func sampleOf(kind schema.GroupKind) *unstructured.Unstructured {
	sample := &unstructured.Unstructured{}
	sample.SetGroupVersionKind(kind.WithVersion("any"))
	return sample
}
