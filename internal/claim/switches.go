package claim

import (
	"context"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/profile"
)

// Switches are those that Profiles give to an object's kind. Whoever may edit an object can write its record, and we
// often have more rights than they do. So a record makes us write one of these, and no other field.
type Switches struct{ Pause, Stop []profile.Setting }

// PauseOnly returns the Switches of a kind whose pause switch is sw, which may be nil.
func PauseOnly(sw *profile.Switch) Switches {
	if sw == nil {
		return Switches{}
	}
	return Switches{Pause: []profile.Setting{sw.Setting}}
}

// permit reports whether sw may be written for claim. Only `interlock pause` turns a stop switch on.
func (s Switches) permit(sw *ClaimedSwitch, claim Claim) bool {
	return slices.ContainsFunc(s.Pause, sw.is) || claim.ByCommand() && !claim.Enforced && slices.ContainsFunc(s.Stop, sw.is)
}

// is reports whether s is the switch setting, and has a value to put back that such a switch can have.
func (s *ClaimedSwitch) is(setting profile.Setting) bool {
	return slices.Equal(s.Path, setting.Path) && setting.Accepts(s.Value) && fits(setting, s.Before)
}

// fits reports whether value may be written to the switch. A map may not, since it would set fields below the switch.
func fits(setting profile.Setting, value any) bool {
	switch value.(type) {
	case map[string]any:
		return false
	case []any:
		_, isList := setting.Value.([]any)
		return isList
	}
	return true
}

// SwitchFinder checks records against Profiles.
type SwitchFinder struct {
	Kinds profile.Kinds
	// Profiles, if set, are asked first, which saves reading the cluster's.
	Profiles *profile.Set
	// Cluster reads the cluster's Profiles, and the switches that they used to have.
	Cluster client.Reader
}

// Find returns the switches in object's record that a Profile gives, or used to give, to its kind. It ignores the order
// of Profiles and a switch's `when`, since either may have changed after the claim was taken.
func (f SwitchFinder) Find(ctx context.Context, object *unstructured.Unstructured) (Switches, error) {
	record, _ := Read(object) // a damaged one has no switches
	if len(record.Switches) == 0 {
		return Switches{}, nil
	}
	var found Switches
	if f.Profiles != nil {
		if all, err := found.add(ctx, f.Profiles, f.Kinds, object, record); all || err != nil {
			return found, err
		}
	}
	profiles, err := clusterProfiles(ctx, f.Cluster)
	if err != nil {
		return Switches{}, fmt.Errorf("checking its record against the Profiles: %w", err)
	}
	_, err = found.add(ctx, profile.NewSet(nil, profiles), f.Kinds, object, record)
	return found, err
}

// add adds the switches of record that profiles give to object's kind, and reports whether those are all.
func (s *Switches) add(ctx context.Context, profiles *profile.Set, kinds profile.Kinds, object *unstructured.Unstructured, record Record) (all bool, _ error) {
	find := func(sw ClaimedSwitch, section func(*profile.Profile) (*profile.Switch, error), into *[]profile.Setting) (bool, error) {
		p, err := profiles.Lookup(ctx, kinds, func(p *profile.Profile) bool {
			given, _ := section(p) // a broken one is reported on its Profile
			return given != nil && sw.is(given.Setting)
		}, object)
		if p == nil || err != nil {
			return false, err
		}
		given, _ := section(p)
		*into = append(*into, given.Setting)
		return true, nil
	}
	all = true
	for _, sw := range record.Switches {
		found, err := find(sw, (*profile.Profile).PauseSwitch, &s.Pause)
		if !found && err == nil {
			found, err = find(sw, (*profile.Profile).StopSwitch, &s.Stop)
		}
		if err != nil {
			return false, err
		}
		all = all && found
	}
	return all, nil
}

// clusterProfiles returns the cluster's Profiles, and one for each entry of the switch history.
func clusterProfiles(ctx context.Context, reader client.Reader) (profiles []*profile.Profile, _ error) {
	var list v1alpha1.ProfileList
	if err := reader.List(ctx, &list); err != nil && !unavailable(err) {
		return nil, err
	}
	for i := range list.Items {
		profiles = append(profiles, profile.FromCluster(&list.Items[i]))
	}
	_, history, err := readHistory(ctx, reader)
	if err != nil && !unavailable(err) {
		return nil, err
	}
	for _, spec := range history {
		profiles = append(profiles, profile.FromCluster(&v1alpha1.Profile{Spec: spec}))
	}
	return profiles, nil
}

// unavailable is true if the operator is not installed, or if this user or program cannot read its kinds.
func unavailable(err error) bool {
	return apierrors.IsNotFound(err) || apierrors.IsForbidden(err) || meta.IsNoMatchError(err) || runtime.IsNotRegisteredError(err)
}
