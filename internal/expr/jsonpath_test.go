package expr

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestQuerySpellings(t *testing.T) {
	object := map[string]any{"status": map[string]any{
		"phase": "x", "my-field": "x", "example.com/a'b": "x", "example.com/key": "x", "none": nil,
		"conditions": []any{map[string]any{"type": "a.b-c", "status": "x", "n": 1.5}, map[string]any{"type": "Other", "status": "y", "n": int64(1)}},
	}}
	for _, source := range []string{
		"$.status.phase", ".status.phase", "status.phase", "{.status.phase}", " { $.status.phase } ", "['status'].phase",
		".status.my-field", "$..my-field", `{.status.example\.com/key}`, Child("$.status", "example.com/a'b"),
		"$.status.conditions[?(@.type=='a.b-c')].status", `{.status.conditions[?(@.type=="a.b-c")].status}`,
		"$.status.conditions[?@.n > 1.2 && @.type != 'Other'].status", "$.status['phase','none','absent']",
	} {
		query, err := ParseQuery(source)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(query.Select(object)).To(Equal([]any{"x"}), source)
	}
	for _, source := range []string{"", "{}", "$.status[", "{.a}{.b}", "$.a[?(@.b=1)]", strings.Repeat("a", maxQuery+1)} {
		_, err := ParseQuery(source)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("JSONPath")), source)
	}
}

func TestFieldsOfAnExpression(t *testing.T) {
	g := NewWithT(t)
	ours, err := Compile(`object.?spec.paused.orValue(false) || has(object.status.x) && object.status.items.all(i, i.ok) && object.metadata.labels["a/b"] == object.kind`, "object")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(ours.Fields("object")).To(Equal([]string{"$.spec.paused", "$.status.x", "$.status.items", "$.metadata.labels['a/b']", "$.kind"}))

	flux, err := ParseCondition(`status.conditions.exists(c, c.type == "Ready") && spec.size > 0`)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(flux.Fields("")).To(Equal([]string{"$.status.conditions", "$.spec.size"}))
}

func TestPatternsInQueries(t *testing.T) {
	object := map[string]any{"l": []any{"a", "ab", "b", "a.b", "a\rb", int64(1)}}
	for filter, want := range map[string][]any{
		`match(@, 'a|b')`:    {"a", "b"},
		`match(@, 'a.b')`:    {"a.b"},
		`search(@, '[.]')`:   {"a.b"},
		`search(@, '\\.')`:   {"a.b"},
		`search(@, '^a.?$')`: {"a", "ab"},
		`search(@, '(')`:     {},
		`match(@, $.absent)`: {},
	} {
		query, err := ParseQuery("$.l[?" + filter + "]")
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		NewWithT(t).Expect(query.Select(object)).To(HaveExactElements(want...), filter)
	}
}
