package pending

import (
	"encoding/json"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/change"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// Whoever may edit an object can write its annotation.
func FuzzARecordThatIsReadCanBeStoredAgain(f *testing.F) {
	const head = `{"version":1,"object":{"group":"apps","kind":"Deployment","name":"web"},"events":`
	f.Add(head + `[{"event":"BeforeUpdate","hooks":["a","b"],"user":"bob","base":"7","edited":true,"revert":{"spec":null},"until":"2027-01-01T00:00:00Z"}]}`)
	f.Add(head + `[{"event":"BeforeScaleDown","hooks":["a"],"from":3},{"event":"BeforeDelete","hooks":[]},{"event":"BeforeDelete"}]}`)
	f.Add(head + `[{"event":"BeforeScaleUp"},{"event":"AfterReady"},{"event":"BeforeUpdate","revert":[]}]}`)
	f.Add(`{"version":2}`)
	f.Fuzz(func(t *testing.T, annotation string) {
		g := NewWithT(t)
		object := pausedFor(g, Event{Event: v1alpha1.BeforeUpdate, Hooks: []string{"a"}})
		kube.Annotate(object, Key, annotation)
		record, err := Read(object)
		if err != nil || len(annotation) > maxRevert/6 { // above that, escapes could make a revert too large to keep
			return
		}
		for i, e := range record.Events {
			g.Expect(change.Precedes(e.Event)).To(BeTrue(), "%q is no event that pauses an object", e.Event)
			g.Expect(record.Find(e.Event)).To(BeIdenticalTo(&record.Events[i]), "%s is listed twice", e.Event)
			g.Expect(change.Scales(e.Event) && e.From == nil).To(BeFalse(), "%s has no count to start from", e.Event)
		}
		if len(record.Events) > 0 {
			record.write(object)
			again, err := Read(object)
			g.Expect(err).NotTo(HaveOccurred())
			want, _ := json.Marshal(record.Events)
			g.Expect(json.Marshal(again.Events)).To(Equal(want))
		}
	})
}

func FuzzAPointCanBeSetOverAnyAnnotation(f *testing.F) {
	for _, annotation := range []string{`{"point":"PreShutdown","hooks":["a"],"base":"7"}`, `{"point":"BeforeDelete"}`, "null", "x"} {
		f.Add(annotation)
	}
	var point profile.Point
	point.Name, point.AnnotationPrefix = "PreShutdown", "example.com"
	f.Fuzz(func(t *testing.T, annotation string) {
		g, object := NewWithT(t), &unstructured.Unstructured{}
		object.SetAnnotations(map[string]string{PointKey(point): annotation})
		for _, read := range Points(object) {
			g.Expect(change.Precedes(read.Point)).To(BeFalse(), "an annotation would start a run for %s", read.Point)
		}
		SetPoint(object, point, []string{"flush"})
		g.Expect(Points(object)).To(ConsistOf(And(HaveField("Point", v1alpha1.Event("PreShutdown")), HaveField("Hooks", ConsistOf("flush")))))
		SetPoint(object, point, nil)
		g.Expect(object.GetAnnotations()).To(BeEmpty())
	})
}
