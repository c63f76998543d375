package match

import (
	"crypto/sha256"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
)

var sized = change.Shape{ReplicasPath: []string{"spec", "size"}, Fingerprint: func(content []byte) []byte { return new(sha256.Sum256(content))[:] }}

// pod is a Pod with that YAML as the rest of it.
func pod(t *testing.T, rest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+rest+"}"), object)).To(Succeed())
	return object
}

func hookFrom(t *testing.T, spec string) *Hook {
	hook := &v1alpha1.Hook{}
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &hook.Spec)).To(Succeed())
	return Compile(hook)
}

func TestWhichWritesChangeASelection(t *testing.T) {
	const byLabel, labelled, bare = "target: {selector: {matchLabels: {a: b}}}", "metadata: {labels: {a: b}}", "metadata: {}"
	const prod, dev = "metadata: {annotations: {tier: prod}}, spec: {a: 1}", "metadata: {annotations: {tier: dev}}, spec: {a: 1}"
	when := func(condition string) string { return `approval: {}, target: {when: "` + condition + `"}` }
	const isProd = "object.metadata.annotations.tier == 'prod'"
	for name, tc := range map[string]struct {
		spec, old, next string
		want            bool
	}{
		"losing the label":                        {"events: [BeforeUpdate], approval: {}, " + byLabel, labelled, bare, true},
		"gaining it":                              {"events: [BeforeUpdate], approval: {}, " + byLabel, bare, labelled, false},
		"gaining it after an unguarded create":    {"events: [BeforeCreate], approval: {}, " + byLabel, bare, labelled, true},
		"losing it after the create":              {"events: [BeforeCreate], approval: {}, " + byLabel, labelled, bare, false},
		"before a Finalize":                       {"events: [Finalize], approval: {}, " + byLabel, labelled, bare, true},
		"under an audit":                          {"events: [BeforeDelete], approval: {}, mode: Audit, " + byLabel, labelled, bare, false},
		"under a backup":                          {"events: [BeforeDelete], http: {}, " + byLabel, labelled, bare, true},
		"under a condition":                       {"events: [BeforeUpdate], until: 'false', " + byLabel, labelled, bare, true},
		"under a Hook that fails open":            {"events: [BeforeUpdate], http: {}, " + byLabel, labelled, bare, false},
		"once its delete is accepted":             {"events: [BeforeDelete], approval: {}, " + byLabel, "metadata: {labels: {a: b}, deletionTimestamp: '2027-01-01T00:00:00Z'}", bare, false},
		"but updates are still held then":         {"events: [BeforeUpdate], approval: {}, " + byLabel, "metadata: {labels: {a: b}, deletionTimestamp: '2027-01-01T00:00:00Z'}", bare, true},
		"making when false":                       {"events: [BeforeDelete], " + when(isProd), prod, dev, true},
		"making it true":                          {"events: [BeforeDelete], " + when(isProd), dev, prod, false},
		"making it fail, which is a match":        {"events: [BeforeDelete], " + when(isProd), prod, bare, false},
		"making it false for others":              {"events: [BeforeDelete], " + when("request.userInfo.username != 'bob' && "+isProd), prod, dev, true},
		"making it false for the next change":     {"events: [BeforeUpdate], " + when(isProd+" && object.spec != oldObject.spec"), prod, dev, true},
		"also where it reads the old object":      {"events: [BeforeUpdate], " + when("oldObject.metadata.annotations.tier == 'prod'"), prod, dev, true},
		"a when that only compares":               {"events: [BeforeUpdate], " + when("object.spec != oldObject.spec"), prod, "spec: {a: 2}", false},
		"scaling out of a scale Hook's when":      {"events: [BeforeScaleDown], " + when("object.spec.size < 2"), "spec: {size: 1}", "spec: {size: 5}", false},
		"scaling out of an update's when":         {"events: [BeforeUpdate], " + when("object.spec.size > 2 && object.spec.a != oldObject.spec.a"), "spec: {size: 3}", "spec: {size: 2}", true},
		"scaling out of a delete's when":          {"events: [BeforeDelete], " + when("object.spec.size > 0"), "spec: {size: 1}", "spec: {size: 0}", true},
		"becoming what a create would be held as": {"events: [BeforeCreate], " + when("object.spec.a == 2"), prod, "spec: {a: 2}", true},
	} {
		t.Run(name, func(t *testing.T) {
			g := hookFrom(t, tc.spec)
			NewWithT(t).Expect(g.WhenErr).NotTo(HaveOccurred())
			NewWithT(t).Expect(g.ChangesSelection(t.Context(), sized, pod(t, tc.old), pod(t, tc.next), true)).To(Equal(tc.want))
		})
	}
}
