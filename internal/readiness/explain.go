package readiness

import (
	"encoding/json"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/text"
)

const (
	maxValue    = 200
	maxInDigest = 4
	absent      = "not there yet"
)

// Evidence is a field that a rule read, with its value in short.
type Evidence struct {
	Field string `json:"field"`
	// Value is empty if the field is absent.
	Value string `json:"value"`
}

// Explain looks up what the rule behind v read in object. A list of conditions gives one entry for each.
func Explain(object *unstructured.Unstructured, v Verdict) []Evidence {
	return evidence(object, v.Fields, func(string) bool { return true })
}

func evidence(object *unstructured.Unstructured, fields []string, wanted func(condition string) bool) []Evidence {
	var all []Evidence
	for _, field := range fields {
		query, err := expr.ParseQuery(field)
		if err != nil {
			continue // a path too long to be worth showing
		}
		values, err := query.Select(object.Object)
		if err != nil {
			continue // the verdict names the limit
		}
		name := strings.TrimPrefix(field, "$.")
		if len(values) == 1 && field == "$.status.conditions" {
			values, _ = values[0].([]any)
		}
		before := len(all)
		for _, value := range values {
			fields, _ := value.(map[string]any)
			if c := (condition{fields}); !c.has("type") || !c.has("status") || kube.IsSecret(object) {
				all = append(all, Evidence{name, brief(object, value)})
			} else if wanted(c.kind()) {
				all = append(all, Evidence{"condition", text.Clip(c.String(), maxMessage)})
			}
		}
		if len(all) == before {
			all = append(all, Evidence{Field: name})
		}
	}
	return slices.Compact(all)
}

func brief(object *unstructured.Unstructured, value any) string {
	if kube.IsSecret(object) {
		return "(withheld)"
	}
	spelled, _ := json.Marshal(value) // it came from JSON
	return text.Clip(string(spelled), maxValue)
}

// digest is the message of a rule that gives none: what it read.
func (s *subject) digest(fields []string) string {
	var present, missing []string
	for _, e := range evidence(s.Unstructured, fields, s.rule.reliesOn) {
		switch {
		case e.Field == "condition":
			present = append(present, e.Value)
		case e.Value != "":
			present = append(present, e.Field+" is "+e.Value)
		case e.Field == "status.conditions":
			missing = append(missing, "the conditions that the rule reads are "+absent)
		default:
			missing = append(missing, e.Field+" is "+absent)
		}
	}
	// Absent fields are mostly optional ones, so mention them only if there is nothing else.
	if len(present) == 0 {
		present = missing
	}
	return strings.Join(present[:min(len(present), maxInDigest)], "; ")
}

// withheld is the text of an error that may quote the object.
func (s *subject) withheld(message string) string {
	if kube.IsSecret(s.Unstructured) {
		return kube.ErrWithheld.Error()
	}
	return message
}
