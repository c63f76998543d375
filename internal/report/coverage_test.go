package report

import (
	"errors"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/condition"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/pkg/engine"
)

func resource(group, kind string, namespaced bool, categories ...string) kube.Resource {
	return kube.Resource{
		GroupVersionResource: schema.GroupVersionResource{Group: group, Version: "v1", Resource: kind},
		Kind:                 kind, Namespaced: namespaced, Verbs: []string{"list", "watch"}, Categories: categories,
	}
}

var served = []kube.Resource{
	resource("", "Namespace", false), resource("", "Pod", true), resource("apps", "ReplicaSet", true), resource("example.com", "Widget", true, "toys"),
	resource("", "Secret", true), resource("", "Event", true), resource("events.k8s.io", "Event", true),
	resource("interlock.dev", "Hook", false), resource("admissionregistration.k8s.io", "MutatingWebhookConfiguration", false),
	{Kind: "Binding", Namespaced: true, Verbs: []string{"create"}},
}

// profilesOf names the Profiles a, b, c.
func profilesOf(t *testing.T, specs ...string) []v1alpha1.Profile {
	t.Helper()
	profiles := make([]v1alpha1.Profile, len(specs))
	for i, spec := range specs {
		p := &profiles[i]
		p.Name = string(rune('a' + i))
		p.UID = types.UID(p.Name)
		NewWithT(t).Expect(yaml.UnmarshalStrict([]byte("{"+spec+"}"), &p.Spec)).To(Succeed())
	}
	return profiles
}

const (
	widgets    = "kinds: [{group: example.com, kind: Widget}]"
	everything = "kinds: [{group: '*', kind: '*'}]"
)

func TestCoverage(t *testing.T) {
	for name, tc := range map[string]struct{ specs, want []string }{
		"no report covers nothing":   {[]string{everything}, nil},
		"a category":                 {[]string{"kinds: [{category: toys}], report: All"}, []string{"Widget All a"}},
		"names decide among equals":  {[]string{widgets + ", report: Annotated", widgets + ", report: All"}, []string{"Widget Annotated a"}},
		"report is looked up apart":  {[]string{widgets + ", ready: {cel: {ready: 'true'}}", "kinds: [{group: '*.com', kind: '*'}], report: All"}, []string{"Widget All b"}},
		"a Secret, even if named so": {[]string{"kinds: [{kind: Secret}], report: All"}, nil},
		"a wildcard spares some kinds, and yields to an exact one": {
			[]string{everything + ", report: All", widgets + ", report: Annotated"},
			[]string{"Namespace All a", "Pod All a", "ReplicaSet All a", "Widget Annotated b"},
		},
	} {
		var got []string
		covered := coverageOf(profilesOf(t, tc.specs...), served)
		for _, k := range covered {
			got = append(got, k.Kind+" "+string(k.mode)+" "+k.profile)
		}
		NewWithT(t).Expect(got).To(Equal(tc.want), name)
	}
}

func TestOnlyAKindsOwnRuleRestartsItsReporter(t *testing.T) {
	g := NewWithT(t)
	profiles := profilesOf(t, widgets+", report: All", widgets+", ready: {cel: {ready: 'true'}}", "kinds: [{kind: Pod}], ready: {cel: {ready: 'true'}}")
	revision := func() string {
		covered := coverageOf(profiles, served)
		return covered[0].revision
	}
	first := revision()
	profiles[2].Generation++
	g.Expect(revision()).To(Equal(first))
	profiles[1].Generation++
	g.Expect(revision()).NotTo(Equal(first))
}

func TestCovers(t *testing.T) {
	namespaces, pods := served[0], served[1]
	for _, tc := range []struct {
		kind     coveredKind
		metadata string
		want     bool
	}{
		{coveredKind{Resource: pods, mode: "All"}, "namespace: shop, name: exempt", true},
		{coveredKind{Resource: pods, mode: "All"}, "namespace: exempt", false},
		{coveredKind{Resource: namespaces, mode: "All"}, "name: exempt", false},
		{coveredKind{Resource: pods, mode: "Annotated"}, "namespace: shop", false},
		{coveredKind{Resource: pods, mode: "Annotated"}, "namespace: shop, annotations: {interlock.dev/ready-cel: 'true'}", true},
	} {
		object := parse(t, "{apiVersion: v1, kind: "+tc.kind.Kind+", metadata: {"+tc.metadata+"}}")
		NewWithT(t).Expect(tc.kind.covers(object, []string{"exempt"})).To(Equal(tc.want), "%+v", tc)
	}
}

func TestReadyCondition(t *testing.T) {
	widget, pod := served[3].GroupKind(), served[1].GroupKind()
	resolve := func(kind schema.GroupKind) (kube.Resource, error) {
		for _, r := range served {
			if r.GroupKind() == kind {
				return r, nil
			}
		}
		if kind.Group == "down.example.com" {
			return kube.Resource{}, errors.New("no answer")
		}
		return kube.Resource{}, kube.ErrNoSuchKind
	}
	type states = map[schema.GroupKind]engine.Status
	running, disarmed := states{widget: {State: engine.Running}}, condition.Disarmed("by alice")

	for _, tc := range []struct {
		spec      string
		reporters states
		webhooks  *condition.Problem
		want      string
	}{
		{widgets, nil, disarmed, "^True Accepted"},
		{"kinds: [{kind: Secret}, {category: none}, {group: none.example.com, kind: '*'}]", nil, nil, "^True Accepted"},
		{widgets + ", ready: {cel: {ready: 'object.'}}", nil, nil, "^False InvalidRule .*ready: line 1, column 8"},
		{"kinds: [{kind: Pod}, {kind: Gadget}]", nil, nil, `^False NoSuchKind .*spec.kinds\[1\]`},
		{"kinds: [{group: down.example.com, kind: Gadget}]", nil, nil, "^False DiscoveryFailed no answer"},
		{"kinds: [{kind: Secret}], report: All", nil, nil, "^False NeverReported Secret"},
		{"kinds: [{category: none}], report: All", nil, nil, "^True NothingToReport"},
		{widgets + ", report: All", running, nil, "^True Reporting .* Widget.example.com$"},
		{widgets + ", report: All", running, disarmed, "^False Disarmed .*interlock rearm"},
		{widgets + ", report: All", states{widget: {State: engine.Starting}}, nil, "^False Starting"},
		{
			"kinds: [{kind: Pod}, {category: toys}], report: All", states{pod: {State: engine.Starting}, widget: {State: engine.Forbidden, Message: "RULES"}}, nil,
			"^False MissingRights Widget.example.com .*RULES.*aggregate-to-operator.* Nor are Pod$",
		},
	} {
		profiles := profilesOf(t, tc.spec)
		covered := coverageOf(profiles, served)
		ready := facts{resolve, covered, tc.reporters, tc.webhooks}.statusOf(&profiles[0]).Conditions[0]
		NewWithT(t).Expect(string(ready.Status)+" "+ready.Reason+" "+ready.Message).To(MatchRegexp(tc.want), tc.spec)
	}
}

func coverageOf(profiles []v1alpha1.Profile, resources []kube.Resource) []coveredKind {
	var compiled []*profile.Profile
	for i := range profiles {
		compiled = append(compiled, profile.FromCluster(&profiles[i]))
	}
	return coverage(profiles, profile.NewSet(nil, compiled), resources)
}
