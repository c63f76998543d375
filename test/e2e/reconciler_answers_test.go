package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestReconcilerDropsWhatSyncDropsAndDeletesAllOnlyForAnEmptyList(t *testing.T) {
	s := shared(t)
	s.noteCRD("Namespaced")
	s.grant("", `{apiGroups: [""], resources: [secrets], `+ownerVerbs+`}`, operatorName)
	s.runNotes("children: [{kind: ConfigMap}, {kind: Secret}]", starlark("sync", dictatedSync),
		starlark("finalize", "def finalize(parent, children):\n  return {'finalized': True, 'status': {'archive': 'done'}}\n"))
	secret := func(fields string) string {
		return `{apiVersion: v1, kind: Secret, metadata: {name: keys, namespace: $NS}, ` + fields + `}`
	}
	s.dictate("ChildrenReady", secret("stringData: {a: x, b: x}"))
	s.dictate("ChildrenReady", secret("stringData: {a: x}, immutable: true"))
	s.Expect(s.live(s.parse(secret(""))).Object["data"]).To(And(HaveLen(1), HaveKey("a")))
	s.dictate("ChildrenReady", secret("stringData: {c: x}, immutable: true"))
	child := s.live(s.parse(secret("")))
	s.Expect(child.Object["data"]).To(And(HaveLen(1), HaveKey("c")))

	note := s.note("a", "{answer: {status: {only: status}}}")
	s.awaitCondition(note, "Ready", "ChildrenReady")
	s.Expect(storedField(note, "status.only")).To(Equal("status"))
	s.Expect(s.fate(child)).To(Equal(intact))
	s.dictate("ChildrenReady")
	s.awaitGone(child)

	s.patch(note, "{metadata: {finalizers: [interlock.dev/reconciler, example.com/keep]}}")
	s.remove(note)
	s.Eventually(func() []string { return s.live(note).GetFinalizers() }).Should(ConsistOf("example.com/keep"))
	s.Expect(storedField(s.live(note), "status.archive")).To(Equal("done"))
	s.patch(note, "{metadata: {finalizers: null}}")
}

func TestReconcilerWorksWithConditionsOfTypeAndStatusAlone(t *testing.T) {
	s := shared(t)
	s.editSchema(s.noteCRD("Namespaced"), `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
		properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true,
			properties: {conditions: {type: array, items: {type: object, properties: {type: {type: string}, status: {type: string}}}}}}}}}`)
	s.Eventually(func() any {
		probe := s.note("probe", "{text: one}")
		s.Expect(s.admin.kubectl("patch notes.$NS.example.com/probe --subresource status --type merge -p",
			`{"status": {"conditions": [{"type": "A", "status": "True", "reason": "B"}]}}`)).To(succeed())
		return storedField(s.live(probe), "status.conditions")
	}).Should(ConsistOf(HaveLen(2)))
	// It sends the status back, as servers often do.
	s.runNotes(ownsConfigMaps, starlark("sync", `
def sync(parent, children):
  return {"status": json.decode(json.encode(parent.get("status", {}))), "children": [
    {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name}, "data": {"text": parent.spec.text}}]}
`))
	note, child := s.note("a", "{}"), s.configMap("a")
	awaitStatus := func(conditionType, status string) {
		t.Helper()
		s.Eventually(func() any { return storedField(s.live(note), "status.conditions") }).Should(ContainElement(Equal(map[string]any{"type": conditionType, "status": status})))
	}
	awaitStatus("Ready", "False")
	s.note("a", "{text: one}")
	const target = " notes.$NS.example.com/a"
	s.Expect(s.admin.interlock("wait --timeout 30s" + target)).To(succeed())
	s.Expect(s.admin.interlock("pause" + target)).To(And(succeed(), mention("Confirmed")))
	awaitStatus("Paused", "True")
	s.patch(note, "{spec: {text: two}}")
	s.awaitText(child, "one")
	s.Expect(s.admin.interlock("resume" + target)).To(succeed())
	s.awaitText(child, "two")
	s.Eventually(func() []string { return s.live(note).GetFinalizers() }).Should(BeEmpty())
}
