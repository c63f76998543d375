package readiness

import (
	"context"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/expr"
	"interlock.dev/interlock/internal/kube"
)

// subject is an object while it is judged.
type subject struct {
	*unstructured.Unstructured
	node
	rule        rule
	descendants Descendants
	kinds       Kinds
}

// findDescendants returns the descendants that a rule may see.
func (s *subject) findDescendants(ctx context.Context, scope Scope) ([]*unstructured.Unstructured, error) {
	if s.descendants == nil {
		return nil, nil
	}
	found, err := s.descendants(ctx, scope)
	return slices.DeleteFunc(slices.Clone(found), kube.IsSecret), err
}

// stale gives the verdict on an object whose status is about another generation.
func (s *subject) stale() (Verdict, bool) {
	generation, _ := s.number("metadata", "generation")
	if generation == 0 {
		return Verdict{}, false
	}
	if observed, ok := s.number("status", "observedGeneration"); ok && observed != generation && !isHash(s.get("status", "observedGeneration")) {
		return staleVerdict("status", "$.status.observedGeneration", observed, generation), true
	}
	for _, c := range s.conditions() {
		if observed, ok := c.number("observedGeneration"); ok && observed != generation && s.rule.reliesOn(c.kind()) {
			return staleVerdict("condition "+c.kind(), conditionPath(c.kind()), observed, generation), true
		}
	}
	return Verdict{}, false
}

// isHash reports whether an observedGeneration is text that is too long to be one. Some controllers keep a hash of the
// spec there. It says nothing of staleness, also when it happens to have only digits.
func isHash(observed any) bool {
	const digitsOfAnyGeneration = 8
	text, _ := observed.(string)
	return len(text) > digitsOfAnyGeneration
}

func staleVerdict(what, field string, observed, generation int64) Verdict {
	v := newVerdict(Progressing, "%s is stale: it is about generation %d, and the object is at %d", what, observed, generation)
	v.Fields = []string{"$.metadata.generation", field}
	return v
}

// node is a map in an object. Reading it never fails: what is absent, null or of another type is the zero value.
type node map[string]any

func (n node) get(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(n, path...)
	return value
}

func (n node) has(path ...string) bool { return n.get(path...) != nil }

func (n node) child(path ...string) node {
	fields, _ := n.get(path...).(map[string]any)
	return fields
}

// list returns the maps in a list.
func (n node) list(path ...string) []node {
	items, _ := n.get(path...).([]any)
	var nodes []node
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			nodes = append(nodes, fields)
		}
	}
	return nodes
}

// text also spells a number or a boolean.
func (n node) text(path ...string) string {
	s, _ := expr.Scalar(n.get(path...))
	return s
}

func (n node) isTrue(path ...string) bool { return strings.EqualFold(n.text(path...), "true") }

// number also reads digits in a string, which is how some controllers write a generation.
func (n node) number(path ...string) (int64, bool) {
	i, err := strconv.ParseInt(n.text(path...), 10, 64)
	return i, err == nil
}

// count is a number that is omitted when it is zero.
func (n node) count(path ...string) int64 {
	i, _ := n.number(path...)
	return i
}

// condition is an entry of a list of conditions. One that is absent is neither true nor false.
type condition struct{ node }

func (n node) conditions() []condition {
	var all []condition
	for _, c := range n.list("status", "conditions") {
		all = append(all, condition{c})
	}
	return all
}

func (n node) condition(kind string) condition {
	for _, c := range n.conditions() {
		if c.kind() == kind {
			return c
		}
	}
	return condition{}
}

func (c condition) kind() string   { return c.text("type") }
func (c condition) reason() string { return c.text("reason") }
func (c condition) exists() bool   { return c.node != nil }
func (c condition) holds() bool    { return c.isTrue("status") }
func (c condition) fails() bool    { return strings.EqualFold(c.text("status"), "false") }

// String gives "Ready=False (Reason): message".
func (c condition) String() string {
	s := c.kind() + "=" + c.text("status")
	if reason := c.reason(); reason != "" && reason != c.kind() {
		s += " (" + reason + ")"
	}
	return joined(": ", s, c.text("message"))
}

func conditionPath(kind string) string {
	return "$.status.conditions[?@.type==" + expr.QuoteInQuery(kind) + "]"
}

// joined joins the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(parts, func(s string) bool { return s == "" }), separator)
}
