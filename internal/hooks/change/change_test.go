package change

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

var sized = Shape{ReplicasPath: []string{"spec", "size"}, Fingerprint: func(content []byte) []byte { return new(sha256.Sum256(content))[:] }}

// pod is a Pod with that YAML as the rest of it.
func pod(t *testing.T, rest string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	NewWithT(t).Expect(yaml.Unmarshal([]byte("{apiVersion: v1, kind: Pod, "+rest+"}"), object)).To(Succeed())
	return object
}

func TestEventsOfAWrite(t *testing.T) {
	for name, tc := range map[string]struct{ old, next, want string }{
		"metadata and status are no change": {"spec: {a: 1}", "metadata: {labels: {a: b}}, spec: {a: 1}, status: {a: 2}", ""},
		"a field outside spec is one":       {"data: {a: b}", "data: {a: c}", "BeforeUpdate"},
		"so is a field that goes":           {"spec: {a: 1}, data: {}", "spec: {a: 1}", "BeforeUpdate"},
		"scaling is an update too":          {"spec: {size: 3}", "spec: {size: 2}", "BeforeUpdate BeforeScaleDown"},
		"an absent count is zero":           {"metadata: {}", "spec: {size: 1}", "BeforeUpdate BeforeScaleUp"},
		"but one beside an explicit zero":   {"metadata: {}", "spec: {size: 0}", "BeforeUpdate BeforeScaleDown"},
		"also when that zero is removed":    {"spec: {size: 0}", "metadata: {}", "BeforeUpdate BeforeScaleUp"},
	} {
		t.Run(name, func(t *testing.T) {
			var events []string
			for _, e := range sized.Events(pod(t, tc.old), pod(t, tc.next)) {
				events = append(events, string(e.Type))
			}
			NewWithT(t).Expect(strings.Join(events, " ")).To(Equal(tc.want))
		})
	}
}

func TestWhichCreatesAreOneRequest(t *testing.T) {
	const owned = "ownerReferences: [{uid: owner-1, controller: true}]"
	for name, tc := range map[string]struct {
		a, b string
		same bool
	}{
		"the UID is made up":         {"metadata: {name: a, uid: uid-1}, spec: {id: uid-1}", "metadata: {name: a, uid: uid-2}, spec: {id: uid-2}", true},
		"so is the token volume":     {"spec: {volumes: [kube-api-access-b2c4d]}", "spec: {volumes: [kube-api-access-x5z6w]}", true},
		"so is a generated name":     {"metadata: {generateName: a-, name: a-bcdfg, labels: {a: a-bcdfg}}", "metadata: {generateName: a-, name: a-hjklm, labels: {a: a-hjklm}}", true},
		"our annotations are copied": {"metadata: {name: a}", "metadata: {name: a, annotations: {interlock.dev/woken-by: run}}", true},
		"an ordinal is a real name":  {"metadata: {generateName: a-, name: a-0}", "metadata: {generateName: a-, name: a-1}", false},
		"the owner counts":           {"metadata: {generateName: a-, name: a-bcdfg}", "metadata: {generateName: a-, name: a-bcdfg, " + owned + "}", false},
		"labels count":               {"metadata: {name: a}", "metadata: {name: a, labels: {a: b}}", false},
		"the replicas count":         {"spec: {size: 3}", "spec: {size: 30}", false},
	} {
		t.Run(name, func(t *testing.T) {
			identity := func(rest string) string {
				spec := v1alpha1.HookRunSpec{Event: v1alpha1.BeforeCreate}
				spec.Object, spec.Change = sized.Identify(Event{Type: spec.Event, Object: pod(t, rest)}, "pods")
				return fmt.Sprint(spec.Object, spec.Change.Generated, spec.Change.Digest)
			}
			same := identity(tc.a) == identity(tc.b)
			NewWithT(t).Expect(same).To(Equal(tc.same))
		})
	}
}

func TestAnOversizedOwnerIsNotKept(t *testing.T) {
	_, change := sized.Identify(Event{Object: pod(t, "metadata: {ownerReferences: [{controller: true, name: "+strings.Repeat("x", maxOwner)+"}]}")}, "pods")
	NewWithT(t).Expect(change.Owner).To(BeNil())
}

func TestFieldsAreBounded(t *testing.T) {
	g, many := NewWithT(t), map[string]any{}
	for i := range 50_000 {
		many[fmt.Sprint("k", i)] = "v"
	}
	digests := fieldDigests{fingerprint: sized.Fingerprint}
	g.Expect(digests.changed(nil, map[string]any{"data": many})).To(BeNil())
	g.Expect(flatten(map[string]any{strings.Repeat("x", 500_000): many})).To(BeNil(), "its paths would take 25 GB")
	g.Expect(digests.changed(map[string]any{"data": many}, map[string]any{"data": many, "a": "b"})).To(HaveLen(1))
}

func TestEqualValuesElsewhereHaveOtherFingerprints(t *testing.T) {
	values := map[string]any{"$.data.password": "guess"}
	in := func(namespace string) string {
		return fieldDigests{sized.Fingerprint, v1alpha1.ObjectReference{Namespace: namespace, Name: "key"}}.of(values, "$.data.password")
	}
	NewWithT(t).Expect(in("theirs")).NotTo(Equal(in("mine")))
}
