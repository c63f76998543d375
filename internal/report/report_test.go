package report

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/webhook"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/internal/readiness"
)

func parse(t *testing.T, manifest string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte(manifest), object)).To(Succeed())
	return object
}

func TestOnlySureVerdictsEndAReadersWait(t *testing.T) {
	for _, tc := range []struct {
		verdict readiness.Verdict
		state   string
	}{
		{readiness.Verdict{State: readiness.Ready}, "ok"},
		{readiness.Verdict{State: readiness.Failed}, "fail"},
		{readiness.Verdict{State: readiness.Failed, Tentative: true}, "ongoing"},
		{readiness.Verdict{State: readiness.Progressing}, "ongoing"},
		{readiness.Verdict{State: readiness.Suspended}, "ongoing"},
		{readiness.Verdict{State: readiness.Terminating}, "ongoing"},
		{readiness.Verdict{State: readiness.Unknown}, "ongoing"},
	} {
		tc.verdict.Message = "why"
		NewWithT(t).Expect(reportOf(tc.verdict, 7)).To(Equal(report{tc.state, "why", "7"}), "%+v", tc.verdict)
	}
}

func TestMarkNeverRefuses(t *testing.T) {
	writable := map[string]string{readiness.StateAnnotation: "ongoing", readiness.ReportedAnnotation: "pending"}
	annotatedWith := func(annotations map[string]string) string {
		content, _ := json.Marshal(annotations)
		return `{"metadata": {"annotations": ` + string(content) + `}}`
	}
	for name, tc := range map[string]struct {
		object string
		want   map[string]string
	}{
		"adds the annotations":       {`{"metadata": {}}`, writable},
		"replaces an earlier report": {annotatedWith(report{"ok", "done", "2"}.annotations()), writable},
		"keeps other annotations": {
			annotatedWith(map[string]string{"a": "b"}),
			map[string]string{"a": "b", readiness.StateAnnotation: "ongoing", readiness.ReportedAnnotation: "pending"},
		},
		"leaves what it would make too large": {annotatedWith(map[string]string{"a": strings.Repeat("b", validation.TotalAnnotationSizeLimitB-1)}), nil},
		"leaves an object with no metadata":   {`{}`, nil},
		"leaves what it cannot read":          {`{"metadata": 1}`, nil},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			var request webhook.AdmissionRequest
			request.Object.Raw = []byte(tc.object)
			response := addPending(t.Context(), request)
			g.Expect(response.Allowed).To(BeTrue())
			if tc.want == nil {
				g.Expect(response.Patches).To(BeEmpty())
			} else {
				g.Expect(response.Patches).To(ConsistOf(HaveField("Value", tc.want)))
			}
		})
	}
}

func TestAnotherWritersStateIsNotOurReport(t *testing.T) {
	NewWithT(t).Expect(reportIn(map[string]string{readiness.StateAnnotation: "ok"})).To(BeZero())
}

func TestWriteDelay(t *testing.T) {
	have := report{"ongoing", "1 of 3", "2"}
	for name, tc := range map[string]struct {
		want        report
		debt, delay time.Duration
	}{
		"a new state goes at once":         {report{"ok", "3 of 3", "2"}, writeCredit, 0},
		"so does a new generation":         {report{"ongoing", "1 of 3", "3"}, writeCredit, 0},
		"until the credit is used up":      {report{"ok", "3 of 3", "2"}, writeCredit + time.Second, time.Second},
		"new words wait for the last debt": {report{"ongoing", "2 of 3", "2"}, time.Second, time.Second},
		"and then go":                      {report{"ongoing", "2 of 3", "2"}, 0, 0},
	} {
		NewWithT(t).Expect(writeDelay(have, tc.want, tc.debt)).To(Equal(tc.delay), name)
	}
}

func TestTimePaysDebtsButEarnsNoSavings(t *testing.T) {
	g, b, now := NewWithT(t), newBudget(), time.Now()
	b.charge("a", time.Minute, now)
	b.charge("a", time.Minute, now)
	g.Expect(b.debt("a", now.Add(time.Second))).To(Equal(119 * time.Second))
	g.Expect(b.debt("b", now)).To(BeZero())

	later := now.Add(time.Hour)
	b.charge("a", time.Minute, later)
	g.Expect(b.debt("a", later)).To(Equal(time.Minute))
}
