package integration

import (
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	. "interlock.dev/interlock/test/harness"
)

func TestProfileSaysWhyItIsNotReadyUntilItIs(t *testing.T) {
	s := shared(t)
	p := s.ApplyProfile(Gadgets, "ready: {cel: {ready: 'object.status.phase =='}}")
	s.Expect(s.AwaitProfile(p, "InvalidRule").Message).To(ContainSubstring("ready: line 1, column 23"))

	s.ApplyProfile(Gadgets, ByPhase)
	s.Expect(s.AwaitProfile(p, "NoSuchKind").Message).To(ContainSubstring("install its CRD"))

	s.DefineKind("Gadget", WithStatus)
	s.AwaitProfile(p, "Accepted")
	s.Expect(s.Robot.Kubectl("get profile $NS")).To(HaveField("Output", MatchRegexp(s.Expand(`$NS +Gadget.$NS.example.com +True +Accepted`))))
	s.Expect(s.Allowed(RobotName, authorizationv1.ResourceAttributes{Verb: "patch", Group: "interlock.dev", Resource: "profiles"})).To(BeFalse())

	s.ApplyProfile(Gadgets, ByPhase, "report: All")
	message := s.AwaitProfile(p, "MissingRights").Message
	early := s.Gadget("early", "", "")
	s.Expect(ReportOn(early)).To(BeEmpty(), "nothing could follow a mark")

	cure := regexp.MustCompile(`(\[\{.*\}\]).* with the label (.*)$`).FindStringSubmatch(message)
	s.Expect(cure).NotTo(BeEmpty(), message)
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {` + cure[2] + `}}, rules: ` + cure[1] + `}`)
	s.Expect(s.AwaitProfile(p, "Reporting").Status).To(Equal(metav1.ConditionTrue))
	s.Expect(ReportOn(s.Gadget("next", "", ""))).To(Equal(Marked))
	s.AwaitReport(early, "ongoing", "")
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
			byServer, byValidate := s.Client.Create(t.Context(), s.Parse(ProfileManifest("$NS", spec)), client.DryRunAll), profile.Validate(&typed)
			if (byServer == nil) != valid || (byValidate == nil) != valid {
				t.Errorf("valid should be %t: %.100s\nthe API server says: %.200v\nValidate says: %v", valid, spec, byServer, byValidate)
			}
		}
	}
	expect(true,
		pods, pods+"report: All", pods+"report: Annotated", pods+ByPhase, pods+"ready: {starlark: a}",
		pods+"ready: {lua: "+long(65536)+"}",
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
		pods+"ready: {lua: "+long(65537)+"}", pods+"ready: {lua: a, starlark: a}",
	)
}

func TestStatuslessIsKnownWithNoRightToCRDs(t *testing.T) {
	s := shared(t)
	s.DefineKind("Plain", "schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object}}}}")
	s.DefineKind("Inline", "schema: {openAPIV3Schema: {type: object, properties: {status: {type: object}}}}")
	s.DefineKind("Gadget", WithStatus)
	kinds := kube.NewKinds(discovery.NewDiscoveryClientForConfigOrDie(s.Identities["bob"].Config))

	group := schema.GroupVersion{Group: s.Expand("$NS.example.com"), Version: "v1"}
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
