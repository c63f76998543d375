package readiness

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// FieldMatch is a compiled comparison of a field with a value, as text.
type FieldMatch struct {
	query *expr.Query
	want  *string
}

// CompileFieldMatch compiles spec.
func CompileFieldMatch(spec v1alpha1.FieldMatch) (FieldMatch, error) {
	if spec.FieldQuery == "" {
		return FieldMatch{}, errors.New("it needs a fieldQuery")
	}
	query, err := expr.ParseQuery(spec.FieldQuery)
	return FieldMatch{query, spec.FieldValue}, err
}

// Field is the match's JSONPath.
func (m FieldMatch) Field() string { return m.query.String() }

// Count says how many values the query finds in object, and how many of them match.
func (m FieldMatch) Count(object map[string]any) (matching, found int, err error) {
	values, err := m.query.Select(object)
	if err != nil {
		return 0, 0, err
	}
	if m.want == nil {
		return len(values), len(values), nil
	}
	for _, value := range values {
		got, ok := expr.Scalar(value)
		if !ok {
			return 0, 0, fmt.Errorf("%s is a map or a list, which cannot be compared with text; query a field in it", m.query)
		}
		if got == *m.want {
			matching++
		}
	}
	return matching, len(values), nil
}

func compileFieldMatches(waitForSpecs, failOnSpecs []v1alpha1.FieldMatch) (rule, error) {
	var matches []FieldMatch
	var fields []string
	for i, spec := range slices.Concat(failOnSpecs, waitForSpecs) {
		m, err := CompileFieldMatch(spec)
		if err != nil && i < len(failOnSpecs) {
			return rule{}, at(fmt.Sprintf("failOn[%d]", i), err)
		} else if err != nil {
			return rule{}, at(fmt.Sprintf("waitFor[%d]", i-len(failOnSpecs)), err)
		}
		matches = append(matches, m)
		if !slices.Contains(fields, m.Field()) {
			fields = append(fields, m.Field())
		}
	}
	return rule{source: strings.Join(fields, " "), judge: func(_ context.Context, s *subject) Verdict {
		v := matchFields(s, matches[len(failOnSpecs):], matches[:len(failOnSpecs)])
		v.Fields = fields
		return v
	}}, nil
}

func matchFields(s *subject, waitFor, failOn []FieldMatch) Verdict {
	for _, m := range failOn {
		if matching, _, err := m.Count(s.Object); err != nil {
			return newVerdict(Unknown, "%v", err)
		} else if matching > 0 {
			return newVerdict(Failed, "%s", s.digest([]string{m.Field()}))
		}
	}
	var met []string
	for _, m := range waitFor {
		switch matching, found, err := m.Count(s.Object); {
		case err != nil:
			return newVerdict(Unknown, "%v", err)
		case found == 0:
			return newVerdict(Progressing, "%s", s.digest([]string{m.Field()}))
		case matching < found:
			return newVerdict(Progressing, "%s, and must be %q", s.digest([]string{m.Field()}), *m.want)
		}
		met = append(met, m.Field())
	}
	return newVerdict(Ready, "%s", s.digest(met))
}
