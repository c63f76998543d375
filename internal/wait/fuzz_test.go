package wait

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func FuzzAConditionNeverShowsTheDataOfASecret(f *testing.F) {
	for _, text := range []string{
		"delete", "condition=Ready=False", "jsonpath={.data.key}=x", `jsonpath='{.status.conditions[?(@.type=="Ready")].status}'=True`,
		"jsonpath=$..*", "jsonpath={.status.list[-1:]}", "cel=object.data.key == 'x'", "cel=int(object.data.key) > 1",
	} {
		f.Add(text)
	}
	const data = "aHVudGVyMg"
	secret := &unstructured.Unstructured{}
	NewWithT(f).Expect(secret.UnmarshalJSON([]byte(`{"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "db"}, "data": {"key": "` + data + `"},
		"status": {"conditions": [{"type": "Ready", "status": "True"}], "list": [1, null, []], "none": null}}`))).To(Succeed())
	f.Fuzz(func(t *testing.T, text string) {
		c, err := ParseCondition(text)
		if err != nil || strings.Contains(text, data) {
			return
		}
		g := NewWithT(t)
		result, err := c.test(t.Context(), secret)
		if err != nil {
			g.Expect(err.Error()).NotTo(ContainSubstring(data))
			return
		}
		g.Expect(result.seen).To(And(Not(BeEmpty()), Not(ContainSubstring(data))))
		g.Expect(result.all && !result.some).To(BeFalse(), "all values match, but none does")
	})
}

func FuzzTargetsAreAllNamedOrNone(f *testing.F) {
	for _, line := range []string{"deploy/web svc/web", "pods,jobs a b", "pods", "pods a/b", "pod/a/b", "pods ..", "pods a ", "pods  a"} {
		f.Add(line)
	}
	f.Fuzz(func(t *testing.T, line string) {
		args := strings.Split(line, " ")
		targets, err := ParseTargets(args, "shop")
		if err != nil || len(line) > 200 {
			return
		}
		g := NewWithT(t)
		g.Expect(targets).NotTo(BeEmpty())
		for _, target := range targets {
			g.Expect(target.Type).To(MatchRegexp(`^[^,/]+$`))
			// A target with no name stands for all objects of its type.
			named := target.Name != ""
			g.Expect(named).To(Equal(len(args) > 1 || strings.Contains(line, "/")), "%+v", target)
			if named {
				g.Expect(ParseTargets([]string{target.Type + "/" + target.Name}, "shop")).To(Equal([]Target{target}))
			}
		}
	})
}
