package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestReconcilerDropsWhatSyncDropsAndDeletesAllOnlyForAnEmptyList(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.Grant("", `{apiGroups: [""], resources: [secrets], `+ownerVerbs+`}`, OperatorName)
	s.RunNotes("children: [{kind: ConfigMap}, {kind: Secret}]", Starlark("sync", DictatedSync),
		Starlark("finalize", "def finalize(parent, children):\n  return {'finalized': True, 'status': {'archive': 'done'}}\n"))
	secret := func(fields string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: $NS}, ` + fields + `}`
	}
	s.dictate("ChildrenReady", secret("stringData: {a: x, b: x}"))
	s.dictate("ChildrenReady", secret("stringData: {a: x}, immutable: true"))
	s.Expect(s.Live(s.Parse(secret(""))).Object["data"]).To(And(HaveLen(1), HaveKey("a")))
	s.dictate("ChildrenReady", secret("stringData: {c: x}, immutable: true"))
	child := s.Live(s.Parse(secret("")))
	s.Expect(child.Object["data"]).To(And(HaveLen(1), HaveKey("c")))

	note := s.Note("a", "{answer: {status: {only: status}}}")
	s.AwaitCondition(note, "Ready", "ChildrenReady")
	s.Expect(StoredField(note, "status.only")).To(Equal("status"))
	s.Expect(s.Fate(child)).To(Equal(Intact))
	s.dictate("ChildrenReady")
	s.AwaitGone(child)

	s.Patch(note, "{metadata: {finalizers: [interlock.dev/reconciler, example.com/keep]}}")
	s.Remove(note)
	s.Eventually(func() []string { return s.Live(note).GetFinalizers() }).Should(ConsistOf("example.com/keep"))
	s.Expect(StoredField(s.Live(note), "status.archive")).To(Equal("done"))
	s.Patch(note, "{metadata: {finalizers: null}}")
}

func TestReconcilerWorksWithConditionsOfTypeAndStatusAlone(t *testing.T) {
	s := shared(t)
	s.editSchema(s.NoteCRD("Namespaced"), `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
		properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true,
			properties: {conditions: {type: array, items: {type: object, properties: {type: {type: string}, status: {type: string}}}}}}}}}`)
	s.Eventually(func() any {
		probe := s.Note("probe", "{text: one}")
		s.Expect(s.Admin.Kubectl("patch notes.$NS.example.com/probe --subresource status --type merge -p",
			`{"status": {"conditions": [{"type": "A", "status": "True", "reason": "B"}]}}`)).To(ExitZero())
		return StoredField(s.Live(probe), "status.conditions")
	}).Should(ConsistOf(HaveLen(2)))
	// It sends the status back, as servers often do.
	s.RunNotes(OwnsConfigMaps, Starlark("sync", `
def sync(parent, children):
  return {"status": json.decode(json.encode(parent.get("status", {}))), "children": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name}, "data": {"text": parent.spec.text}}]}
`))
	note, child := s.Note("a", "{}"), s.ConfigMap("a")
	awaitStatus := func(conditionType, status string) {
		t.Helper()
		s.Eventually(func() any { return StoredField(s.Live(note), "status.conditions") }).Should(ContainElement(Equal(map[string]any{"type": conditionType, "status": status})))
	}
	awaitStatus("Ready", "False")
	s.Note("a", "{text: one}")
	const target = " notes.$NS.example.com/a"
	s.Expect(s.Admin.Interlock("wait --timeout 30s" + target)).To(ExitZero())
	s.Expect(s.Admin.Interlock("pause" + target)).To(And(ExitZero(), Mention("Confirmed")))
	awaitStatus("Paused", "True")
	s.Patch(note, "{spec: {text: two}}")
	s.AwaitText(child, "one")
	s.Expect(s.Admin.Interlock("resume" + target)).To(ExitZero())
	s.AwaitText(child, "two")
	s.Eventually(func() []string { return s.Live(note).GetFinalizers() }).Should(BeEmpty())
}
