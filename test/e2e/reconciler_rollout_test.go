package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestARolloutHaltsAtAFailingChildAcrossARestart(t *testing.T) {
	s := exclusive(t)
	s.NoteCRD("Namespaced")
	s.WidgetCRD("Namespaced")
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [create, get, list, watch, patch, delete]}`, OperatorName)
	r := s.RunNotes(`children: [{group: $NS.example.com, kind: Widget, update: RollingInPlace, statusChecks: {conditions: [{type: Ready, status: "True"}]}}]`, Starlark("sync", `
def sync(parent, children):
  return {"children": [{"apiVersion": parent.apiVersion, "kind": "Widget", "metadata": {"name": name}, "spec": {"text": parent.spec.text}} for name in ["c", "b", "a"]]}`))
	note := s.Note("a", "{text: one}")
	s.AwaitCondition(note, "Updated", "OnLatestRevision")

	widget := func(name string) Object {
		return s.Live(s.Parse(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: ` + name + `, namespace: $NS}}`))
	}
	// The kind has no status subresource, so the report itself makes a generation.
	report := func(name, ready string) {
		w := widget(name)
		s.Patch(w, fmt.Sprintf(`{status: {observedGeneration: %d, conditions: [{type: Ready, status: %q}]}}`, w.GetGeneration()+1, ready))
	}
	awaitHalt := func(message string, texts ...string) {
		t.Helper()
		s.Eventually(func() string { return s.AwaitCondition(note, "Updated", "RolloutWaiting") }).Should(ContainSubstring(message))
		s.Expect([]any{StoredField(widget("c"), "spec.text"), StoredField(widget("b"), "spec.text"), StoredField(widget("a"), "spec.text")}).To(HaveExactElements(texts))
	}
	for _, name := range []string{"a", "b", "c"} {
		report(name, "True")
	}
	s.AwaitCondition(note, "Ready", "ChildrenReady")

	s.Patch(note, "{spec: {text: two}}")
	awaitHalt("Widget c: its status is of an earlier generation", "two", "one", "one")
	s.AwaitCondition(note, "Ready", "RollingOut")
	report("c", "True")
	awaitHalt("2 of 3 children are updated; waiting for Widget b", "two", "two", "one")

	s.Expect(s.operator.Stop(t.Context())).To(Succeed())
	report("b", "False")
	s.startOperator()
	awaitHalt("Widget b: its condition Ready is False", "two", "two", "one")

	s.Patch(note, "{spec: {text: three}}")
	awaitHalt("1 of 3 children are updated; waiting for Widget b", "two", "three", "one")
	report("b", "True")
	awaitHalt("waiting for Widget c", "three", "three", "one")
	report("c", "True")
	s.AwaitCondition(note, "Updated", "OnLatestRevision")
	report("a", "True")
	s.AwaitCondition(note, "Ready", "ChildrenReady")
	s.Expect(StoredField(widget("a"), "spec.text")).To(Equal("three"))
	s.Remove(r)
	s.AwaitGone(r)
}
