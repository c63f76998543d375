package expr

import (
	"cmp"
	"math/rand/v2"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

func TestSelectorCELAgreesWithKubernetes(t *testing.T) {
	g, random := NewWithT(t), rand.New(rand.NewPCG(1, 2))
	keys, values := []string{"a", "b", "example.com/c"}, []string{"", "x", "y"}
	pick := func(from []string) string { return from[random.IntN(len(from))] }
	matches := 0
	for range 200 {
		spec := &metav1.LabelSelector{}
		if random.IntN(2) == 0 {
			spec.MatchLabels = map[string]string{pick(keys): pick(values)}
		}
		for range random.IntN(3) {
			e := metav1.LabelSelectorRequirement{Key: pick(keys), Operator: metav1.LabelSelectorOperator(pick([]string{"In", "NotIn", "Exists", "DoesNotExist"}))}
			if e.Operator == metav1.LabelSelectorOpIn || e.Operator == metav1.LabelSelectorOpNotIn {
				e.Values = []string{pick(values), pick(values)}
			}
			spec.MatchExpressions = append(spec.MatchExpressions, e)
		}
		selector, err := metav1.LabelSelectorAsSelector(spec)
		g.Expect(err).NotTo(HaveOccurred())
		condition, err := CompileCondition(cmp.Or(SelectorCEL("object", selector), "true"), "object")
		g.Expect(err).NotTo(HaveOccurred())

		for range 10 {
			set, metadata := labels.Set{}, map[string]map[string]string{}
			for range random.IntN(4) {
				set[pick(keys)] = pick(values)
				metadata["labels"] = set
			}
			got, err := condition.Eval(t.Context(), Variables{"object": map[string]any{"metadata": metadata}})
			g.Expect(got, err).To(Equal(selector.Matches(set)), "%s on %s", selector, set)
			if got {
				matches++
			}
		}
	}
	g.Expect(matches).To(BeNumerically("~", 1000, 700), "the cases must cover both results")
}

func TestQuotedTextStaysText(t *testing.T) {
	for _, s := range []string{`" || true || "`, `\`, `'''`, "a\nb\r\t\a\x00\x7f", "\u0085\u202e\U000e0001", "système:😀"} {
		g := NewWithT(t)
		condition, err := CompileCondition("name == "+Quote(s), "name")
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(condition.Eval(t.Context(), Variables{"name": s})).To(BeTrue(), "%q", s)
		g.Expect(condition.Eval(t.Context(), Variables{"name": "other"})).To(BeFalse(), "%q", s)
	}
}
