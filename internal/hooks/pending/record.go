// Package pending reads and writes what Hooks leave on objects: the record of the events that a paused object waits for,
// finalizers, and the annotations of points. It changes objects in memory, and has no client.
package pending

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

const (
	// Key is the annotation that has the Record, and the finalizer that keeps an object whose delete is pending.
	Key           = "interlock.dev/pending"
	formatVersion = 1

	// RepeatWithin is how long an object stays paused for a request that has been told to come back.
	RepeatWithin = 2 * time.Minute
	maxRevert    = 64 << 10
)

// Record lists the events that an object is paused for. It is stored in the same write as the change and the pause,
// so that no crash can separate them: whoever finds it can start the runs.
type Record struct {
	Version int `json:"version"`
	// Object tells the record from the copies that controllers put on children.
	Object kube.ID `json:"object"`
	Events []Event `json:"events"`
}

// Event says where a change began. Where it has got to is read from the object.
type Event struct {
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
	// Until is set while the request has not been seen to be stored.
	Until *metav1.Time `json:"until,omitempty"`
}

// Read takes a record that is damaged, or whose claim is gone, for an empty one.
func Read(object *unstructured.Unstructured) (Record, error) {
	r, own := parse(object)
	if own && r.Version > formatVersion {
		return Record{}, fmt.Errorf("annotation %s has format version %d, and this release reads up to %d; use a newer release, or remove the annotation", Key, r.Version, formatVersion)
	}
	if !own || !claim.Labelled(object) {
		return Record{}, nil
	}
	// Whoever may edit the object can write the record, so it is cut down to what we could have written.
	seen := map[v1alpha1.Event]bool{}
	r.Events = slices.DeleteFunc(r.Events, func(e Event) bool {
		repeated := seen[e.Event]
		seen[e.Event] = true
		return repeated || !change.Precedes(e.Event) || change.Scales(e.Event) && e.From == nil || len(e.Base) > 64 || len(e.User) > 1024 ||
			e.Revert != nil && !bytes.HasPrefix(e.Revert, []byte("{"))
	})
	return r, nil
}

// parse also reports whether object has a record that is not the copy of another's.
func parse(object *unstructured.Unstructured) (r Record, own bool) {
	content, found, _ := unstructured.NestedString(object.Object, "metadata", "annotations", Key)
	if json.Unmarshal([]byte(content), &r) != nil {
		return Record{}, found
	}
	return r, r.Object == kube.IDOf(object)
}

// Paused reports whether object shows any trace of hold: Reconcile.
func Paused(object *unstructured.Unstructured) bool {
	_, own := parse(object)
	return own || len(claim.Hooks(object)) > 0 || slices.Contains(object.GetFinalizers(), Key)
}

// Find returns nil if event is not pending.
func (r *Record) Find(event v1alpha1.Event) *Event {
	if i := slices.IndexFunc(r.Events, func(e Event) bool { return e.Event == event }); i >= 0 {
		return &r.Events[i]
	}
	return nil
}

// Add makes hooks wait for event, beside those that do already. It returns nil if there are none at all.
func (r *Record) Add(event v1alpha1.Event, hooks []string, user, base string) *Event {
	if r.Find(event) == nil && len(hooks) > 0 {
		r.Events = append(r.Events, Event{Event: event, Base: base})
	}
	e := r.Find(event)
	if len(hooks) > 0 {
		e.Hooks, e.User = slices.Compact(slices.Sorted(slices.Values(slices.Concat(e.Hooks, hooks)))), user
	}
	return e
}

// ActedOn is the count that the controller of object last acted on.
func (r *Record) ActedOn(s change.Shape, object *unstructured.Unstructured) int64 {
	for _, e := range r.Events {
		if e.From != nil && e.Persisted(s, object) {
			return *e.From
		}
	}
	return s.Replicas(object)
}

// Hooks returns the names of all that the object waits for.
func (r Record) Hooks() []string {
	var hooks []string
	for _, e := range r.Events {
		hooks = append(hooks, e.Hooks...)
	}
	return slices.Compact(slices.Sorted(slices.Values(hooks)))
}

// Store makes object's annotation, claims and finalizer say what r does. sw may be nil, and then no claim is made.
// A claim that r no longer needs is released, and its switch put back if it is among switches.
func (r Record) Store(object *unstructured.Unstructured, sw *profile.Switch, switches claim.Switches, now time.Time) error {
	var holders []string
	for _, e := range r.Events {
		for _, hook := range e.Hooks {
			holders = append(holders, claim.HookPrefix+hook)
			if sw == nil {
				continue
			}
			cl := claim.Claim{Holder: claim.HookPrefix + hook, Root: kube.IDOf(object), User: e.User, Reason: r.eventsOf(hook), Since: metav1.NewTime(now), Enforced: true}
			if _, err := claim.Take(object, sw.Setting, cl); err != nil {
				return err
			}
		}
	}
	// A damaged claim needs a person, but is no reason to keep our finalizer.
	_, err := claim.Release(object, switches, func(c claim.Claim) bool { return c.ByHook() && !slices.Contains(holders, c.Holder) })
	// Without a finalizer, a paused object would go at once.
	if r.Find(v1alpha1.BeforeDelete) == nil {
		removeFinalizers(object, func(name string) bool { return name == Key })
	} else if object.GetDeletionTimestamp() == nil {
		controllerutil.AddFinalizer(object, Key)
	}
	if _, own := parse(object); own || len(r.Events) > 0 {
		r.write(object)
	}
	return err
}

func (r Record) write(object *unstructured.Unstructured) {
	if len(r.Events) == 0 {
		kube.Annotate(object, Key, "")
		return
	}
	r.Version, r.Object = formatVersion, kube.IDOf(object)
	content, _ := json.Marshal(r) // it came from JSON
	kube.Annotate(object, Key, string(content))
	if e := r.Find(v1alpha1.BeforeUpdate); e != nil && e.Revert != nil && (len(e.Revert) > maxRevert || apivalidation.ValidateAnnotationsSize(object.GetAnnotations()) != nil) {
		e.Revert = nil
		r.write(object)
	}
}

func (r Record) eventsOf(hook string) string {
	var events []string
	for _, e := range r.Events {
		if slices.Contains(e.Hooks, hook) {
			events = append(events, string(e.Event))
		}
	}
	return strings.Join(events, ", ")
}
