package profile

import (
	"cmp"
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
	if err := cmp.Or(validateKinds("spec.kinds", spec.Kinds), validateSwitch("spec.pause", spec.Pause), validateSwitch("spec.stop", spec.Stop),
		validateRelations("spec.children", spec.Children), validateRelations("spec.references", spec.References), validatePoints(spec.Points), validateMove(spec.Move),
		validateRelease(spec.Release)); err != nil {
		return err
	}
	if r := spec.Report; r != "" && r != v1alpha1.ReportAnnotated && r != v1alpha1.ReportAll {
		return fmt.Errorf("spec.report is %q, but must be Annotated or All", r)
	}
	if spec.Ready != nil {
		return validateReady(spec.Ready)
	}
	return nil
}

func validateKinds(field string, kinds []v1alpha1.KindPattern) error {
	for i, k := range kinds {
		switch {
		case (k.Kind == "") == (k.Category == ""):
			return fmt.Errorf("%s[%d] needs exactly one of kind and category", field, i)
		case longer(253, k.Group) || longer(63, k.Kind, k.Category):
			return fmt.Errorf("%s[%d] is too long: group may have 253 characters, and kind and category 63", field, i)
		case k.Group == "v1" || !groupPattern.MatchString(k.Group):
			return fmt.Errorf(`%s[%d].group is %q, but must be a group without a version, "*" or "*.DOMAIN"; omit it for the core group`, field, i, k.Group)
		case k.Kind != "" && !kindPattern.MatchString(k.Kind):
			return fmt.Errorf(`%s[%d].kind is %q, but must be a kind as in a manifest, or "*"`, field, i, k.Kind)
		}
	}
	return nil
}

var (
	fieldPath     = regexp.MustCompile(`^[-_A-Za-z0-9]+(\.[-_A-Za-z0-9]+){0,7}$`)
	reservedField = regexp.MustCompile(`^(apiVersion|kind|metadata|status)(\.|$)`)
)

func validateSwitch(field string, s *v1alpha1.Switch) error {
	switch {
	case s == nil:
	case count(s.Field != nil, s.Annotation != nil, s.Label != nil) != 1:
		return fmt.Errorf("%s needs exactly one of field, annotation and label", field)
	case s.Field != nil && (!fieldPath.MatchString(s.Field.Path) || reservedField.MatchString(s.Field.Path)):
		return fmt.Errorf("%s.field.path is %q, but must be a path such as spec.paused, outside metadata and status", field, s.Field.Path)
	case s.Field != nil && len(s.Field.Value.Raw) == 0:
		return fmt.Errorf("%s.field needs a value", field)
	case slices.ContainsFunc(s.Freezes, func(c v1alpha1.Change) bool { return !slices.Contains(allChanges, c) }):
		return fmt.Errorf("%s.freezes may hold Create, Update and Scale", field)
	case !slices.Contains([]v1alpha1.OnDelete{"", v1alpha1.OnDeleteWaits, v1alpha1.OnDeleteOrphans, v1alpha1.OnDeleteProceeds, v1alpha1.OnDeleteUnknown}, s.OnDelete):
		return fmt.Errorf("%s.onDelete is %q, but must be Waits, Orphans, Proceeds or Unknown", field, s.OnDelete)
	}
	return nil
}

func validateRelations(section string, relations []v1alpha1.Relation) error {
	if len(relations) > maxItems {
		return fmt.Errorf("%s may have %d entries", section, maxItems)
	}
	for i, r := range relations {
		field := fmt.Sprintf("%s[%d]", section, i)
		if (r.Refs == "") == (r.Labels == "") || r.Refs != "" && (len(r.Kinds) > 0 || r.Namespaces != "") {
			return fmt.Errorf("%s needs either refs alone, or labels with optional kinds and namespaces", field)
		}
		if err := validateKinds(field+".kinds", r.Kinds); err != nil {
			return err
		}
	}
	return nil
}

func validateReady(r *v1alpha1.ReadyRule) error {
	switch {
	case count(r.CEL != nil, r.WaitFor != nil, r.Starlark != "", r.Lua != "") != 1:
		return errors.New("spec.ready needs exactly one of cel, waitFor, starlark and lua")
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
	case longer(65536, r.Starlark, r.Lua):
		return errors.New("spec.ready.starlark and lua may have 65536 characters")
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
