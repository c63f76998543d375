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

// Override is someone else's change to a claimed switch.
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
	return fmt.Sprintf("%s was set to %s by %s", o.Setting, text.Clip(formatValue(o.Value), 100), by)
}

// Override returns someone else's change to the switch since we last wrote, or nil.
func (s *ClaimedSwitch) Override(object *unstructured.Unstructured) *Override {
	left := s.Value
	if s.WasOn() {
		left = s.Before
	}
	now, owners := s.Read(object.Object), managers(object, s.Path)
	// Turning it off and on again leaves our value, but makes it theirs.
	takenOver := !s.WasOn() && !s.Unowned && ownsRecord(object) && len(owners) > 0 && !slices.Contains(owners, FieldManager)
	if reflect.DeepEqual(now, left) && !takenOver {
		return nil
	}
	return &Override{s.Setting, now, owners}
}

// ownsRecord reports whether our field manager owns the annotation. After a restore from a backup it does not, and
// managedFields then do not show who changed a switch.
func ownsRecord(object *unstructured.Unstructured) bool {
	return slices.Contains(managers(object, recordPath), FieldManager)
}

// readForWrite reads the record, and sets Unowned after a restore. Our write will own the record again, and the
// restored switches would then seem to have been taken over.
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
	i := slices.IndexFunc(record.Switches, func(s ClaimedSwitch) bool { return slices.Equal(s.Path, setting.Path) })
	if i < 0 {
		if len(record.Switches) == maxSwitches {
			return nil, fmt.Errorf("%d of its switches are held, which is the limit; resume some", maxSwitches)
		}
		i, record.Switches = len(record.Switches), append(record.Switches, ClaimedSwitch{Setting: setting})
	} else if sw := &record.Switches[i]; !sw.Accepts(setting.Value) {
		return nil, fmt.Errorf("%s holds %s at %s, so it cannot be set to %s; resume that first", sw.Claims[0].Holder, sw.Setting, formatValue(sw.Value), formatValue(setting.Value))
	} else {
		override = sw.Override(object)
	}
	sw := &record.Switches[i]
	if len(sw.Claims) == 0 || override != nil || !setting.On(object.Object) {
		sw.Setting = setting // the record's own value may be forged
		if err := sw.turnOn(object); err != nil {
			return nil, err
		}
	}
	claim.Reason = text.Clip(claim.Reason, MaxReason)
	if j := slices.IndexFunc(sw.Claims, claim.Same); j >= 0 {
		old := sw.Claims[j]
		claim.Since, claim.User, claim.Reason = old.Since, old.User, cmp.Or(claim.Reason, old.Reason)
		sw.Claims[j] = claim
	} else if len(sw.Claims) < maxClaims {
		sw.Claims = append(sw.Claims, claim)
	} else {
		return nil, fmt.Errorf("it has %d holds, which is the limit; resume some", maxClaims)
	}
	return override, record.write(object)
}

// turnOn saves the switch's present value. One that is on already is left as it is.
func (s *ClaimedSwitch) turnOn(object *unstructured.Unstructured) error {
	if !fits(s.Setting, s.Read(object.Object)) {
		return fmt.Errorf("%s has a map or a list, so it is no switch; correct the Profile", s.Setting)
	}
	s.Before, s.Unowned, s.Appliers = s.Read(object.Object), false, append([]string{}, s.appliers(object)...)
	s.MadeParents = max(s.MadeParents, missingParents(object, s.Path))
	if s.WasOn() {
		return nil
	}
	return set(object, s.Path, s.Value)
}

// Released is what became of one switch when claims left it.
type Released struct {
	Setting profile.Setting
	// Remaining are the claims that keep it on.
	Remaining []Claim
	// Override is someone else's change, which was left in place.
	Override *Override
	// WasOn is set if it stays on, as it was before the first claim.
	WasOn bool
	// Refused is set if the switch was not put back, since no Profile has it. It then stays claimed by Remaining.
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
		text.Clip(text.Line(e.Setting.String()), 100), text.Clip(formatValue(e.Before), 100), e.Claim.ResumeCommand(), Label, Annotation)
}

// Release removes the claims that match. A switch with none left is put back, unless someone else has changed it.
// It returns nothing if no claim matched.
//
// A field that is not among switches is never written. It stays on, under a claim that `interlock resume` can release,
// so that the value to put back is not lost and a Pause or a Hook can still end.
func Release(object *unstructured.Unstructured, switches Switches, match func(Claim) bool) ([]Released, error) {
	record, err := readForWrite(object)
	if err != nil {
		return nil, err
	}
	var all []Released
	for i := range record.Switches {
		sw := &record.Switches[i]
		first := slices.IndexFunc(sw.Claims, match)
		if first < 0 {
			continue
		}
		leaving := sw.Claims[first]
		sw.Claims = slices.DeleteFunc(sw.Claims, match)
		released := Released{Setting: sw.Setting, Remaining: sw.Claims, Override: cmp.Or(sw.Override(object), sw.appliedOn(object)), WasOn: sw.WasOn()}
		switch {
		case len(sw.Claims) > 0 || released.Override != nil || released.WasOn:
		case !switches.permit(sw, leaving):
			sw.Claims = []Claim{handOver(leaving, record.Object)}
			released.Remaining, released.Refused = sw.Claims, &UnknownSwitchError{sw.Setting, sw.Before, sw.Claims[0]}
		default:
			err = errors.Join(err, sw.restore(object))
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
	enforced := func(s ClaimedSwitch) bool {
		return slices.ContainsFunc(s.Claims, func(c Claim) bool { return c.Enforced && switches.permit(&s, c) })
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
		sw := &record.Switches[i]
		if enforced(*sw) && !reflect.DeepEqual(sw.Read(next.Object), sw.Read(stored.Object)) {
			if err := sw.turnOn(next); err != nil {
				return false, err
			}
			sw.Unowned = true // the API server has given the field to the writer
		}
	}
	err = record.write(next)
	return !reflect.DeepEqual(asked, next), err
}
