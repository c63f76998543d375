package expr

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"
)

// Quote returns s as a CEL string literal. Go's escapes are a subset of CEL's for valid UTF-8.
func Quote(s string) string { return strconv.Quote(s) }

// QuoteList returns values as a CEL list.
func QuoteList(values []string) string {
	quoted := make([]string, len(values))
	for i, value := range values {
		quoted[i] = Quote(value)
	}
	return "[" + strings.Join(quoted, ", ") + "]"
}

// SelectorCEL returns a CEL expression that is true if the labels of variable match selector,
// which must come from a LabelSelector. It is empty for a selector that matches all.
func SelectorCEL(variable string, selector labels.Selector) string {
	requirements, _ := selector.Requirements()
	var terms []string
	for _, r := range requirements {
		label := fmt.Sprintf("%s.metadata.?labels[?%s]", variable, Quote(r.Key()))
		term := label + ".hasValue()"
		if values := r.ValuesUnsorted(); len(values) > 0 {
			term += fmt.Sprintf(" && %s.value() in %s", label, QuoteList(values))
		}
		if r.Operator() == selection.NotIn || r.Operator() == selection.DoesNotExist {
			term = "!(" + term + ")"
		}
		terms = append(terms, term)
	}
	if len(terms) == 0 {
		return ""
	}
	slices.Sort(terms) // one selector, one text
	return "(" + strings.Join(terms, " && ") + ")"
}
