package change

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/expr"
)

// A message tells users to copy the path of a field into `ignore`.
func FuzzThePathOfAFieldIgnoresThatFieldAlone(f *testing.F) {
	f.Add(`{"metadata": {"annotations": {"example.com/at": "1", "example": "2", "it's": "3", "a\\.b[0]": "4"}}}`)
	f.Add(`{"env": [{"name": "A.b", "value": "1"}, {"name": "A", "value": "2"}], "args": ["a", 1, [true]], "": {"\n": 1.5}}`)
	f.Fuzz(func(t *testing.T, content string) {
		var object map[string]any
		if len(content) > 150 || utiljson.Unmarshal([]byte(content), &object) != nil { // so that no path passes the limit of a query
			return
		}
		g, values := NewWithT(t), flatten(object)
		var fields []v1alpha1.ChangedField
		for path := range values {
			fields = append(fields, v1alpha1.ChangedField{Path: path})
		}
		for path, value := range values {
			if _, isScalar := expr.Scalar(value); !isScalar || slices.Contains(alwaysIgnored, path) {
				continue
			}
			query, err := expr.ParseQuery(path)
			g.Expect(err).NotTo(HaveOccurred())
			g.Expect(query.Select(object)).To(ConsistOf(value), path)
			g.Expect(ignoredFields(fields, object, [][]*expr.Query{{query}}).Delete(alwaysIgnored...).UnsortedList()).To(ConsistOf(path))
		}
	})
}

func FuzzAnIgnorePathIgnoresWhatItSelects(f *testing.F) {
	for _, path := range []string{"{.spec.env[*].value}", "$..name", `metadata.example\.com/at`, "$.spec.env[?@.name=='B']", "$.spec.args[-1:]"} {
		f.Add(path)
	}
	var object map[string]any
	NewWithT(f).Expect(utiljson.Unmarshal([]byte(`{"metadata": {"name": "web", "example.com/at": "noon"},
		"spec": {"args": ["x", "y"], "env": [{"name": "A", "value": "1"}, {"name": "B", "value": "2"}]}}`), &object)).To(Succeed())
	f.Fuzz(func(t *testing.T, source string) {
		query, err := expr.ParseQuery(source)
		if err != nil {
			return
		}
		selected, _ := query.Select(object) // past a limit, that is nothing
		// No two texts in the object are the same, so a text tells its field.
		var texts []any
		for _, value := range selected {
			for _, inner := range flatten(map[string]any{"": value}) {
				texts = append(texts, inner)
			}
		}
		for path, value := range flatten(object) {
			if _, isText := value.(string); isText {
				ignored := ignoredFields([]v1alpha1.ChangedField{{Path: path}}, object, [][]*expr.Query{{query}})
				NewWithT(t).Expect(ignored.Has(path)).To(Equal(slices.Contains(texts, value)), path)
			}
		}
	})
}
