package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

const (
	configMapRights = `{apiGroups: [""], resources: [configmaps], ` + ownerVerbs + `}`
	// finalizeChildren answers finalized at once, and so relies on its last response being applied.
	finalizeChildren = "def finalize(parent, children):\n  return {'children': [], 'finalized': True}\n"
)

func (s *scenario) awaitField(o Object, path string, want OmegaMatcher) {
	s.T.Helper()
	s.Eventually(func() (any, error) {
		err := s.Refresh(o)
		return StoredField(o, path), err
	}).Should(want, "%s of %s %s", path, o.GetKind(), o.GetName())
}

// decorating is a decorator that attaches a ConfigMap, and adds a label and a condition. It also tries to take over the status.
func decorating(name string) string {
	return Starlark("sync", `
def sync(object, attachments):
  return {
    "labels": {"`+name+`": str(len(attachments["ConfigMap.v1"])), "stale": None},
    "status": {"replicas": 99, "conditions": [{"type": "`+name+`", "status": "True"}, {"type": "Available", "status": "False"}, {"type": "Ready", "status": "True"}]},
    "attachments": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": object.metadata.name + "-`+name+`"}}],
  }`)
}

func TestDecoratorsShareADeploymentWithItsController(t *testing.T) {
	s := shared(t)
	s.Grant("", configMapRights, OperatorName)
	s.Grant("", `{apiGroups: [apps], resources: [deployments, deployments/status], verbs: [get, list, watch, patch]}`, OperatorName)
	chosen, other := s.Workload("Deployment", "chosen", 1), s.Workload("Deployment", "other", 0)
	s.Expect(s.Admin.Interlock("wait deployment/chosen")).To(ExitZero())
	s.Patch(chosen, `{metadata: {labels: {team: $NS, stale: x}, annotations: {backup: "at 3:00, daily"}}}`)

	const parent = "mode: Decorator, " + OwnsConfigMaps + ", parent: {group: apps, kind: Deployment, labelSelector: {matchLabels: {team: $NS}}"
	backup := s.Reconciler("backup", parent+`, annotationSelector: {matchAnnotations: {backup: "at 3:00, daily"}}}, `+decorating("backup")+", "+
		Starlark("finalize", "def finalize(object, attachments):\n  return {'attachments': [], 'labels': {'backup': None}, 'status': {}, 'finalized': True}"))
	audit := s.Reconciler("audit", parent+"}, "+decorating("audit")+", "+Starlark("finalize", "def finalize(object, attachments):\n  return {}"))
	s.awaitField(chosen, "metadata.labels", And(HaveKeyWithValue("backup", "1"), HaveKeyWithValue("audit", "1"), Not(HaveKey("stale"))))
	withCondition := func(name string) OmegaMatcher {
		return ContainElement(And(HaveKeyWithValue("type", name), HaveKeyWithValue("status", "True")))
	}
	s.awaitField(chosen, "status.conditions", And(withCondition("backup"), withCondition("audit"), withCondition("Available"), Not(withCondition("Ready"))))
	s.Expect(StoredField(chosen, "status.replicas")).To(BeEquivalentTo(1))
	s.AwaitEvent(chosen, "Warning", "StatusIgnored", "replicas, condition Available, condition Ready")
	s.Expect(s.Admin.Interlock("wait deployment/chosen")).To(ExitZero())
	s.Expect(s.Admin.Kubectl("get profile reconciler-$NS-backup")).To(FailWith("NotFound"))
	s.Expect(s.Live(other).GetFinalizers()).To(BeEmpty())

	ofBackup, ofAudit := s.Live(s.ConfigMap("chosen-backup")), s.Live(s.ConfigMap("chosen-audit"))
	s.Patch(chosen, "{metadata: {annotations: {backup: null}}}")
	s.awaitField(chosen, "metadata.finalizers", ConsistOf("decorator.interlock.dev/"+audit.GetName()))
	s.Expect([]string{s.Fate(ofBackup), s.Fate(ofAudit)}).To(HaveExactElements(Gone, Intact))
	s.Expect(chosen.GetLabels()).NotTo(HaveKey("backup"))
	s.Expect(StoredField(chosen, "status.conditions")).To(And(withCondition("audit"), Not(withCondition("backup"))))

	s.Expect(s.Admin.Kubectl("patch reconciler "+backup.GetName()+" --type merge -p", `{"spec": {"mode": "Composite"}}`)).To(FailWith("mode cannot be changed"))
	s.Remove(chosen)
	s.Expect(s.Fate(chosen)).To(Equal(Terminating))
	s.Remove(audit)
	s.AwaitGone(chosen)
}

func TestADecoratorAndACompositeReconcilerKeepApart(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.RunNotes(OwnsConfigMaps, Starlark("sync", NoteSync))
	s.Reconciler("audit", "mode: Decorator, "+NoteParent+", "+OwnsConfigMaps+", "+decorating("audit"))
	note := s.Note("a", "{text: one}")
	s.awaitField(note, "metadata.labels", HaveKeyWithValue("audit", "1"))
	attachment := s.Live(s.ConfigMap("a-audit"))
	s.AwaitCondition(s.Note("a", "{text: two}"), "Ready", "ChildrenReady")
	s.AwaitText(s.ConfigMap("a"), "two")
	s.AwaitEvent(note, "Warning", "StatusIgnored", "condition audit")
	s.Expect(s.Fate(attachment)).To(Equal(Intact))

	s.Reconciler("broken", "mode: Decorator, "+NoteParent+", "+Starlark("sync", "def sync(object, attachments):\n  return {'children': []}"))
	s.AwaitEvent(note, "Warning", "SyncFailed", "the keys are labels, annotations, status, attachments")
}

func TestReconcilersWithSelectorsShareAKind(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	run := func(name string, more string) Object {
		return s.Reconciler(name, "parent: {group: $NS.example.com, kind: Note, labelSelector: {matchLabels: {"+name+": x}}}, "+OwnsConfigMaps+", "+more+Starlark("sync", `
def sync(parent, children):
  return {"status": {"by": "`+name+`"}, "children": [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": parent.metadata.name}, "data": {"text": "`+name+`"}}]}`))
	}
	note := func(name, labels string) Object {
		return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Note, metadata: {name: ` + name + `, namespace: $NS, labels: {` + labels + `}}}`)
	}

	// Narrowing the Reconciler of a whole kind finalizes nothing.
	s.Reconciler("blue", NoteParent+", "+OwnsConfigMaps+", "+Starlark("finalize", finalizeChildren)+", "+Starlark("sync", NoteSync))
	early := s.Note("early", "{text: one}")
	s.AwaitCondition(early, "Ready", "ChildrenReady")
	green := run("green", "")
	s.Expect(s.AwaitCondition(green, "Ready", "Conflict")).To(ContainSubstring("labelSelector"))
	blue := run("blue", Starlark("finalize", finalizeChildren)+", ")
	s.AwaitCondition(green, "Ready", "Running")
	s.AwaitCondition(early, "Ready", "NotSelected")
	s.Expect(early.GetFinalizers()).To(BeEmpty())
	s.AwaitText(s.ConfigMap("early"), "one")

	both, second := note("both", "blue: x, green: x"), note("second", "green: x")
	s.awaitSyncBy(both, "blue")
	s.awaitSyncBy(second, "green")
	s.AwaitEvent(both, "Warning", "AlreadyHeld", blue.GetName()+" has it")
	s.Expect(s.Admin.Interlock("wait note.$NS.example.com/both note.$NS.example.com/second")).To(ExitZero())

	// The holder keeps a parent that an older Reconciler comes to select. With no finalize, the child goes over with it.
	kept := s.Live(s.ConfigMap("second"))
	s.Patch(second, "{metadata: {labels: {blue: x}}}")
	s.AwaitEvent(second, "Warning", "AlreadyHeld", green.GetName()+" has it")
	s.Patch(second, "{metadata: {labels: {green: null}}}")
	s.AwaitText(s.ConfigMap("second"), "blue")
	s.Expect(s.Fate(kept)).To(Equal(Intact))

	finalized := s.Live(s.ConfigMap("both"))
	s.Expect(s.Admin.Interlock("pause note.$NS.example.com/both")).To(ExitZero())
	s.Patch(both, "{metadata: {labels: {blue: null}}}")
	s.Patch(second, "{spec: {later: true}}")
	s.AwaitCondition(second, "Ready", "ChildrenReady")
	s.Expect(s.Fate(finalized)).To(Equal(Intact), "a paused parent does not change hands")
	s.Expect(s.Admin.Interlock("resume note.$NS.example.com/both")).To(ExitZero())
	s.AwaitText(s.ConfigMap("both"), "green")
	s.Expect(s.Fate(finalized)).To(Equal(Gone))

	s.Remove(green)
	s.AwaitGone(green)
	s.Expect(s.Live(both).GetAnnotations()).NotTo(HaveKey("interlock.dev/reconciler"))
	s.Expect(s.Live(second).GetFinalizers()).To(HaveLen(1))
}

func TestRelatedObjectsStayInTheParentsNamespace(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.WidgetCRD("Namespaced")
	spec := []string{
		Starlark("customize", "def customize(parent):\n  return {'relatedResources': [parent.spec.rule]}"),
		Starlark("sync", "def sync(parent, children, related):\n  return {'status': {'by': ' '.join(sorted([name for group in related.values() for name, _ in group.items()]))}}"),
	}
	r := s.RunNotes(spec...)
	widget := func(namespace, name string) Object {
		return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: ` + name + `, namespace: ` + namespace + `, labels: {use: x}}}`)
	}
	elsewhere := s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-other}}`)
	widget("$NS-other", "theirs")
	items := widget("$NS", "items")

	const widgets = "apiVersion: $NS.example.com/v1, resource: widgets"
	note := s.Note("a", "{rule: {"+widgets+", labelSelector: {matchLabels: {use: x}}}}")
	s.Expect(s.AwaitCondition(note, "Ready", "SyncFailed")).To(ContainSubstring(`resources: ["widgets"], verbs: ["list", "watch"]`))
	s.Expect(s.AwaitCondition(r, "Ready", "Forbidden")).To(ContainSubstring(`resources: ["widgets"]`))
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], verbs: [list, watch]}`, OperatorName)
	s.awaitSyncBy(note, "items")
	s.AwaitCondition(r, "Ready", "Running")

	more := widget("$NS", "more")
	s.awaitSyncBy(note, "items more")
	s.Patch(items, "{metadata: {labels: {use: null}}}")
	s.awaitSyncBy(note, "more")
	s.Remove(more)
	s.awaitSyncBy(note, "")

	nosy := s.Note("nosy", "{rule: {"+widgets+", namespace: $NS-other}}")
	s.Expect(s.AwaitCondition(nosy, "Ready", "SyncFailed")).To(ContainSubstring("only its own namespace"))
	byLabel := s.Note("by-label", "{rule: {"+widgets+", namespaceSelector: {matchLabels: {shared: $NS}}}}")
	s.RunNotes(append(spec, "relatedScope: Cluster")...)
	s.awaitSyncBy(nosy, s.Expand("$NS-other/theirs"))
	s.awaitSyncBy(byLabel, "")
	s.Patch(elsewhere, "{metadata: {labels: {shared: $NS}}}")
	s.awaitSyncBy(byLabel, s.Expand("$NS-other/theirs"))
}

func TestADecoratorLeavesAnObjectAloneWhileItIsMoved(t *testing.T) {
	s := shared(t)
	s.Grant("", configMapRights, OperatorName)
	s.Grant("", `{apiGroups: [apps], resources: [deployments, deployments/status], verbs: [get, list, watch, patch]}`, OperatorName)
	s.Reconciler("backup", "mode: Decorator, "+OwnsConfigMaps+", parent: {group: apps, kind: Deployment, labelSelector: {matchLabels: {team: $NS}}}, "+decorating("backup"))
	moving, settled := s.Workload("Deployment", "moving", 0), s.Workload("Deployment", "settled", 0)
	s.Patch(moving, `{metadata: {labels: {team: $NS}, annotations: {interlock.dev/move: id/digest}}}`)
	s.Patch(settled, `{metadata: {labels: {team: $NS}}}`)
	s.awaitField(settled, "metadata.labels", HaveKeyWithValue("backup", "1"))
	s.Expect(s.Refresh(s.ConfigMap("moving-backup"))).To(MatchError(ContainSubstring("not found")))

	s.Patch(moving, `{metadata: {annotations: {interlock.dev/move: null}}}`)
	s.awaitField(moving, "metadata.labels", HaveKeyWithValue("backup", "1"))
}
