package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestReconcilerMakesRepairsAndLeavesItsChildren(t *testing.T) {
	s := shared(t)
	r := s.reconciler("notes", noteParent+", children: [{kind: ConfigMap}], "+starlark("sync", noteSync))
	s.awaitCondition(r, "Ready", "KindMissing")
	s.noteCRD("Namespaced")
	s.awaitCondition(r, "Ready", "Running")

	note, child := s.note("a", "{text: one}"), s.configMap("a")
	s.Expect(s.admin.interlock("wait notes.$NS.example.com/a")).To(succeed())
	s.Expect(s.refresh(child)).To(Succeed())
	s.Expect(child.GetOwnerReferences()).To(ConsistOf(HaveField("UID", note.GetUID())))
	s.Expect(s.refresh(note)).To(Succeed())
	s.Expect(note.Object["status"]).To(And(HaveKeyWithValue("seen", "one"), HaveKeyWithValue("observedGeneration", int64(1))))

	s.patch(child, "{data: {text: drifted}}")
	s.awaitText(child, "one")
	s.remove(child)
	s.awaitText(child, "one")

	s.Expect(s.admin.interlock("pause notes.$NS.example.com/a")).To(And(succeed(), mention("Confirmed")))
	s.patch(note, "{spec: {text: two}}")
	s.awaitCondition(note, "Paused", "Paused")
	s.awaitText(child, "one")
	s.Expect(s.admin.interlock("resume notes.$NS.example.com/a")).To(succeed())
	s.awaitText(child, "two")

	s.remove(r)
	s.awaitGone(r)
	s.Expect([]string{s.fate(note), s.fate(child)}).To(HaveEach(intact))
}
