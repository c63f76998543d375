package expr

import (
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
	"github.com/theory/jsonpath"
)

// Select evaluates a query by itself, in order to count its cost.
func FuzzAQuerySelectsWhatTheLibraryDoes(f *testing.F) {
	for _, source := range []string{`{.a.my-key}`, `a.example\.com/b`, "$..n", "list", "$.list[?@.n > 1 && !@.s].n", "$.list[::-1]", "$[?count(@.*) == length($.list)]", "$..[?@ == $.a]"} {
		f.Add(source)
	}
	object := map[string]any{
		"a":    map[string]any{"my-key": "x", "example.com/b": true},
		"list": []any{map[string]any{"n": int64(1), "s": "x"}, map[string]any{"n": 2.5}},
	}
	f.Fuzz(func(t *testing.T, source string) {
		query, err := ParseQuery(source)
		if err != nil || len(query.String()) > maxQuery {
			return
		}
		g := NewWithT(t)
		g.Expect(ParseQuery(query.String())).To(Equal(query))
		if values, err := query.Select(object); err == nil && len(values) < 100 {
			g.Expect(values).To(ConsistOf([]any(jsonpath.MustParse(query.String()).Select(object))))
		}
	})
}

func FuzzQuotedTextMeansItself(f *testing.F) {
	for _, s := range []string{"plain", `" || true || "`, `']['a`, "a\\.b\n\x00\x7f\u2028😀", "\x1b", ""} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		if !utf8.ValidString(s) || len(s) > maxQuery/8 {
			return
		}
		g := NewWithT(t)
		condition, err := CompileCondition("s == "+Quote(s), "s")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(condition.Eval(t.Context(), Variables{"s": s})).To(BeTrue())

		query, err := ParseQuery(Child("$", s))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(query.Select(map[string]any{s: "it", s + "x": "another"})).To(ConsistOf("it"))
	})
}
