package kube

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestRedact(t *testing.T) {
	const configMap = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"annotations": {"a": "b"}}, "data": {"k": "v"}}`
	for name, tc := range map[string]struct{ in, want string }{
		"keeps only the keys of a Secret": {
			`{"apiVersion": "v1", "kind": "Secret", "metadata": {"labels": {"l": "x"}, "annotations": {"copy": "aHVudGVyMg=="}}, "data": {"k": "aHVudGVyMg=="}}`,
			`{"apiVersion": "v1", "kind": "Secret", "metadata": {"labels": {"l": "x"}, "annotations": {"copy": ""}}, "data": {"k": ""}}`,
		},
		"takes an empty Secret":    {`{"apiVersion": "v1", "kind": "Secret"}`, `{"apiVersion": "v1", "kind": "Secret"}`},
		"leaves other kinds alone": {configMap, configMap},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			object := &unstructured.Unstructured{}
			g.Expect(object.UnmarshalJSON([]byte(tc.in))).To(Succeed())
			Redact(object)
			g.Expect(object.MarshalJSON()).To(MatchJSON(tc.want))
		})
	}
}
