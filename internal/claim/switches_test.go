package claim

import (
	"context"
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/profile"
)

type noCategories struct{}

func (noCategories) Categories(context.Context, schema.GroupKind) ([]string, error) { return nil, nil }

func fieldSwitch(path, value string) *v1alpha1.Switch {
	return &v1alpha1.Switch{Field: &v1alpha1.FieldSwitch{Path: path, Value: apiextensionsv1.JSON{Raw: []byte(value)}}}
}

const forgedSpec = "spec: {image: good, replicas: 0, policy: {paused: true}}"

// forged is a Widget whose record has one switch, with one enforced claim unless the holder is the command's.
func forged(t *testing.T, heldSwitch, holder string) *unstructured.Unstructured {
	record := fmt.Sprintf(`{"version":1,"object":{"group":"example.com","kind":"Widget","name":"w"},"switches":[{%s,"holders":[{"holder":%q,"root":{"kind":"","name":""},"since":null,"enforced":%t}]}]}`,
		heldSwitch, holder, holder != DefaultHolder)
	return widget(t, fmt.Sprintf("labels: {%s: 'true'}, annotations: {%s: %q}", Label, Annotation, record), forgedSpec)
}

func TestAForgedRecordWritesNothingButTheSwitch(t *testing.T) {
	const stop = `"path":["spec","replicas"],"value":0,"before":1000`
	switches := Switches{Pause: []profile.Setting{field}, Stop: []profile.Setting{{Path: []string{"spec", "replicas"}, Value: int64(0)}}}
	for name, tc := range map[string]struct{ heldSwitch, holder string }{
		"another field":                {`"path":["spec","image"],"value":"good","before":"evil"`, "pause/p"},
		"another field, for a person":  {`"path":["spec","image"],"value":"good","before":"evil"`, DefaultHolder},
		"the removal of another field": {`"path":["spec","image"],"value":"good"`, "hook/h"},
		"a map in the switch's place":  {`"path":["spec","policy","paused"],"value":true,"before":{"a":1}`, "pause/p"},
		"a list in the switch's place": {`"path":["spec","policy","paused"],"value":true,"before":[1]`, "pause/p"},
		"the stop switch, for a Pause": {stop, "pause/p"},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), forged(t, tc.heldSwitch, tc.holder)
			g.Expect(Enforce(object, widget(t, "", "spec: {image: better, replicas: 1}"), switches)).To(BeFalse())
			g.Expect(Release(object, switches, Any)).To(HaveExactElements(HaveField("Refused", Not(BeNil()))))
			g.Expect(object.Object["spec"]).To(Equal(widget(t, "", forgedSpec).Object["spec"]))
			g.Expect(Read(object)).To(HaveField("Switches", HaveExactElements(HaveField("Claims", HaveExactElements(
				And(HaveField("Holder", DefaultHolder), HaveField("Enforced", false)))))))
		})
	}

	g, stopped := NewWithT(t), forged(t, stop, DefaultHolder)
	g.Expect(Release(stopped, switches, Any)).To(HaveExactElements(HaveField("Refused", BeNil())))
	g.Expect(stopped.Object["spec"]).To(HaveKeyWithValue("replicas", int64(1000)))
}

func TestTakeWritesItsOwnValueAndNotTheRecords(t *testing.T) {
	g, object := NewWithT(t), forged(t, `"path":["metadata","annotations","example.com/policy"],"value":"evil","anyValue":true`, "pause/p")
	g.Expect(Take(object, annotation, first)).Error().To(Succeed())
	g.Expect(annotation.Read(object.Object)).To(Equal(annotation.Value))

	g.Expect(Take(widget(t, "", "spec: {policy: {paused: {a: 1}}}"), field, first)).Error().To(MatchError(ContainSubstring("so it is no switch")))
}

func TestASwitchThatKubectlAppliesAsOnMeanwhileStaysOn(t *testing.T) {
	const on, off = `{"spec":{"policy":{"paused":true}}}`, `{"spec":{}}`
	for name, tc := range map[string]struct {
		before, meanwhile string
		staysOn           bool
	}{
		"applied during the hold":            {off, on, true},
		"applied earlier, and resumed since": {on, on, false},
		"never applied":                      {off, off, false},
		"a copy of the held object":          {off, `{"metadata":{"annotations":{"` + Annotation + `":"{}"}},"spec":{"policy":{"paused":true}}}`, false},
	} {
		t.Run(name, func(t *testing.T) {
			g, object := NewWithT(t), widget(t, "", "")
			lastApplied := []string{"metadata", "annotations", "kubectl.kubernetes.io/last-applied-configuration"}
			g.Expect(set(object, lastApplied, tc.before)).To(Succeed())
			g.Expect(Take(object, field, first)).To(BeNil())
			g.Expect(set(object, lastApplied, tc.meanwhile)).To(Succeed())
			g.Expect(Release(object, known, Any)).To(HaveLen(1))
			g.Expect(field.On(object.Object)).To(Equal(tc.staysOn))
		})
	}
}

func TestTheHistoryKeepsTheNewestSwitchesWithinItsLimit(t *testing.T) {
	g := NewWithT(t)
	withSwitch := func(i int) []v1alpha1.Profile {
		return []v1alpha1.Profile{{}, {Spec: v1alpha1.ProfileSpec{Pause: fieldSwitch(fmt.Sprintf("spec.%0999d", i), "true")}}}
	}
	history := extendHistory(extendHistory(nil, withSwitch(0)), withSwitch(1))
	g.Expect(history).To(HaveLen(2))
	g.Expect(extendHistory(history, withSwitch(0))).To(Equal(history))
	for i := range 100 {
		history = extendHistory(history, withSwitch(i))
	}
	g.Expect(len(formatValue(history))).To(BeNumerically("~", maxHistory-600, 600))
	g.Expect(history[len(history)-1]).To(Equal(withSwitch(99)[1].Spec))
}
