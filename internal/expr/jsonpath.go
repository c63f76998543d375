package expr

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/theory/jsonpath"
	"github.com/theory/jsonpath/spec"
)

const maxQuery = 1024

var (
	plainName        = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
	controlCharacter = regexp.MustCompile(`[\x00-\x1f]`)
	// literalOrName finds the dotted names outside string literals. kubectl's may hold "-", "/" and "\.", and the RFC's may not.
	literalOrName = regexp.MustCompile(`'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\.\.?[A-Za-z_](?:[-/\w]|\\\.)*`)
)

// Query is a JSONPath of RFC 9535.
type Query struct{ text string }

// ParseQuery also takes kubectl's spellings: {.a.b}, .a.b and a.b, and names such as example\.com/my-key.
func ParseQuery(source string) (*Query, error) {
	if len(source) > maxQuery {
		return nil, fmt.Errorf("the JSONPath has %d characters, and the limit is %d", len(source), maxQuery)
	}
	text := strings.TrimSpace(source)
	if strings.HasPrefix(text, "{") && strings.HasSuffix(text, "}") {
		text = strings.TrimSpace(text[1 : len(text)-1])
	}
	switch {
	case strings.HasPrefix(text, "$"):
	case strings.HasPrefix(text, "."), strings.HasPrefix(text, "["):
		text = "$" + text
	default:
		text = "$." + text
	}
	text = literalOrName.ReplaceAllStringFunc(text, func(match string) string {
		name := strings.TrimLeft(match, ".")
		if name == match || plainName.MatchString(name) {
			return match
		}
		descent := ""
		if strings.HasPrefix(match, "..") {
			descent = ".."
		}
		return Child(descent, strings.ReplaceAll(name, `\.`, "."))
	})
	if _, err := jsonpath.Parse(text); err != nil {
		return nil, fmt.Errorf("%q is not a JSONPath: %w", source, err)
	}
	return &Query{text}, nil
}

// String is the query in the RFC's spelling.
func (q *Query) String() string { return q.text }

// Child returns the JSONPath of a field below path.
func Child(path, name string) string {
	if plainName.MatchString(name) {
		return path + "." + name
	}
	return path + "[" + QuoteInQuery(name) + "]"
}

// QuoteInQuery returns s as a JSONPath string literal.
func QuoteInQuery(s string) string {
	path := spec.Normalized(spec.Name(s)).String()
	// The library escapes control characters only up to U+000F, and refuses to parse the others.
	return controlCharacter.ReplaceAllStringFunc(path[len("$["):len(path)-len("]")], func(c string) string { return fmt.Sprintf(`\u%04x`, c[0]) })
}

// Scalar spells a string, number or boolean as a person would in YAML. It is false for a map or a list.
func Scalar(value any) (string, bool) {
	switch value := value.(type) {
	case string:
		return value, true
	case float64:
		return strconv.FormatFloat(value, 'f', -1, 64), true
	case bool, int64, int:
		return fmt.Sprint(value), true
	}
	return "", false
}
