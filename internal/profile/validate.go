package profile

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"unicode/utf8"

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
		case longer(253, k.Group) || longer(63, k.Kind, k.Category):
			return fmt.Errorf("spec.kinds[%d] is too long: group may have 253 characters, and kind and category 63", i)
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
	case count(r.CEL != nil, r.WaitFor != nil, r.Starlark != "") != 1:
		return errors.New("spec.ready needs exactly one of cel, waitFor and starlark")
	case r.FailOn != nil && r.WaitFor == nil:
		return errors.New("spec.ready.failOn goes with waitFor")
	case r.WaitFor != nil && len(r.WaitFor) == 0:
		return errors.New("spec.ready.waitFor needs an entry")
	case max(len(r.WaitFor), len(r.FailOn)) > maxItems:
		return fmt.Errorf("spec.ready.waitFor and failOn may each have %d entries", maxItems)
	case r.CEL != nil && r.CEL.Ready == "":
		return errors.New("spec.ready.cel needs ready")
	case r.CEL != nil && longer(4096, r.CEL.Suspended, r.CEL.Progressing, r.CEL.Failed, r.CEL.Failing, r.CEL.Ready, r.CEL.Message):
		return errors.New("each expression of spec.ready.cel may have 4096 characters")
	case longer(65536, r.Starlark):
		return errors.New("spec.ready.starlark may have 65536 characters")
	}
	for _, m := range slices.Concat(r.WaitFor, r.FailOn) {
		if m.FieldQuery == "" || longer(1024, m.FieldQuery) || m.FieldValue != nil && longer(1024, *m.FieldValue) {
			return errors.New("each entry of spec.ready.waitFor and failOn needs a fieldQuery; it and fieldValue may have 1024 characters")
		}
	}
	return nil
}

// longer counts characters, as the API server does.
func longer(limit int, texts ...string) bool {
	return slices.ContainsFunc(texts, func(s string) bool { return utf8.RuneCountInString(s) > limit })
}

func count(set ...bool) (n int) {
	for _, isSet := range set {
		if isSet {
			n++
		}
	}
	return n
}
