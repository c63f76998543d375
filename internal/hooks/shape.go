package hooks

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/profile"
)

// shape is what must be known of a kind to tell what a write changes.
type shape struct {
	// replicasPath is nil for a kind that does not scale.
	replicasPath []string
	// pause and stop are nil for a kind without such a switch.
	pause, stop *profile.Switch
	fingerprint func([]byte) []byte
}

func (c *cluster) shapeOf(ctx context.Context, object *unstructured.Unstructured) (shape, error) {
	s, kind := shape{fingerprint: c.Certificates.Fingerprint}, object.GroupVersionKind()
	paths, err := c.objects.ReplicasPaths(ctx, kind.GroupKind())
	if err != nil {
		return s, err
	}
	if path := paths[kind.Version]; path != "" {
		s.replicasPath = strings.Split(path, ".")
	}
	// A broken switch is reported on its Profile. Here it is no switch, so that more is held and not less.
	profiles, _ := c.profiles.Set(ctx)
	s.pause, _ = profiles.PauseSwitch(ctx, c.objects, object)
	s.stop, _ = profiles.StopSwitch(ctx, c.objects, object)
	return s, nil
}

// replicas counts an absent field as zero, as /scale does.
func (s shape) replicas(object *unstructured.Unstructured) int64 {
	if s.replicasPath == nil {
		return 0
	}
	count, _, _ := unstructured.NestedInt64(object.Object, s.replicasPath...)
	return count
}

// counted is false if object leaves its replicas to a default, which may not be zero.
func (s shape) counted(object *unstructured.Unstructured) bool {
	_, found, _ := unstructured.NestedInt64(object.Object, s.replicasPath...)
	return found
}

// scaling returns the change of count from old to next, or nil. An absent count usually stands for one, so writing
// a zero in its place is a scale-down, and removing a zero is a scale-up.
func (s shape) scaling(old, next *unstructured.Unstructured) *v1alpha1.Replicas {
	change := &v1alpha1.Replicas{From: s.replicas(old), To: s.replicas(next)}
	switch {
	case change.From != change.To:
	case s.counted(old) == s.counted(next):
		return nil
	case s.counted(old):
		change.To = 1
	default:
		change.From = 1
	}
	return change
}

func (s shape) scaled(object *unstructured.Unstructured, replicas int64) *unstructured.Unstructured {
	object = object.DeepCopy()
	if s.replicasPath != nil {
		_ = unstructured.SetNestedField(object.Object, replicas, s.replicasPath...) // the API server refuses such a write too
	}
	return object
}

func (s shape) switches() []*profile.Switch {
	return slices.DeleteFunc([]*profile.Switch{s.pause, s.stop}, func(sw *profile.Switch) bool { return sw == nil })
}

func (s shape) pauseSwitch() []*profile.Switch {
	if s.pause == nil {
		return nil
	}
	return []*profile.Switch{s.pause}
}

// heldSwitches has the pause switch, if a hold has claimed it in any of the objects. Such a change is no update.
// A stop switch takes a workload down, so setting it is one. Anyone can write a hold's record, so the record is
// believed only about the Profile's own switch.
func (s shape) heldSwitches(objects ...*unstructured.Unstructured) []*profile.Switch {
	return slices.DeleteFunc(s.pauseSwitch(), func(sw *profile.Switch) bool {
		return !slices.ContainsFunc(objects, func(object *unstructured.Unstructured) bool {
			record, _ := hold.Read(object)
			return slices.ContainsFunc(record.Switches, func(held hold.Held) bool { return slices.Equal(held.Path, sw.Path) })
		})
	})
}

// content is a copy of object without metadata, status, replicas and those switches. A stop switch is content even
// if it is an annotation or a label.
func (s shape) content(object *unstructured.Unstructured, without []*profile.Switch) map[string]any {
	content := map[string]any{}
	for name, value := range object.Object {
		if !slices.Contains([]string{"apiVersion", "kind", "metadata", "status"}, name) {
			content[name] = runtime.DeepCopyJSONValue(value)
		}
	}
	if s.stop != nil && s.stop.Path[0] == "metadata" {
		if value := s.stop.Read(object.Object); value != nil {
			_ = unstructured.SetNestedField(content, value, s.stop.Path...) // content has no metadata yet
		}
	}
	prune(content, s.replicasPath)
	for _, sw := range without {
		prune(content, sw.Path)
	}
	return content
}

// prune removes a field, and the maps above it that are empty without it.
func prune(fields map[string]any, path []string) {
	if len(path) == 0 {
		return
	}
	inner, isMap := fields[path[0]].(map[string]any)
	if prune(inner, path[1:]); len(path) == 1 || isMap && len(inner) == 0 {
		delete(fields, path[0])
	}
}

func freezes(sw *profile.Switch, event v1alpha1.Event) bool {
	switch event {
	case v1alpha1.BeforeCreate:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeCreate)
	case v1alpha1.BeforeUpdate:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeUpdate)
	case v1alpha1.BeforeScaleUp, v1alpha1.BeforeScaleDown:
		return slices.Contains(sw.Freezes, v1alpha1.ChangeScale)
	case v1alpha1.BeforeDelete:
		return sw.OnDelete == v1alpha1.OnDeleteWaits
	}
	return true
}

// sampleOf is enough of an object to find its Profile by.
func sampleOf(kind schema.GroupKind) *unstructured.Unstructured {
	sample := &unstructured.Unstructured{}
	sample.SetGroupVersionKind(kind.WithVersion("any"))
	return sample
}

// stopSwitchInMetadata returns the path of kind's stop switch, if that is an annotation or a label.
func (c *cluster) stopSwitchInMetadata(ctx context.Context, kind schema.GroupKind) []string {
	profiles, _ := c.profiles.Set(ctx)
	p, _ := profiles.Lookup(ctx, c.objects, profile.Stop, sampleOf(kind))
	if p == nil {
		return nil
	}
	if sw, err := p.StopSwitch(); err == nil && sw.Path[0] == "metadata" {
		return sw.Path
	}
	return nil
}

// switchFor returns the switch by which g pauses objects, or why there is none that would do.
func (c *cluster) switchFor(ctx context.Context, g *guard) (*profile.Switch, *condition.Problem, error) {
	sample := sampleOf(g.kind)
	profiles, _ := c.profiles.Set(ctx)
	p, err := profiles.Lookup(ctx, c.objects, profile.Pause, sample)
	if err != nil {
		return nil, nil, err
	}
	cannot := func(format string, args ...any) (*profile.Switch, *condition.Problem, error) {
		return nil, condition.Problemf("CannotFreeze", "%s, so nothing is held; use hold: Request", fmt.Sprintf(format, args...)), nil
	}
	if p == nil {
		return cannot("no Profile gives %s a pause switch", g.kind)
	}
	sw, err := p.PauseSwitch()
	if err != nil {
		return cannot("%s is broken (%v)", p, err)
	}
	if applies, _ := sw.Applies(ctx, sample); !applies || sw.Varies() {
		return cannot("by %s, not every %s has the pause switch", p, g.kind.Kind)
	}
	for _, event := range g.events {
		if !freezes(sw, event) {
			return cannot("by %s, the controller of %s still acts on %s while %s is on", p, g.kind, event, sw)
		}
	}
	return sw, nil, nil
}

// contentDigest is what a delete's pass covers in later generations: neither scaling, a pause nor an annotation voids it.
// It is empty for a kind that counts no generations.
func (c *cluster) contentDigest(ctx context.Context, object *unstructured.Unstructured) (string, error) {
	if object.GetGeneration() == 0 {
		return "", nil
	}
	s, err := c.shapeOf(ctx, object)
	if err != nil {
		return "", err
	}
	return s.digest([]any{object.GetUID(), s.content(object, s.pauseSwitch())}), nil
}
