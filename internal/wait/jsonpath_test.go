package wait

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestKubectlsDialectOfJSONPath(t *testing.T) {
	const (
		current = `{apiVersion: example.com/v1, kind: App, metadata: {generation: 2, labels: {a.b: c}}, status: {observedGeneration: 2, parts: [{up: true}], none: null}}`
		stale   = `{apiVersion: example.com/v1, kind: App, metadata: {generation: 3, labels: {a.b: c}}, status: {observedGeneration: 2, parts: [{up: true}]}}`
		secret  = `{apiVersion: v1, kind: Secret, data: {a.b: c2VjcmV0}}`
	)
	for _, tc := range []struct {
		object, path string
		holds        bool
		seen         string
	}{
		{current, `{.status.parts[].up}=true`, true, "status.parts[].up is true"},
		{current, `{.status.parts[].up}=false`, false, "status.parts[].up is true"},
		{current, `{.status.later[].up}`, false, "is not there yet"},
		{current, `{.status.none}`, false, "is not there yet"},
		{current, `{.metadata.labels['a.b']}=c`, true, `is "c"`},
		{stale, `{.status.parts[].up}=true`, false, "generation"},
		{stale, `{.metadata.labels['a\.b']}=c`, true, "is c"},
		{secret, `{.data['a\.b']}=other`, false, "is (hidden)"},
	} {
		t.Run(tc.path, func(t *testing.T) {
			g, object := NewWithT(t), &unstructured.Unstructured{}
			g.Expect(yaml.Unmarshal([]byte(tc.object), object)).To(Succeed())
			condition, err := ParseCondition("jsonpath=" + tc.path)
			g.Expect(err).NotTo(HaveOccurred())
			result, err := condition.test(t.Context(), object)
			g.Expect(result.all, err).To(Equal(tc.holds))
			g.Expect(result.seen).To(ContainSubstring(tc.seen))
		})
	}
	for _, path := range []string{"{..a..b..c[]}", "{.status.phase=Running", "{.status phase}"} {
		_, err := ParseCondition("jsonpath=" + path)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring("is not a JSONPath")), path)
	}
}
