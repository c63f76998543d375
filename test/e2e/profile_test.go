package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Parts of a Profile's spec, and of a CRD's version.
const (
	gadgets = "kinds: [{group: $NS.example.com, kind: Gadget}]"
	byPhase = `ready: {cel: {ready: 'object.status.phase == "Up"', failed: 'object.status.phase == "Dead"', failing: 'object.status.phase == "Ill"', message: object.status.phase}}`

	anySchema  = "schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
	withStatus = anySchema + ", subresources: {status: {}}"
)

func profileManifest(name string, spec ...string) string {
	return `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: ` + name + `}, spec: {` + strings.Join(spec, ", ") + `}}`
}

// applyProfile makes or changes the Profile $NS, which lasts until the test ends.
func (s *stage) applyProfile(spec ...string) object {
	s.t.Helper()
	p := s.apply(profileManifest("$NS", spec...))
	s.t.Cleanup(func() { s.remove(p) })
	return p
}

// awaitProfile waits until the Ready condition is current and has that reason.
func (s *stage) awaitProfile(p object, reason string) (ready metav1.Condition) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		var live v1alpha1.Profile
		g.Expect(s.client.Get(s.t.Context(), client.ObjectKeyFromObject(p), &live)).To(Succeed())
		g.Expect(live.Status.ObservedGeneration).To(Equal(live.Generation))
		g.Expect(live.Status.Conditions).To(ConsistOf(And(HaveField("Reason", reason), HaveField("ObservedGeneration", live.Generation))))
		ready = *meta.FindStatusCondition(live.Status.Conditions, "Ready")
	}).Should(Succeed())
	return ready
}

// defineKind adds a namespaced kind to the group $NS.example.com and the category $NS.
func (s *stage) defineKind(kind, version string) object {
	s.t.Helper()
	plural := strings.ToLower(kind) + "s"
	crd := s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %s.$NS.example.com},
		spec: {group: $NS.example.com, scope: Namespaced, names: {kind: %s, plural: %[1]s, categories: [$NS]},
		versions: [{name: v1, served: true, storage: true, %[3]s}]}}`, plural, kind, version))
	s.Eventually(func() error {
		return s.client.Create(s.t.Context(), s.parse(`{apiVersion: $NS.example.com/v1, kind: `+kind+`, metadata: {name: a, namespace: $NS}}`), client.DryRunAll)
	}).Should(Succeed())
	return crd
}

func TestProfileSaysWhyItIsNotReadyUntilItIs(t *testing.T) {
	s := shared(t)
	p := s.applyProfile(gadgets, "ready: {cel: {ready: 'object.status.phase =='}}")
	s.Expect(s.awaitProfile(p, "InvalidRule").Message).To(ContainSubstring("ready: line 1, column 23"))

	s.applyProfile(gadgets, byPhase)
	s.Expect(s.awaitProfile(p, "NoSuchKind").Message).To(ContainSubstring("install its CRD"))

	s.defineKind("Gadget", withStatus)
	s.awaitProfile(p, "Accepted")
	s.Expect(s.robot.kubectl("get profile $NS")).To(HaveField("Output", MatchRegexp(s.expand(`$NS +Gadget.$NS.example.com +True +Accepted`))))
	s.Expect(s.allowed(robotName, authorizationv1.ResourceAttributes{Verb: "patch", Group: "interlock.dev", Resource: "profiles"})).To(BeFalse())

	s.applyProfile(gadgets, byPhase, "report: All")
	message := s.awaitProfile(p, "MissingRights").Message
	early := s.gadget("early", "", "")
	s.Expect(reportOn(early)).To(BeEmpty(), "nothing could follow a mark")

	cure := regexp.MustCompile(`(\[\{.*\}\]).* with the label (.*)$`).FindStringSubmatch(message)
	s.Expect(cure).NotTo(BeEmpty(), message)
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {` + cure[2] + `}}, rules: ` + cure[1] + `}`)
	s.Expect(s.awaitProfile(p, "Reporting").Status).To(Equal(metav1.ConditionTrue))
	s.Expect(reportOn(s.gadget("next", "", ""))).To(Equal(marked))
	s.awaitReport(early, "ongoing", "")
}

func TestProfileCRDAndValidateAgree(t *testing.T) {
	s := shared(t)
	const pods, match = "kinds: [{kind: Pod}], ", "{fieldQuery: $.a}"
	long := func(n int) string { return strings.Repeat("a", n) }
	times := func(n int, item string) string { return "[" + strings.Repeat(item+",", n) + "]" }
	expect := func(valid bool, specs ...string) {
		for _, spec := range specs {
			var typed v1alpha1.ProfileSpec
			s.Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &typed)).To(Succeed())
			byServer, byValidate := s.client.Create(t.Context(), s.parse(profileManifest("$NS", spec)), client.DryRunAll), profile.Validate(&typed)
			if (byServer == nil) != valid || (byValidate == nil) != valid {
				t.Errorf("valid should be %t: %.100s\nthe API server says: %.200v\nValidate says: %v", valid, spec, byServer, byValidate)
			}
		}
	}
	expect(true,
		pods, pods+"report: All", pods+"report: Annotated", pods+byPhase, pods+"ready: {starlark: a}",
		"kinds: [{group: '*', kind: '*'}, {group: '*.a.b', kind: A}, {group: '', kind: A}, {category: a}, {group: a.b, category: a}]",
		"kinds: "+times(64, "{kind: A}"),
		"kinds: [{group: "+long(253)+", kind: "+long(63)+"}, {category: "+long(63)+"}]",
		pods+"ready: {waitFor: "+times(64, match)+", failOn: "+times(64, match)+"}",
		pods+"ready: {waitFor: [{fieldQuery: "+long(1024)+", fieldValue: "+strings.Repeat("é", 1024)+"}], failOn: []}",
		pods+"ready: {cel: {ready: "+long(4096)+"}}", pods+"ready: {starlark: "+long(65536)+"}",
	)
	expect(false,
		"", "kinds: []", "kinds: "+times(65, "{kind: A}"), "kinds: [{}]", "kinds: [{kind: A, category: a}]", "kinds: [{kind: 'A*'}]",
		"kinds: [{group: v1, kind: A}]", "kinds: [{group: apps/v1, kind: A}]", "kinds: [{group: '*a', kind: A}]",
		"kinds: [{group: "+long(254)+", kind: A}]", "kinds: [{kind: "+long(64)+"}]", "kinds: [{category: "+long(64)+"}]",
		pods+"report: all", pods+"ready: {}", pods+"ready: {cel: {}}", pods+"ready: {cel: {ready: a}, starlark: a}",
		pods+"ready: {waitFor: []}", pods+"ready: {starlark: a, waitFor: []}", pods+"ready: {starlark: a, failOn: ["+match+"]}", pods+"ready: {starlark: a, failOn: []}",
		pods+"ready: {waitFor: "+times(65, match)+"}", pods+"ready: {waitFor: [{fieldValue: a}]}",
		pods+"ready: {waitFor: [{fieldQuery: "+long(1025)+"}]}", pods+"ready: {waitFor: ["+match+"], failOn: [{fieldQuery: a, fieldValue: "+long(1025)+"}]}",
		pods+"ready: {cel: {ready: a, message: "+long(4097)+"}}", pods+"ready: {starlark: "+long(65537)+"}",
	)
}

func TestStatuslessIsKnownWithNoRightToCRDs(t *testing.T) {
	s := shared(t)
	s.defineKind("Plain", "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}")
	s.defineKind("Inline", "schema: {openAPIV3Schema: {type: object, properties: {status: {type: object}}}}")
	s.defineKind("Gadget", withStatus)
	kinds := kube.NewKinds(discovery.NewDiscoveryClientForConfigOrDie(s.identities["bob"].Config))

	group := schema.GroupVersion{Group: s.expand("$NS.example.com"), Version: "v1"}
	for kind, want := range map[schema.GroupVersionKind]bool{
		group.WithKind("Plain"): true, group.WithKind("Inline"): false, group.WithKind("Gadget"): false,
		{Version: "v1", Kind: "ConfigMap"}: true, {Version: "v1", Kind: "Pod"}: false,
		{Group: "rbac.authorization.k8s.io", Version: "v1", Kind: "Role"}: true,
	} {
		s.Eventually(kinds.Statusless).WithArguments(t.Context(), kind).Should(Equal(want), "%s", kind)
	}
	_, err := kinds.Statusless(t.Context(), group.WithKind("Unheard"))
	s.Expect(err).To(MatchError(kube.ErrNoSuchKind))
}
