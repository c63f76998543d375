package profile

import (
	"errors"
	"fmt"
	"regexp"

	"interlock.dev/interlock/api/v1alpha1"
)

// maxItems bounds each list of a Profile.
const maxItems = 64

var (
	groupPattern = regexp.MustCompile(`^(\*|(\*\.)?[a-z0-9]([-.a-z0-9]*[a-z0-9])?)?$`)
	kindPattern  = regexp.MustCompile(`^(\*|[A-Za-z][-A-Za-z0-9]*)$`)
)

// Validate checks a Profile that no API server has, by the rules of the CRD.
func Validate(spec *v1alpha1.ProfileSpec) error {
	if len(spec.Kinds) == 0 || len(spec.Kinds) > maxItems {
		return fmt.Errorf("spec.kinds needs from 1 to %d entries", maxItems)
	}
	for i, k := range spec.Kinds {
		switch {
		case (k.Kind == "") == (k.Category == ""):
			return fmt.Errorf("spec.kinds[%d] needs exactly one of kind and category", i)
		case k.Group == "v1" || !groupPattern.MatchString(k.Group):
			return fmt.Errorf(`spec.kinds[%d].group is %q, but must be a group without a version, "*" or "*.DOMAIN"; omit it for the core group`, i, k.Group)
		case k.Kind != "" && !kindPattern.MatchString(k.Kind):
			return fmt.Errorf(`spec.kinds[%d].kind is %q, but must be a kind as in a manifest, or "*"`, i, k.Kind)
		}
	}
	if r := spec.Report; r != "" && r != v1alpha1.ReportAnnotated && r != v1alpha1.ReportAll {
		return fmt.Errorf("spec.report is %q, but must be Annotated or All", r)
	}
	if spec.Ready != nil {
		return validateReady(spec.Ready)
	}
	return nil
}

func validateReady(r *v1alpha1.ReadyRule) error {
	switch {
	case count(r.CEL != nil, len(r.WaitFor) > 0, r.Starlark != "") != 1:
		return errors.New("spec.ready needs exactly one of cel, waitFor and starlark")
	case len(r.FailOn) > 0 && len(r.WaitFor) == 0:
		return errors.New("spec.ready.failOn goes with waitFor")
	case max(len(r.WaitFor), len(r.FailOn)) > maxItems:
		return fmt.Errorf("spec.ready.waitFor and failOn may each have %d entries", maxItems)
	case r.CEL != nil && r.CEL.Ready == "":
		return errors.New("spec.ready.cel needs ready")
	}
	return nil
}

func count(set ...bool) (n int) {
	for _, isSet := range set {
		if isSet {
			n++
		}
	}
	return n
}
