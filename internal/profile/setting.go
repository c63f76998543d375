package profile

import (
	"errors"
	"fmt"
	"reflect"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"interlock.dev/interlock/internal/expr"
)

// Setting is a place in an object, and the value there that turns a switch on. Claim records store it.
type Setting struct {
	Path     []string `json:"path"`
	Value    any      `json:"value"`
	AnyValue bool     `json:"anyValue,omitempty"`
}

// Read returns what object has in the setting's place, or nil.
func (s Setting) Read(object map[string]any) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object, s.Path...)
	return value
}

// On reports whether the switch is on in object.
func (s Setting) On(object map[string]any) bool { return s.Accepts(s.Read(object)) }

// Accepts reports whether value turns the switch on.
func (s Setting) Accepts(value any) bool {
	return value != nil && (s.AnyValue || reflect.DeepEqual(value, s.Value))
}

// InMetadata is true for an annotation or a label.
func (s Setting) InMetadata() bool { return s.Path[0] == "metadata" }

// ShownBy reports whether object certainly includes the setting's place. A metadata-only object may not.
func (s Setting) ShownBy(object map[string]any) bool { return object[s.Path[0]] != nil }

// String gives "spec.paused" or "annotation example.com/paused".
func (s Setting) String() string {
	if s.InMetadata() {
		return strings.TrimSuffix(s.Path[1], "s") + " " + s.Path[2]
	}
	return strings.Join(s.Path, ".")
}

// Query is the place as a JSONPath.
func (s Setting) Query() string {
	query := "$"
	for _, name := range s.Path {
		query = expr.Child(query, name)
	}
	return query
}

// Validate checks that the setting is a field outside metadata and status, or an annotation or label that is not ours.
func (s Setting) Validate() error {
	_, isMap := s.Value.(map[string]any)
	text, isText := s.Value.(string)
	switch {
	case len(s.Path) == 0 || s.Value == nil || isMap:
		return errors.New("it needs a place, and a value that is a boolean, a string, a number or a list")
	case !reservedField.MatchString(s.Path[0]):
		return nil
	case !s.InMetadata() || len(s.Path) != 3 || s.Path[1] != "annotations" && s.Path[1] != "labels" || !isText:
		return fmt.Errorf("%s cannot be a switch", strings.Join(s.Path, "."))
	case len(validation.IsQualifiedName(s.Path[2])) > 0 || s.Path[2] == "interlock.dev/holds" || s.Path[2] == "interlock.dev/held":
		return fmt.Errorf("%q cannot be the key of a switch", s.Path[2])
	case s.Path[1] == "labels" && len(validation.IsValidLabelValue(text)) > 0:
		return fmt.Errorf("%q cannot be a label's value", text)
	}
	return nil
}
