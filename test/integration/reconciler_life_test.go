package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) awaitSyncBy(parent Object, text string) {
	s.T.Helper()
	s.Eventually(func() any { return StoredField(s.Live(parent), "status.by") }).Should(Equal(text))
}

// https://github.com/metacontroller/metacontroller/issues/68
func TestReconcilerSaysWhyItDoesNotRun(t *testing.T) {
	s := shared(t)
	for reason, spec := range map[string]string{
		"UnsuitableKind": "parent: {group: apps, kind: DaemonSet}, " + SayingSync("x"),
		"InvalidScript":  "parent: {group: $NS.example.com, kind: Other}, " + Starlark("sync", "def sync(:"),
	} {
		r := s.Reconciler("bad", spec)
		s.AwaitCondition(r, "Ready", reason)
		s.Expect(s.Admin.Kubectl("get profile reconciler-$NS-bad")).To(FailWith("NotFound"))
	}

	crd := s.WidgetCRD("Namespaced")
	spec := "parent: {group: $NS.example.com, kind: Widget}, " + SayingSync("x")
	r := s.Reconciler("widgets", spec)
	s.Expect(s.AwaitCondition(r, "Ready", "Forbidden")).To(And(ContainSubstring("widgets/status"), ContainSubstring("patch")))
	s.Expect(s.Admin.Kubectl("get reconcilers $NS-widgets").Output).To(MatchRegexp(`NAME +PARENT +CHILDREN +READY +REASON +AGE +MESSAGE\n\S+ +Widget +False +Forbidden .*widgets/status`))
	s.Remove(r)
	s.AwaitGone(r)

	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets, widgets/status], verbs: [get, list, watch, patch]}`, OperatorName)
	r = s.Reconciler("widgets", spec)
	s.Expect(s.AwaitCondition(r, "Ready", "UnsuitableKind")).To(ContainSubstring("no status subresource"))
	s.editSchema(crd, FitForParents)
	s.AwaitCondition(r, "Ready", "Running")
	s.editSchema(crd, "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}")
	s.Expect(s.AwaitCondition(r, "Ready", "UnsuitableKind")).To(ContainSubstring("would drop status.observedGeneration"))
	s.editSchema(crd, FitForParents)
	s.awaitSyncBy(s.Widget("w"), "x")
}

// https://github.com/metacontroller/metacontroller/issues/1062
func TestReconcilersReplaceAndSucceedEachOther(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.editSchema(s.WidgetCRD("Namespaced"), FitForParents)
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets, widgets/status], verbs: [get, list, watch, patch]}`, OperatorName)
	note, widget := s.Note("a", "{}"), s.Widget("w")
	first := s.RunNotes(OwnsConfigMaps, SayingSync("one"), FinalizeAtOnce)
	s.awaitSyncBy(note, "one")
	s.Expect(s.Admin.Kubectl("get reconcilers $NS-notes").Output).To(MatchRegexp(`Note +ConfigMap +True +Running`))
	second := s.Reconciler("another", NoteParent+", "+SayingSync("second"))
	s.Expect(s.AwaitCondition(second, "Ready", "Conflict")).To(ContainSubstring(first.GetName()))

	// Were its finalizer taken off for a moment, a parent whose finalize never ends would be gone.
	never := Starlark("finalize", "def finalize(parent, children):\n  return {}\n")
	s.RunNotes(SayingSync("two"), never)
	s.awaitSyncBy(note, "two")
	leaving := s.Note("leaving", "{}")
	s.awaitSyncBy(leaving, "two")
	s.Remove(leaving)
	s.AwaitCondition(leaving, "Ready", "Finalizing")
	s.RunNotes(SayingSync("three"), never)
	s.awaitSyncBy(note, "three")
	// Two can have taken on one kind, after a restore or a close race. The loser must not let the winner's parents go.
	rival := s.Reconciler("rival", NoteParent+", "+SayingSync("rival"))
	s.AwaitCondition(rival, "Ready", "Conflict")
	s.Patch(rival, "{metadata: {finalizers: [interlock.dev/reconciler]}}")
	s.Expect(s.Admin.Kubectl("patch reconciler $NS-rival --subresource status --type merge -p",
		s.Expand(`{"status": {"parent": {"group": "$NS.example.com", "kind": "Note", "name": "notes", "namespaced": true}}}`))).To(ExitZero())
	s.Remove(rival)
	s.AwaitGone(rival)
	s.Expect(s.Fate(leaving)).To(Equal(Terminating))

	s.Reconciler("notes", "parent: {group: $NS.example.com, kind: Widget}, "+SayingSync("moved")+", "+never)
	s.awaitSyncBy(widget, "moved")
	s.awaitSyncBy(note, "second")
	s.Expect(s.Fate(leaving)).To(Equal(Gone))
	s.Expect(s.Live(note).GetFinalizers()).To(BeEmpty())
	s.AwaitCondition(first, "Ready", "Running")
	s.Expect(s.Admin.Kubectl("get profile reconciler-$NS-notes -o jsonpath={.spec.kinds[*].kind}").Output).To(Equal("Widget"))

	s.Expect(s.Live(widget).GetFinalizers()).To(HaveLen(1))
	s.Remove(first)
	s.AwaitGone(first)
	s.Expect(s.Live(widget).GetFinalizers()).To(BeEmpty())
	s.Expect(s.Admin.Kubectl("get profile reconciler-$NS-notes")).To(FailWith("NotFound"))
}
