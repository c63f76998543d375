// Package claim keeps named claims on an object's pause switch. The first claim saves what the switch was and turns it on;
// the last to leave puts it back. All of it is in the object, and changes in one write.
package claim

import (
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kjson "sigs.k8s.io/json"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

const (
	// Annotation has the record.
	Annotation = "interlock.dev/holds"
	// Label, with the value "true", is for listing claimed objects.
	Label = "interlock.dev/held"
	// FieldManager makes every write. It must not begin with "kubectl", whose fields Flux removes.
	FieldManager = "interlock-hold"
	// DefaultHolder is that of `interlock pause`. It is not the user's name, so that a colleague can resume.
	DefaultHolder = "cli"

	// formatVersion rises with any change that an older release would misread, or lose by writing the record again.
	formatVersion = 1
)

var recordPath = []string{"metadata", "annotations", Annotation}

// Claim is one holder's wish that a switch be on, made on behalf of one root. An object under two roots has a claim for each.
type Claim struct {
	Holder string `json:"holder"`
	// Root is the object that was asked for. The claimed object is Root, or a descendant.
	Root kube.ID `json:"root"`
	// Depth is how far below Root the object was. Claims are released deepest first, whatever has become of the tree.
	Depth  int         `json:"depth,omitempty"`
	User   string      `json:"user,omitempty"`
	Reason string      `json:"reason,omitempty"`
	Since  metav1.Time `json:"since"`
	// Enforced has the operator turn the switch back on when someone else turns it off.
	Enforced bool `json:"enforced,omitempty"`
}

// Same reports whether c and other are the same holder's claim for the same root.
func (c Claim) Same(other Claim) bool { return c.Holder == other.Holder && c.Root == other.Root }

// ByCommand reports whether c is a claim of `interlock pause`. The holders of controllers and moves have a slash.
func (c Claim) ByCommand() bool { return !strings.Contains(c.Holder, "/") }

// ResumeCommand releases c. Its words are quoted, since whoever may edit an object can write its record, and someone else will paste them.
func (c Claim) ResumeCommand() string {
	word := func(s string) string { return text.ShellWord(strings.TrimLeft(s, "-")) } // no name begins as a flag does
	command := "interlock resume " + word(c.Root.Ref())
	if c.Root.Namespace != "" {
		command += " -n " + word(c.Root.Namespace)
	}
	return command + " --holder " + text.ShellWord(c.Holder)
}

// Record is the content of the annotation.
type Record struct {
	Version int `json:"version"`
	// Object tells the record from the copies that controllers put on children.
	Object   kube.ID         `json:"object"`
	Switches []ClaimedSwitch `json:"switches"`
}

// ClaimedSwitch is one switch with its claims. It has the value to put back, and [Switches] say whether that may be written.
type ClaimedSwitch struct {
	profile.Setting
	// Before is the value to put back. It is nil if there was none.
	Before any `json:"before,omitempty"`
	// MadeParents counts the maps above the switch that did not exist either.
	MadeParents int `json:"madeParents,omitempty"`
	// Unowned is set once another field manager owns the switch for a reason other than wanting it on.
	Unowned bool `json:"unowned,omitempty"`
	// Appliers are the field managers whose applied configuration had the switch when it was turned on, so that a later
	// one can be told from them. It is nil if an earlier release turned it on.
	Appliers []string `json:"appliers,omitzero"`
	Claims   []Claim  `json:"holders"`
}

// WasOn reports whether the switch is to stay on when the last claim has gone.
func (s *ClaimedSwitch) WasOn() bool { return s.Accepts(s.Before) }

// PutBack returns a copy of object as it will be when the last claim has gone.
func (s *ClaimedSwitch) PutBack(object *unstructured.Unstructured) *unstructured.Unstructured {
	object = object.DeepCopy()
	_ = s.restore(object) // a release reports the error
	return object
}

func (s *ClaimedSwitch) restore(object *unstructured.Unstructured) error {
	if s.Before == nil {
		unset(object, s.Path, s.MadeParents)
		return nil
	}
	return set(object, s.Path, s.Before)
}

// Read returns object's record, which has no switches if it has no claim.
func Read(object *unstructured.Unstructured) (Record, error) {
	none := Record{Version: formatVersion, Object: kube.IDOf(object)}
	// `kubectl rollout undo` brings an old record back from a ReplicaSet, but never the label.
	content, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", Annotation)
	if content == "" || !Labelled(object) {
		return none, nil
	}
	record, err := parse(content)
	if record.Object != none.Object && record.Object != (kube.ID{}) {
		return none, nil
	}
	if err != nil {
		return none, err
	}
	return record, nil
}

// Labelled reports whether object has the label of a claimed object.
func Labelled(object *unstructured.Unstructured) bool {
	_, labelled, _ := unstructured.NestedString(object.Object, "metadata", "labels", Label)
	return labelled
}

// CopyOf returns the object whose record object carries a copy of, if it does.
func CopyOf(object *unstructured.Unstructured) (kube.ID, bool) {
	content, _, _ := unstructured.NestedString(object.Object, "metadata", "annotations", Annotation)
	record, err := parse(content)
	return record.Object, err == nil && record.Object != kube.IDOf(object)
}

// RecordError says why a record cannot be read, and what to do about it.
type RecordError struct{ why, Cure string }

func (e RecordError) Cause() string { return "annotation " + Annotation + ": " + e.why }
func (e RecordError) Error() string { return e.Cause() + "; " + e.Cure }

func parse(content string) (record Record, err error) {
	err = kjson.UnmarshalCaseSensitivePreserveInts([]byte(content), &record)
	if record.Version > formatVersion {
		return record, RecordError{fmt.Sprintf("it has format version %d, and this release reads up to %d", record.Version, formatVersion), "use a newer release"}
	}
	if err == nil && (record.Version < 1 || record.Object == kube.ID{}) {
		err = errors.New("it has no version or object")
	}
	if err == nil {
		err = record.validate()
	}
	if err != nil {
		return record, RecordError{fmt.Sprintf("it is damaged (%v)", err), "set the object's switch by hand, and remove the annotation and the label " + Label}
	}
	return record, nil
}

// validate refuses what Take could not have written, since whoever may edit an object can write its record.
func (r Record) validate() error {
	if len(r.Switches) > maxSwitches {
		return fmt.Errorf("it has more than %d switches", maxSwitches)
	}
	for _, sw := range r.Switches {
		switch err := sw.Validate(); {
		case err != nil:
			return err
		case len(sw.Claims) == 0 || len(sw.Claims) > maxClaims:
			return fmt.Errorf("a switch needs 1 to %d holders", maxClaims)
		case slices.ContainsFunc(sw.Claims, func(c Claim) bool { return c.Depth < 0 }):
			return errors.New("a depth is negative")
		}
	}
	return nil
}

// write stores r in object, or removes all trace of it if no claim is left.
func (r Record) write(object *unstructured.Unstructured) error {
	annotation, label := recordPath, []string{"metadata", "labels", Label}
	r.Switches = slices.DeleteFunc(r.Switches, func(s ClaimedSwitch) bool { return len(s.Claims) == 0 })
	if len(r.Switches) == 0 {
		unset(object, annotation, 1)
		unset(object, label, 1)
		return nil
	}
	r.Version = formatVersion
	content, err := json.Marshal(r)
	if err != nil {
		return err
	}
	return errors.Join(set(object, annotation, string(content)), set(object, label, "true"))
}

// Claims returns the claims that match, with the switch that each is on.
func (r Record) Claims(match func(Claim) bool) iter.Seq2[*ClaimedSwitch, Claim] {
	return func(yield func(*ClaimedSwitch, Claim) bool) {
		for i := range r.Switches {
			for _, claim := range r.Switches[i].Claims {
				if match(claim) && !yield(&r.Switches[i], claim) {
					return
				}
			}
		}
	}
}

// Any matches every claim.
func Any(Claim) bool { return true }
