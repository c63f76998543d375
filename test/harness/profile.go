package harness

import (
	"fmt"
	"strings"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
)

// Parts of a Profile's spec, and of a CRD's version.
const (
	Gadgets = "kinds: [{group: $NS.example.com, kind: Gadget}]"
	ByPhase = `ready: {cel: {ready: 'object.status.phase == "Up"', failed: 'object.status.phase == "Dead"', failing: 'object.status.phase == "Ill"', message: object.status.phase}}`

	anySchema  = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	WithStatus = anySchema + ", subresources: {status: {}}"
)

func ProfileManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: ` + name + `}, spec: {` + strings.Join(spec, ", ") + `}}`
}

// ApplyProfile makes or changes the Profile $NS, which lasts until the test ends.
func (s *Scenario) ApplyProfile(spec ...string) Object {
	s.T.Helper()
	p := s.Apply(ProfileManifest("$NS", spec...))
	s.T.Cleanup(func() { s.Remove(p) })
	return p
}

// AwaitProfile waits until the Ready condition is current and has that reason.
func (s *Scenario) AwaitProfile(p Object, reason string) (ready metav1.Condition) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		var live v1alpha1.Profile
		g.Expect(s.Client.Get(s.T.Context(), client.ObjectKeyFromObject(p), &live)).To(Succeed())
		g.Expect(live.Status.ObservedGeneration).To(Equal(live.Generation))
		g.Expect(live.Status.Conditions).To(ConsistOf(And(HaveField("Reason", reason), HaveField("ObservedGeneration", live.Generation))))
		ready = *meta.FindStatusCondition(live.Status.Conditions, "Ready")
	}).Should(Succeed())
	return ready
}

// DefineKind adds a namespaced kind to the group $NS.example.com and the category $NS.
func (s *Scenario) DefineKind(kind, version string) Object {
	s.T.Helper()
	plural := strings.ToLower(kind) + "s"
	crd := s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {kind: %s, plural: %[1]s, categories: [$NS]},
		versions: [{name: v1, served: true, storage: true, %[3]s}]}}`, plural, kind, version))
	s.Eventually(func() error {
		return s.Client.Create(s.T.Context(), s.Parse(`{apiVersion: $NS.example.com/v1, kind: `+kind+`, metadata: {name: a, namespace: $NS}}`), client.DryRunAll)
	}).Should(Succeed())
	return crd
}
