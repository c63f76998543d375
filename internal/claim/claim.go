package claim

import (
	"cmp"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

// The limits keep a record far below the 256 KiB that all of an object's annotations may have.
const (
	maxClaims   = 64
	maxSwitches = 8
	// MaxReason is in bytes.
	MaxReason = 1024
)

// The functions of this file change an object in memory. A Writer stores the change.

// Override is someone else's change to a held switch.
type Override struct {
	Setting profile.Setting
	// Value is what they left, or nil if they removed it.
	Value any
	// Managers are the field managers that own it now, if that is known.
	Managers []string
}

func (o Override) String() string {
	by := "someone else"
	if len(o.Managers) > 0 {
		by = "field manager " + strings.Join(o.Managers, " and ")
	}
	if o.Value == nil {
		return fmt.Sprintf("%s was removed by %s", o.Setting, by)
	}
	return fmt.Sprintf("%s was set to %s by %s", o.Setting, text.Clip(spell(o.Value), 100), by)
}

// Override returns someone else's change to the switch since we last wrote, or nil.
func (h *ClaimedSwitch) Override(object *unstructured.Unstructured) *Override {
	left := h.Value
	if h.WasOn() {
		left = h.Before
	}
	now, owners := h.Read(object.Object), managers(object, h.Path)
	// Turning it off and on again leaves our value, but makes it theirs.
	takenOver := !h.WasOn() && !h.Unowned && ownsRecord(object) && len(owners) > 0 && !slices.Contains(owners, FieldManager)
	if reflect.DeepEqual(now, left) && !takenOver {
		return nil
	}
	return &Override{h.Setting, now, owners}
}

// ownsRecord is false after a restore from a backup, when ownership says nothing of who wants what.
func ownsRecord(object *unstructured.Unstructured) bool {
	return slices.Contains(managers(object, recordPath), FieldManager)
}

// readForWrite reads the record, and keeps what a write of ours would hide: that we do not own the switches.
func readForWrite(object *unstructured.Unstructured) (Record, error) {
	record, err := Read(object)
	if len(record.Switches) > 0 && !ownsRecord(object) {
		for i := range record.Switches {
			owners := managers(object, record.Switches[i].Path)
			record.Switches[i].Unowned = record.Switches[i].Unowned || len(owners) > 0 && !slices.Contains(owners, FieldManager)
		}
	}
	return record, err
}

// Take adds claim, or renews it, and turns the switch on. If someone had changed the switch under earlier claims,
// it says so, and their value becomes the one to put back.
func Take(object *unstructured.Unstructured, setting profile.Setting, claim Claim) (*Override, error) {
	record, err := readForWrite(object)
	if err != nil {
		return nil, err
	}
	var override *Override
	i := slices.IndexFunc(record.Switches, func(h ClaimedSwitch) bool { return slices.Equal(h.Path, setting.Path) })
	if i < 0 {
		if len(record.Switches) == maxSwitches {
			return nil, fmt.Errorf("%d of its switches are held, which is the limit; resume some", maxSwitches)
		}
		i, record.Switches = len(record.Switches), append(record.Switches, ClaimedSwitch{Setting: setting})
	} else if held := &record.Switches[i]; !held.Accepts(setting.Value) {
		return nil, fmt.Errorf("%s holds %s at %s, so it cannot be set to %s; resume that first", held.Claims[0].Holder, held.Setting, spell(held.Value), spell(setting.Value))
	} else {
		override = held.Override(object)
	}
	held := &record.Switches[i]
	if len(held.Claims) == 0 || override != nil || !setting.On(object.Object) {
		held.Setting = setting // the record's own value may be forged
		if err := held.turnOn(object); err != nil {
			return nil, err
		}
	}
	claim.Reason = text.Clip(claim.Reason, MaxReason)
	if j := slices.IndexFunc(held.Claims, claim.Same); j >= 0 {
		old := held.Claims[j]
		if claim.Since, claim.User = old.Since, old.User; claim.Reason == "" {
			claim.Reason = old.Reason
		}
		held.Claims[j] = claim
	} else if held.Claims = append(held.Claims, claim); len(held.Claims) > maxClaims {
		return nil, fmt.Errorf("it has %d holds, which is the limit; resume some", maxClaims)
	}
	return override, record.write(object)
}

// turnOn saves the switch's present value. One that is on already is left as it is.
func (h *ClaimedSwitch) turnOn(object *unstructured.Unstructured) error {
	if !fits(h.Setting, h.Read(object.Object)) {
		return fmt.Errorf("%s has a map or a list, so it is no switch; correct the Profile", h.Setting)
	}
	h.Before, h.Unowned, h.Appliers = h.Read(object.Object), false, append([]string{}, h.appliers(object)...)
	h.MadeParents = max(h.MadeParents, missingParents(object, h.Path))
	if h.WasOn() {
		return nil
	}
	return set(object, h.Path, h.Value)
}

// Released is what became of one switch when claims left it.
type Released struct {
	Setting profile.Setting
	// Remaining are the claims that keep it held.
	Remaining []Claim
	// Override is someone else's change, which was left in place.
	Override *Override
	// WasOn is set if it stays on, as it was before the first claim.
	WasOn bool
	// Refused is set if the switch was not put back, since no Profile has it. It is then held by Remaining.
	Refused *UnknownSwitchError
}

// UnknownSwitchError says that a record would have us write a field that no Profile names.
type UnknownSwitchError struct {
	Setting profile.Setting
	Before  any
	// Claim stays on the object.
	Claim Claim
}

func (e *UnknownSwitchError) Error() string {
	return fmt.Sprintf("its record says to put %s back to %s, but no Profile allows that, so it is left as it is; if the record is right, run `%s --rules FILE` "+
		"with the Profile that has this switch, and otherwise remove the label %s and the annotation %s",
		text.Clip(text.Line(e.Setting.String()), 100), text.Clip(spell(e.Before), 100), e.Claim.ResumeCommand(), Label, Annotation)
}

// Release removes the claims that match. A switch with none left is put back, unless someone else has changed it.
// It returns nothing if no claim matched.
//
// A field that is not among switches is never written. It stays held, by a claim that `interlock resume` can release,
// so that the value to put back is not lost and a Pause or a Hook can still end.
func Release(object *unstructured.Unstructured, switches Switches, match func(Claim) bool) ([]Released, error) {
	record, err := readForWrite(object)
	if err != nil {
		return nil, err
	}
	var all []Released
	for i := range record.Switches {
		held := &record.Switches[i]
		first := slices.IndexFunc(held.Claims, match)
		if first < 0 {
			continue
		}
		leaving := held.Claims[first]
		held.Claims = slices.DeleteFunc(held.Claims, match)
		released := Released{Setting: held.Setting, Remaining: held.Claims, Override: cmp.Or(held.Override(object), held.appliedOn(object)), WasOn: held.WasOn()}
		switch {
		case len(held.Claims) > 0 || released.Override != nil || released.WasOn:
		case !switches.permit(held, leaving):
			held.Claims = []Claim{handOver(leaving, record.Object)}
			released.Remaining, released.Refused = held.Claims, &UnknownSwitchError{held.Setting, held.Before, held.Claims[0]}
		default:
			err = errors.Join(err, held.restore(object))
		}
		all = append(all, released)
	}
	if len(all) == 0 || err != nil {
		return nil, err
	}
	return all, record.write(object)
}

// handOver turns claim, which is on object, into one of `interlock pause`.
func handOver(claim Claim, object kube.ID) Claim {
	if claim.ByCommand() && !claim.Enforced {
		return claim
	}
	reason := text.Clip("left by "+claim.Holder+", since no Profile has this switch", MaxReason)
	return Claim{Holder: DefaultHolder, Root: object, User: claim.User, Reason: reason, Since: claim.Since}
}

// Enforce amends next, which is someone else's update of stored, so that stored's enforced claims on switches stand.
// The value that they wanted becomes the one to put back. It reports whether it changed next.
func Enforce(stored, next *unstructured.Unstructured, switches Switches) (bool, error) {
	record, err := Read(stored)
	enforced := func(h ClaimedSwitch) bool {
		return slices.ContainsFunc(h.Claims, func(c Claim) bool { return c.Enforced && switches.permit(&h, c) })
	}
	if err != nil || !slices.ContainsFunc(record.Switches, enforced) {
		return false, err
	}
	// Webhooks run in no set order, and this one must not undo that of Hooks.
	if amended, err := Read(next); err == nil && amended.amendedForHooks(record) {
		record = amended
	}
	asked := next.DeepCopy()
	for i := range record.Switches {
		held := &record.Switches[i]
		if enforced(*held) && !reflect.DeepEqual(held.Read(next.Object), held.Read(stored.Object)) {
			if err := held.turnOn(next); err != nil {
				return false, err
			}
			held.Unowned = true // the API server has given the field to the writer
		}
	}
	err = record.write(next)
	return !reflect.DeepEqual(asked, next), err
}
