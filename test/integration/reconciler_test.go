package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestReconcilerMakesRepairsAndLeavesItsChildren(t *testing.T) {
	s := shared(t)
	r := s.Reconciler("notes", NoteParent+", children: [{kind: ConfigMap}], "+Starlark("sync", NoteSync))
	s.AwaitCondition(r, "Ready", "KindMissing")
	s.NoteCRD("Namespaced")
	s.AwaitCondition(r, "Ready", "Running")

	note, child := s.Note("a", "{text: one}"), s.ConfigMap("a")
	s.Expect(s.Admin.Interlock("wait notes.$NS.example.com/a")).To(ExitZero())
	s.Expect(s.Refresh(child)).To(Succeed())
	s.Expect(child.GetOwnerReferences()).To(ConsistOf(HaveField("UID", note.GetUID())))
	s.Expect(s.Refresh(note)).To(Succeed())
	s.Expect(note.Object["status"]).To(And(HaveKeyWithValue("seen", "one"), HaveKeyWithValue("observedGeneration", int64(1))))

	s.Patch(child, "{data: {text: drifted}}")
	s.AwaitText(child, "one")
	s.Remove(child)
	s.AwaitText(child, "one")

	s.Expect(s.Admin.Interlock("pause notes.$NS.example.com/a")).To(And(ExitZero(), Mention("Confirmed")))
	s.Patch(note, "{spec: {text: two}}")
	s.AwaitCondition(note, "Paused", "Paused")
	s.AwaitText(child, "one")
	s.Expect(s.Admin.Interlock("resume notes.$NS.example.com/a")).To(ExitZero())
	s.AwaitText(child, "two")

	s.Remove(r)
	s.AwaitGone(r)
	s.Expect([]string{s.Fate(note), s.Fate(child)}).To(HaveEach(Intact))
}
