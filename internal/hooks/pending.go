package hooks

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/objects"
	"interlock.dev/interlock/internal/profile"
)

const (
	// pendingKey is the annotation that has a pending, and the finalizer that keeps an object whose delete is one.
	pendingKey     = "interlock.dev/pending"
	pendingVersion = 1

	// landWithin is how long an object stays paused for a request that has been told to come back.
	landWithin = 2 * time.Minute
	maxRevert  = 64 << 10
)

// pending lists the events that an object is paused for. It is stored in the same write as the change and the hold,
// so that no crash can part them: whoever finds it can start the runs.
type pending struct {
	Version int `json:"version"`
	// Object tells the record from the copies that controllers put on children.
	Object hold.ID        `json:"object"`
	Events []pendingEvent `json:"events"`
}

// pendingEvent says where a change began. Where it has got to is read from the object.
type pendingEvent struct {
	Event v1alpha1.Event `json:"event"`
	Hooks []string       `json:"hooks"`
	User  string         `json:"user,omitempty"`
	// Base is the resourceVersion before the change. It tells this hold from earlier ones.
	Base string `json:"base,omitempty"`
	// From is the count that the controller last acted on, if scaling is part of the event.
	From *int64 `json:"from,omitempty"`
	// Edited is set if more than the replicas changed. Revert undoes that, unless it was too large to keep.
	Edited bool            `json:"edited,omitempty"`
	Revert json.RawMessage `json:"revert,omitempty"`
	// Until is set while the request has not been seen to land.
	Until *metav1.Time `json:"until,omitempty"`
}

// readPending takes a record that is damaged, or whose hold is gone, for an empty one.
func readPending(object *unstructured.Unstructured) (pending, error) {
	p, own := parsePending(object)
	if own && p.Version > pendingVersion {
		return pending{}, fmt.Errorf("annotation %s has format version %d, and this release reads up to %d; use a newer release, or remove the annotation", pendingKey, p.Version, pendingVersion)
	}
	if !own || !hold.Labelled(object) {
		return pending{}, nil
	}
	// Whoever may edit the object can write the record, so it is cut down to what we could have written.
	seen := map[v1alpha1.Event]bool{}
	p.Events = slices.DeleteFunc(p.Events, func(e pendingEvent) bool {
		repeated := seen[e.Event]
		seen[e.Event] = true
		return repeated || !precedes(e.Event) || scales(e.Event) && e.From == nil || len(e.Base) > 64 || len(e.User) > 1024 ||
			e.Revert != nil && !bytes.HasPrefix(e.Revert, []byte("{"))
	})
	return p, nil
}

// parsePending also reports whether object has a record that is not the copy of another's.
func parsePending(object *unstructured.Unstructured) (p pending, own bool) {
	content, found, _ := unstructured.NestedString(object.Object, "metadata", "annotations", pendingKey)
	if json.Unmarshal([]byte(content), &p) != nil {
		return pending{}, found
	}
	return p, p.Object == hold.IDOf(object)
}

func (p *pending) find(event v1alpha1.Event) *pendingEvent {
	if i := slices.IndexFunc(p.Events, func(e pendingEvent) bool { return e.Event == event }); i >= 0 {
		return &p.Events[i]
	}
	return nil
}

// add makes hooks wait for event, beside those that do already. It returns nil if there are none at all.
func (p *pending) add(event v1alpha1.Event, hooks []string, user, base string) *pendingEvent {
	if p.find(event) == nil && len(hooks) > 0 {
		p.Events = append(p.Events, pendingEvent{Event: event, Base: base})
	}
	e := p.find(event)
	if len(hooks) > 0 {
		e.Hooks, e.User = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Hooks, hooks)))), user
	}
	return e
}

// actedOn is the count that the controller of object last acted on.
func (p *pending) actedOn(s shape, object *unstructured.Unstructured) int64 {
	for _, e := range p.Events {
		if e.From != nil && e.landed(s, object) {
			return *e.From
		}
	}
	return s.replicas(object)
}

// landed reports whether object shows the event. It does not before the request arrives, or once it has been undone.
func (e pendingEvent) landed(s shape, object *unstructured.Unstructured) bool {
	switch terminating := object.GetDeletionTimestamp() != nil; {
	case terminating || e.Event == v1alpha1.BeforeDelete:
		return terminating && e.Event == v1alpha1.BeforeDelete
	case scales(e.Event):
		return direction(*e.From, s.replicas(object)) == e.Event
	}
	return e.Event == v1alpha1.BeforeCreate || e.Edited || e.From != nil && *e.From != s.replicas(object)
}

// switchesOf returns the fields that object's hold record may have us write.
func (c *cluster) switchesOf(ctx context.Context, object *unstructured.Unstructured) (hold.Switches, error) {
	profiles, _ := c.profiles.Set(ctx)
	return hold.SwitchFinder{Kinds: c.objects, Profiles: profiles, Cluster: c.client}.Find(ctx, object)
}

// storePending is p.store, with the switches that Profiles give to object.
func (c *cluster) storePending(ctx context.Context, p pending, object *unstructured.Unstructured, sw *profile.Switch, now time.Time) error {
	switches, err := c.switchesOf(ctx, object)
	if err != nil {
		return err
	}
	if err := p.store(object, sw, switches, now); err != nil {
		return unholdable{err}
	}
	return nil
}

// store makes object's record, hold and finalizer say what p does. sw may be nil, and then no hold is taken.
// A hold that p no longer needs is released, and its switch put back if it is among switches.
func (p pending) store(object *unstructured.Unstructured, sw *profile.Switch, switches hold.Switches, now time.Time) error {
	var holders []string
	for _, e := range p.Events {
		for _, hook := range e.Hooks {
			if holders = append(holders, hold.HookPrefix+hook); sw == nil {
				continue
			}
			claim := hold.Claim{Holder: hold.HookPrefix + hook, Root: hold.IDOf(object), User: e.User, Reason: p.eventsOf(hook), Since: metav1.NewTime(now), Enforced: true}
			if _, err := hold.Take(object, sw.Setting, claim); err != nil {
				return err
			}
		}
	}
	// A damaged hold needs a person, but is no reason to keep our finalizer.
	_, err := hold.Release(object, switches, func(c hold.Claim) bool { return c.ByHook() && !slices.Contains(holders, c.Holder) })
	// Without a finalizer, a paused object would go at once.
	if p.find(v1alpha1.BeforeDelete) == nil {
		removeFinalizers(object, func(name string) bool { return name == pendingKey })
	} else if object.GetDeletionTimestamp() == nil {
		controllerutil.AddFinalizer(object, pendingKey)
	}
	if _, own := parsePending(object); own || len(p.Events) > 0 {
		p.write(object)
	}
	return err
}

func (p pending) write(object *unstructured.Unstructured) {
	if len(p.Events) == 0 {
		objects.Annotate(object, pendingKey, "")
		return
	}
	p.Version, p.Object = pendingVersion, hold.IDOf(object)
	content, _ := json.Marshal(p) // it came from JSON
	objects.Annotate(object, pendingKey, string(content))
	if e := p.find(v1alpha1.BeforeUpdate); e != nil && e.Revert != nil && (len(e.Revert) > maxRevert || validation.ValidateAnnotationsSize(object.GetAnnotations()) != nil) {
		e.Revert = nil
		p.write(object)
	}
}

func (p pending) eventsOf(hook string) string {
	var events []string
	for _, e := range p.Events {
		if slices.Contains(e.Hooks, hook) {
			events = append(events, string(e.Event))
		}
	}
	return strings.Join(events, ", ")
}

func removeFinalizers(object *unstructured.Unstructured, match func(string) bool) {
	if finalizers := object.GetFinalizers(); slices.ContainsFunc(finalizers, match) {
		object.SetFinalizers(slices.DeleteFunc(finalizers, match))
	}
}
