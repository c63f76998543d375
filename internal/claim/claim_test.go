package claim

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/kube/manifest"
	"interlock.dev/interlock/internal/profile"
)

var (
	field      = profile.Setting{Path: []string{"spec", "policy", "paused"}, Value: true}
	annotation = profile.Setting{Path: []string{"metadata", "annotations", "example.com/policy"}, Value: "skip"}
	presence   = profile.Setting{Path: []string{"metadata", "labels", "example.com/paused"}, Value: "", AnyValue: true}

	known = Switches{Pause: []profile.Setting{field, annotation, presence}}

	first, second = Claim{Holder: "first"}, Claim{Holder: "second"}
)

func widget(t *testing.T, metadata, rest string) *unstructured.Unstructured {
	objects, err := manifest.Read("", strings.NewReader("{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, "+metadata+"}, "+rest+"}"))
	NewWithT(t).Expect(objects, err).To(HaveLen(1))
	return objects[0]
}

func TestTheLastHolderPutsBackExactlyWhatWas(t *testing.T) {
	for name, tc := range map[string]struct {
		setting        profile.Setting
		metadata, rest string
		wasOn          bool
	}{
		"no spec":             {field, "", "", false},
		"an empty spec":       {field, "", "spec: {}", false},
		"an empty parent":     {field, "", "spec: {policy: {}}", false},
		"false":               {field, "", "spec: {policy: {paused: false}}", false},
		"paused":              {field, "", "spec: {policy: {paused: true}}", true},
		"no annotation":       {annotation, "", "", false},
		"an empty annotation": {annotation, "annotations: {example.com/policy: ''}", "", false},
		"another policy":      {annotation, "annotations: {example.com/policy: detach}", "", false},
		"no label":            {presence, "labels: {a: b}", "", false},
		"false, which pauses": {presence, "labels: {example.com/paused: 'false'}", "", true},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), widget(t, tc.metadata, tc.rest)
			original := object.DeepCopy()
			for _, claim := range []Claim{first, second, first} {
				g.Expect(Take(object, tc.setting, claim)).To(BeNil())
			}
			g.Expect(Release(object, known, first.Same)).To(HaveExactElements(HaveField("Remaining", HaveLen(1))))
			g.Expect(tc.setting.On(object.Object)).To(BeTrue())
			g.Expect(Release(object, known, first.Same)).To(BeEmpty())
			g.Expect(Release(object, known, second.Same)).To(HaveExactElements(HaveField("WasOn", tc.wasOn)))
			g.Expect(object).To(Equal(original))
		})
	}
}

func TestOneHolderHasAClaimForEachRoot(t *testing.T) {
	g, object := NewWithT(t), widget(t, "", "")
	left, right := Claim{Holder: "cli", Root: kube.ID{Name: "left"}}, Claim{Holder: "cli", Root: kube.ID{Name: "right"}}
	g.Expect(Take(object, field, left)).To(BeNil())
	g.Expect(Take(object, field, right)).To(BeNil())
	g.Expect(Release(object, known, left.Same)).To(HaveLen(1))
	g.Expect(field.On(object.Object)).To(BeTrue())
}

// Records outlive the release that wrote them. This one must be read for ever.
const recordVersion1 = `{"version":1,"object":{"group":"example.com","kind":"Widget","name":"w"},"switches":[` +
	`{"path":["spec","policy","paused"],"value":true,"madeParents":1,"unowned":true,"holders":[{"holder":"first","root":{"kind":"Namespace","name":"n"},` +
	`"depth":1,"user":"admin","reason":"upgrade","since":"2027-01-02T08:00:00Z","enforced":true}]},` +
	`{"path":["metadata","annotations","example.com/policy"],"value":"skip","anyValue":true,"before":"other","holders":[{"holder":"second","root":{"kind":"Namespace","name":"n"},"since":null}]}]}`

func withRecord(t *testing.T, record string) *unstructured.Unstructured {
	return widget(t, fmt.Sprintf("labels: {%s: 'true'}, annotations: {example.com/policy: other, %s: %q}", Label, Annotation, record), "spec: {policy: {paused: true}}")
}

func TestFormatVersion1(t *testing.T) {
	g, object := NewWithT(t), withRecord(t, recordVersion1)
	record, err := Read(object)
	g.Expect(record.write(object), err).To(Succeed())
	g.Expect(object.GetAnnotations()[Annotation]).To(Equal(recordVersion1))
	g.Expect(Release(object, known, Any)).To(HaveLen(2))
	g.Expect(object).To(Equal(widget(t, "annotations: {example.com/policy: other}", "spec: {}")))
}

func TestARecordThatCannotBeReadIsNeverOverwritten(t *testing.T) {
	for record, want := range map[string]string{
		strings.Replace(recordVersion1, `"version":1`, `"version":2`, 1):                                                                           "use a newer release",
		strings.Replace(recordVersion1, `["spec","policy","paused"]`, `["metadata","name"]`, 1):                                                    "metadata.name cannot be a switch",
		strings.Replace(recordVersion1, `["spec","policy","paused"]`, `[]`, 1):                                                                     "damaged",
		strings.Replace(recordVersion1, `"depth":1`, `"depth":-1`, 1):                                                                              "a depth is negative",
		strings.Replace(recordVersion1, `"holders":[`, `"holders":[`+strings.Repeat("{},", maxClaims), 1):                                          "1 to 64 holders",
		strings.Replace(recordVersion1, `"switches":[`, `"switches":[{"path":["spec","policy","paused"],"value":"other"},`, 1):                     "1 to 64 holders",
		strings.Replace(recordVersion1, `"switches":[`, `"switches":[`+strings.Repeat(`{"path":["a"],"value":1,"holders":[{}]},`, maxSwitches), 1): "more than 8 switches",
		recordVersion1[:40]: "damaged",
		"{}":                "damaged",
	} {
		g, object := NewWithT(t), withRecord(t, record)
		g.Expect(Take(object, field, first)).Error().To(MatchError(ContainSubstring(want)))
		g.Expect(Release(object, known, Any)).Error().To(MatchError(ContainSubstring(want)))
		g.Expect(object).To(Equal(withRecord(t, record)))
	}
}

func TestCopiesOfARecordHoldNothing(t *testing.T) {
	g, child, rolledBack := NewWithT(t), withRecord(t, recordVersion1), withRecord(t, recordVersion1)
	child.SetName("child")
	rolledBack.SetLabels(nil)
	for _, object := range []*unstructured.Unstructured{child, rolledBack} {
		g.Expect(Release(object, known, Any)).To(BeEmpty())
		g.Expect(field.On(object.Object)).To(BeTrue())
	}
}

func TestLimits(t *testing.T) {
	g, object := NewWithT(t), widget(t, "", "")
	for i := range maxClaims {
		g.Expect(Take(object, field, Claim{Holder: fmt.Sprint(i), Reason: strings.Repeat("x", 9000)})).To(BeNil())
	}
	g.Expect(len(object.GetAnnotations()[Annotation])).To(BeNumerically("<", 128<<10))
	g.Expect(Take(object, field, first)).Error().To(MatchError(ContainSubstring("which is the limit")))
	g.Expect(Take(object, profile.Setting{Path: field.Path, Value: "off"}, first)).Error().To(MatchError(ContainSubstring("resume that first")))
	g.Expect(Take(widget(t, "", "spec: {policy: text}"), field, first)).Error().To(MatchError(ContainSubstring("spec.policy is not a map")))

	for i := range maxSwitches - 1 {
		g.Expect(Take(object, profile.Setting{Path: []string{"spec", fmt.Sprint(i)}, Value: true}, first)).To(BeNil())
	}
	g.Expect(Take(object, annotation, first)).Error().To(MatchError(ContainSubstring("switches are held, which is the limit")))
}

func TestEnforce(t *testing.T) {
	g, stored := NewWithT(t), widget(t, "annotations: {example.com/policy: manage}", "")
	fromGit := func() *unstructured.Unstructured {
		return widget(t, "annotations: {example.com/policy: detach}", "spec: {size: 2}")
	}
	g.Expect(Take(stored, annotation, first)).To(BeNil())
	g.Expect(Enforce(stored, fromGit(), known)).To(BeFalse(), "a plain claim yields")

	g.Expect(Take(stored, annotation, Claim{Holder: "pause", Enforced: true})).To(BeNil())
	g.Expect(Enforce(stored, stored.DeepCopy(), known)).To(BeFalse())
	once, twice := fromGit(), fromGit()
	g.Expect(Enforce(stored, once, known)).To(BeTrue())
	g.Expect(annotation.On(once.Object)).To(BeTrue())
	g.Expect(Enforce(once, twice, known)).To(BeTrue())
	g.Expect(twice).To(Equal(once), "the same write again must change nothing")
	g.Expect(Release(twice, known, Any)).To(HaveExactElements(HaveField("Override", BeNil())))
	g.Expect(twice).To(Equal(fromGit()))
}

func TestEnforceKeepsWhatTheWebhookOfHooksDid(t *testing.T) {
	g, stored := NewWithT(t), widget(t, "", "")
	pause, hook := Claim{Holder: "pause/freeze", Enforced: true}, Claim{Holder: HookPrefix + "review", Enforced: true}
	g.Expect(Take(stored, annotation, pause)).To(BeNil())

	next := widget(t, "annotations: {example.com/policy: detach}", "")
	g.Expect(Enforce(stored, next, known)).To(BeTrue())
	g.Expect(Take(next, annotation, hook)).To(BeNil())
	g.Expect(Enforce(stored, next, known)).To(BeFalse(), "both the new claim and the value to put back must stay")
	g.Expect(Hooks(next)).To(Equal([]string{"review"}))

	for name, edit := range map[string]func(*unstructured.Unstructured){
		"a claim is gone": func(o *unstructured.Unstructured) { g.Expect(Release(o, known, pause.Same)).To(HaveLen(1)) },
		"a claim is not enforced": func(o *unstructured.Unstructured) {
			g.Expect(Take(o, annotation, Claim{Holder: pause.Holder})).To(BeNil())
		},
		"another holder is new": func(o *unstructured.Unstructured) { g.Expect(Take(o, annotation, first)).To(BeNil()) },
	} {
		forged := next.DeepCopy()
		edit(forged)
		g.Expect(Enforce(stored, forged, known)).To(BeTrue(), name)
		g.Expect(forged).To(Equal(stored), name)
	}
}

func FuzzRecord(f *testing.F) {
	f.Add(recordVersion1)
	f.Fuzz(func(t *testing.T, record string) {
		object := widget(t, "labels: {"+Label+": 'true'}", "spec: {policy: {paused: true}}")
		object.SetAnnotations(map[string]string{Annotation: record})
		if _, err := Take(object, field, first); err == nil {
			NewWithT(t).Expect(Release(object, known, Any)).NotTo(BeEmpty())
			NewWithT(t).Expect(object.GetName()).To(Equal("w"))
		}
	})
}
