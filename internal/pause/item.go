// Package pause pauses an object and its descendants, each through its own controller's switch, and resumes them.
package pause

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// State is what became of one object.
type State string

// The outcomes of pausing.
const (
	// Confirmed means that the switch is on, and the controller has acknowledged it.
	Confirmed State = "Confirmed"
	// Set means that the switch is on.
	Set State = "Set"
	// Unsupported means that the object has no switch that we know or may use.
	Unsupported State = "Unsupported"
	Failed      State = "Failed"
	// Gone means that it was deleted meanwhile.
	Gone State = "Gone"
)

// The outcomes of resuming, besides Failed and Gone.
const (
	Resumed State = "Resumed"
	// StillPaused means that others have a claim on it, or that it was paused before us.
	StillPaused State = "StillPaused"
	// Overridden means that someone else had changed the switch, and their value stays.
	Overridden State = "Overridden"
)

// Item is the outcome for one object under one root.
type Item struct {
	// Object is as last seen.
	Object *unstructured.Unstructured
	Root   kube.ID
	Depth  int
	// Children are set when pausing, where the tree is known.
	Children []*Item

	State State
	// Switch is nil if it is Unsupported, and when resuming.
	Switch  *profile.Switch
	Message string
	// Override is someone else's change to the switch that this found.
	Override *claim.Override
	// ResumeWarning is set if putting the switch back is not enough for its controller. Message has it too.
	ResumeWarning string
	// Err is the cause of Failed.
	Err error

	// wasPaused is set if the switch was on before any claim, and byOwner if it is left to the owner's controller.
	wasPaused, byOwner bool
}

// Paused reports whether the object's switch is on.
func (i *Item) Paused() bool { return i.State == Confirmed || i.State == Set }

// UnknownSwitch reports whether a release failed because no Profile has the switch. No retry can cure that.
func (i *Item) UnknownSwitch() bool {
	_, unknown := errors.AsType[*claim.UnknownSwitchError](i.Err)
	return unknown
}

// Orphans reports whether deleting the object now would leave behind what it manages.
func (i *Item) Orphans() bool { return i.Paused() && i.Switch.OnDelete == v1alpha1.OnDeleteOrphans }

// BlocksChanges reports whether this pause is why a change to the object would not take effect.
func (i *Item) BlocksChanges() bool {
	return i.Paused() && !i.wasPaused && slices.Contains(i.Switch.Freezes, v1alpha1.ChangeUpdate)
}

// Awaited reports whether an acknowledgement may still come.
func (i *Item) Awaited() bool { return i.State == Set && i.Switch.Acknowledges() }

func (i *Item) fail(err error) {
	if errors.Is(err, kube.ErrGone) {
		i.State, i.Message = Gone, "was deleted meanwhile"
	} else {
		i.State, i.Message, i.Err = Failed, err.Error(), fmt.Errorf("%s: %w", kube.IDOf(i.Object), err)
	}
}

// Client takes and releases claims on pause switches, with the Profiles that say where those are.
type Client struct {
	Writer   claim.Writer
	Profiles *profile.Set
	Objects  *kube.Client
	// StopWorkloads uses an object's stop switch where it has one. That takes the place of its pause switch,
	// since a paused controller would stop nothing.
	StopWorkloads bool
}

// SwitchFinder checks records against the Profiles, and against the cluster's if those do not have the switch.
func (s Client) SwitchFinder() claim.SwitchFinder {
	return claim.SwitchFinder{Kinds: s.Objects, Profiles: s.Profiles, Cluster: s.Writer.Live}
}

// Take takes c on item's object, and fills in the outcome.
func (s Client) Take(ctx context.Context, item *Item, c claim.Claim) {
	c.Root, c.Depth = item.Root, item.Depth
	err := s.choose(ctx, item)
	if err == nil && item.Switch != nil {
		item.byOwner, err = leftToOwner(ctx, item, c)
	}
	if err != nil {
		item.fail(err)
	}
	if err != nil || item.Switch == nil {
		return
	}
	if item.byOwner {
		if item.Switch.On(item.Object.Object) {
			item.observe(ctx, item.Object)
		} else {
			item.State, item.Message, item.Switch = Unsupported, "is left to its owner's controller, which has not paused it", nil
		}
		return
	}
	stored, override, err := s.take(ctx, item, c)
	if err != nil {
		item.fail(err)
		return
	}
	item.Override = override
	item.observe(ctx, stored)
}

// leftToOwner reports whether claim must not be taken. If both we and the owner's controller save the switch's value,
// whoever comes second saves "on", and may put that back for good. A claim that stands already is kept.
func leftToOwner(ctx context.Context, item *Item, c claim.Claim) (bool, error) {
	if item.Depth == 0 || HasClaim(item.Object, c.Same) {
		return false, nil
	}
	return item.Switch.SetByOwner(ctx, item.Object)
}

// HasClaim reports whether object has a claim that matches. A damaged record has none.
func HasClaim(object *unstructured.Unstructured, match func(claim.Claim) bool) bool {
	record, _ := claim.Read(object)
	for range record.Claims(match) {
		return true
	}
	return false
}

// choose sets item.Switch, or makes the item Unsupported.
func (s Client) choose(ctx context.Context, item *Item) error {
	stop, err := s.Profiles.StopSwitch(ctx, s.Objects, item.Object)
	if s.StopWorkloads && (stop != nil || err != nil) {
		item.Switch = stop
		return err
	}
	item.Switch, err = s.Profiles.PauseSwitch(ctx, s.Objects, item.Object)
	if item.Switch == nil {
		item.State, item.Message = Unsupported, "has no known switch"
		if stop != nil {
			item.Message = "has only a switch that stops its workloads"
		}
	}
	return err
}

// take stores the claim. To stop workloads, it moves the claim off the pause switch: a paused controller would stop nothing.
func (s Client) take(ctx context.Context, item *Item, c claim.Claim) (*unstructured.Unstructured, *claim.Override, error) {
	record, _ := claim.Read(item.Object) // Take reports its error
	for claimed := range record.Claims(c.Same) {
		if s.StopWorkloads && (claimed.String() != item.Switch.String() || !claimed.Accepts(item.Switch.Value)) {
			return s.Writer.Retake(ctx, item.Object, s.SwitchFinder(), item.Switch.Setting, c)
		}
	}
	return s.Writer.Take(ctx, item.Object, item.Switch.Setting, c)
}

// observe sets the state of a claimed item from its object. It never reports a pause that is not in force.
func (i *Item) observe(ctx context.Context, object *unstructured.Unstructured) {
	i.Object = object
	notes := []string{i.Switch.Effect}
	record, _ := claim.Read(object)
	var override *claim.Override
	for _, claimed := range record.Switches {
		if claimed.String() != i.Switch.String() {
			continue
		}
		override, i.wasPaused = claimed.Override(object), claimed.WasOn()
		if i.wasPaused {
			notes = append(notes, "was paused before")
		} else if i.Switch.OnResume != "" {
			i.ResumeWarning = i.Switch.ResumeWarning(ctx, claimed.PutBack(object))
			notes = append(notes, i.ResumeWarning)
		}
	}
	if i.byOwner {
		notes = append(notes, "was paused by its owner's controller, which also resumes it")
	}
	if !i.Switch.On(object.Object) {
		i.fail(fmt.Errorf("the pause was undone: %s", cmp.Or(override, &claim.Override{Setting: i.Switch.Setting})))
		return
	}
	confirmed, err := i.Switch.Confirmed(ctx, object)
	i.State = Set
	switch {
	case err != nil:
		notes = append(notes, err.Error())
	case confirmed:
		i.State = Confirmed
	case i.Switch.Acknowledges():
		notes = append(notes, "not acknowledged yet")
	}
	if object.GetDeletionTimestamp() != nil {
		notes = append(notes, "is being deleted, which may now wait")
	}
	i.Message = strings.Join(slices.DeleteFunc(notes, func(note string) bool { return note == "" }), "; ")
}

// Release removes the claims that match from item's object, and fills in the outcome.
func (s Client) Release(ctx context.Context, item *Item, match func(claim.Claim) bool) {
	stored, released, err := s.Writer.Release(ctx, item.Object, s.SwitchFinder(), match)
	if err != nil {
		item.fail(err)
		return
	}
	item.Object, item.State = stored, Resumed
	for _, r := range released {
		switch {
		case r.Refused != nil:
			item.fail(r.Refused)
			return
		case r.Override != nil:
			item.State, item.Override, item.Message = Overridden, r.Override, r.Override.String()+", and is left so"
		case len(r.Remaining) > 0:
			item.State, item.Message = StillPaused, "is also held by "+Holders(r.Remaining)
		case r.WasOn:
			item.State, item.Message = StillPaused, "was paused before"
		default:
			item.ResumeWarning = cmp.Or(s.resumeWarning(ctx, stored, r.Setting), item.ResumeWarning)
			item.Message = cmp.Or(item.Message, item.ResumeWarning)
		}
	}
}

// resumeWarning is that of the switch which was put back at setting.
func (s Client) resumeWarning(ctx context.Context, resumed *unstructured.Unstructured, setting profile.Setting) string {
	profiles := s.Profiles
	if profiles == nil {
		profiles = profile.NewSet(nil, nil)
	}
	// A broken switch is reported on its Profile.
	pause, _ := profiles.PauseSwitch(ctx, s.Objects, resumed)
	stop, _ := profiles.StopSwitch(ctx, s.Objects, resumed)
	for _, sw := range []*profile.Switch{pause, stop} {
		if sw != nil && slices.Equal(sw.Path, setting.Path) && sw.Accepts(setting.Value) {
			return sw.ResumeWarning(ctx, resumed)
		}
	}
	return ""
}

// Holders names claims for a message.
func Holders(claims []claim.Claim) string {
	names := make([]string, len(claims))
	for i, c := range claims {
		names[i] = c.Holder
		if c.Depth > 0 {
			names[i] += " (through " + c.Root.String() + ")"
		}
	}
	slices.Sort(names)
	return strings.Join(names, ", ")
}

// StoppedInVain reports whether item has its stop switch on while someone else keeps its controller paused.
func (s Client) StoppedInVain(ctx context.Context, item *Item) bool {
	if !s.StopWorkloads || item.State != Set {
		return false
	}
	sw, _ := s.Profiles.PauseSwitch(ctx, s.Objects, item.Object) // a broken one is reported where it is used
	return sw != nil && sw.String() != item.Switch.String() && sw.On(item.Object.Object)
}

// Active reports whether a controller probably acts on item's object, since its kind has a status.
func (s Client) Active(ctx context.Context, item *Item) bool {
	statusless, _ := s.Objects.Statusless(ctx, item.Object.GroupVersionKind()) // in doubt, it does
	return !statusless
}
