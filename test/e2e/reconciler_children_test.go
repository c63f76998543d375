package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// ban has admission refuse the creation of a ConfigMap whose text is "banned".
func (s *stage) ban() {
	s.t.Helper()
	policy := s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS-words}, spec: {
		matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
			resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]},
		validations: [{expression: "object.?data.text.orValue('') != 'banned'", reason: Forbidden, message: that text is banned}]}}`)
	binding := s.apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS-words},
		spec: {policyName: $NS-words, validationActions: [Deny]}}`)
	s.t.Cleanup(func() { s.remove(binding); s.remove(policy) })
	probe := s.parse(textChild("probe", "banned"))
	probe.SetNamespace(s.ns)
	s.Eventually(func() error { return s.client.Create(s.t.Context(), probe.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("text is banned")))
}

func TestReconcilerChangesNothingOnABadAnswerAndNothingThatIsNotItsOwn(t *testing.T) {
	s := shared(t)
	crd := s.noteCRD("Namespaced")
	s.widgetCRD("Cluster")
	s.grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, operatorName)
	s.editSchema(crd, `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
		properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {size: {type: integer}}}}}}`)
	s.ban()
	s.runNotes("children: [{kind: ConfigMap}, {group: $NS.example.com, kind: Widget}]", starlark("sync", dictatedSync))

	s.dictate("ChildrenReady", textChild("first", "one"), textChild("second", "one"))
	first, second, theirs := s.live(s.configMap("first")), s.live(s.configMap("second")), s.unguarded("theirs")
	expectUntouched := func(why string) {
		t.Helper()
		for _, o := range []object{first, second, theirs} {
			s.Expect(s.live(o).GetResourceVersion()).To(Equal(o.GetResourceVersion()), "%s after %s", o.GetName(), why)
		}
	}
	for _, bad := range []struct{ child, reason, message string }{
		{`{apiVersion: v1, kind: Secret, metadata: {name: x}}`, "SyncFailed", "not among the Reconciler's spec.children"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: x, namespace: default}}`, "SyncFailed", "must stay in its parent's"},
		{`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: x}}`, "SyncFailed", "cluster-scoped"},
		{textChild("Capital", "x"), "ChildRefused", "RFC 1123"},
		{`{apiVersion: v1, kind: ConfigMap, metadata: {name: x}, dtaa: {}}`, "ChildRefused", "dtaa"},
		{textChild("x", "banned"), "ChildRefused", "that text is banned"},
		{textChild("theirs", "x"), "ChildNotOurs", "left alone"},
	} {
		s.Expect(s.dictate(bad.reason, textChild("first", "two"), bad.child)).To(ContainSubstring(bad.message))
		expectUntouched(bad.child)
	}
	note := s.note("a", "{other: 1}")
	s.Expect(s.awaitCondition(note, "Ready", "SyncFailed")).To(MatchRegexp(`(line |:)3\b`))
	s.Expect(note.Object["status"]).To(HaveKey("saw"), "the last good status stays")
	expectUntouched("a script that fails")

	// The finalizer keeps it from the garbage collector, which finds no such owner in that namespace.
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}`, `{apiVersion: v1, kind: ConfigMap, metadata: {name: forged, namespace: $NS-tenant,
		finalizers: [example.com/keep], ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Note, name: a, controller: true, uid: `+string(note.GetUID())+`}]}}`)
	s.dictate("ChildrenReady", textChild("first", "two"))
	s.awaitGone(second)
	s.Eventually(func() any { return storedField(s.live(note), "status.saw") }).Should(ConsistOf("first"))
	s.awaitText(first, "two")

	note = s.note("a", "{answer: {status: {size: large}, children: []}}")
	s.Expect(s.awaitCondition(note, "Ready", "SyncFailed")).To(ContainSubstring("status.size"))
	s.Expect(s.fate(first)).To(Equal(intact))
}

func TestReconcilerRecreatesOrLeavesAChildAsItsKindSays(t *testing.T) {
	s := shared(t)
	s.noteCRD("Namespaced")
	s.widgetCRD("Namespaced")
	s.grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, operatorName)
	s.runNotes("children: [{kind: ConfigMap, update: Recreate}, {group: $NS.example.com, kind: Widget, update: OnDelete}]", starlark("sync", dictatedSync))
	children := func(text, key string) []string {
		return []string{textChild("plain", text),
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {` + key + `: ` + text + `}}`,
			`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w}, data: {text: ` + text + `}}`}
	}
	s.dictate("ChildrenReady", children("one", "text")...)
	plain, fixed := s.live(s.configMap("plain")), s.live(s.configMap("fixed"))
	widget := s.live(s.parse(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS}}`))

	s.Expect(s.dictate("ChildRefused", children("two", "'no key'")...)).To(ContainSubstring("no key"))
	s.ban()
	s.Expect(s.dictate("ChildRefused", children("banned", "text")[:1]...)).To(ContainSubstring("text is banned"))
	s.Expect([]string{s.fate(plain), s.fate(fixed)}).To(HaveEach(intact), "nothing goes for a successor that would be refused")

	s.dictate("ChildrenReady", children("two", "text")...)
	s.Expect([]string{s.fate(plain), s.fate(fixed)}).To(HaveEach(gone))
	s.Expect([]any{s.live(plain).Object["data"], s.live(fixed).Object["data"]}).To(HaveEach(HaveKeyWithValue("text", "two")))
	s.awaitText(widget, "one")
	s.remove(widget)
	s.awaitText(widget, "two")
}

// Admission adds tolerations to a new Pod, so none is ever as sync wants it.
func TestReconcilerKeepsAPodThatAdmissionHasChanged(t *testing.T) {
	s := shared(t)
	s.noteCRD("Namespaced")
	s.grant("", `{apiGroups: [""], resources: [pods], `+ownerVerbs+`}`, operatorName)
	want := func(image string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: ` + image + `}], tolerations: [{key: k, operator: Exists}]}}`
	}
	s.runNotes("children: [{kind: Pod, update: Recreate}, {kind: ConfigMap}]", starlark("sync", dictatedSync))
	s.dictate("ChildrenReady", want("one"))
	pod := s.live(s.parse(`{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: $NS}}`))
	s.Expect(storedField(pod, "spec.tolerations")).To(HaveLen(3))
	s.dictate("ChildrenReady", want("one"), textChild("other", "x"))
	s.Expect(s.fate(pod)).To(Equal(intact))
	s.dictate("ChildrenReady", want("two"))
	s.awaitGone(pod)
}

func TestReconcilerParentsFollowTheirDeploymentThroughWaitPauseAndHooks(t *testing.T) {
	s := shared(t)
	s.noteCRD("Namespaced")
	s.grant("", `{apiGroups: [apps], resources: [deployments], `+ownerVerbs+`}`, operatorName)
	const deployments = "children: [{group: apps, kind: Deployment}]"
	sync := starlark("sync", `
def sync(parent, children):
  labels = {"app": parent.metadata.name}
  return {"children": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": parent.metadata.name}, "spec": {
    "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels},
    "spec": {"schedulerName": parent.spec.scheduler, "containers": [{"name": "c", "image": parent.spec.image}]}}}}]}
`)
	r := s.runNotes(deployments, sync)
	const target = " notes.$NS.example.com/web"
	child := s.parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}}`)
	image := func() any { return storedField(s.live(child), "spec.template.spec.containers") }
	paused := func() bool { return storedField(s.live(child), "spec.paused") != nil }
	expectRolledOut := func(name string) {
		t.Helper()
		s.Expect(s.admin.interlock("wait" + target)).To(succeed())
		live := s.live(child)
		s.Expect(image()).To(ConsistOf(HaveKeyWithValue("image", name)))
		s.Expect(live.Object["status"]).To(And(HaveKeyWithValue("observedGeneration", live.GetGeneration()), HaveKeyWithValue("updatedReplicas", int64(1))))
	}
	note := s.note("web", "{image: one, scheduler: default-scheduler}")
	expectRolledOut("one")

	// The rollout cannot end, so a Ready at this generation could only have come from the old Deployment.
	watcher, err := client.NewWithWatch(s.Config, client.Options{})
	s.Expect(err).NotTo(HaveOccurred())
	// With no version, the watch ends in an error if the API server's cache of the kind is behind etcd.
	changes, err := watcher.Watch(t.Context(), s.noteList(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	s.Expect(err).NotTo(HaveOccurred())
	defer changes.Stop()
	s.patch(note, "{spec: {scheduler: absent}}")
	s.Expect(s.awaitCondition(note, "Ready", "ChildNotReady")).To(ContainSubstring("Deployment web is Progressing"))
	for change := range changes.ResultChan() {
		s.Expect(change.Type).NotTo(Equal(watch.Error), "%v", change.Object)
		if seen := change.Object.(object); storedField(seen, "status.observedGeneration") == note.GetGeneration() {
			s.Expect(storedField(seen, "status.conditions")).To(ContainElement(HaveKeyWithValue("reason", "ChildNotReady")))
			break
		}
	}

	hook := s.storedHook("sign-off", "BeforeUpdate", "target: {group: $NS.example.com, kind: Note}", byReconcile, approval)
	s.Expect(s.admin.kubectl("patch"+target+" --type merge -p", `{"spec": {"image": "two", "scheduler": "default-scheduler"}}`)).To(succeed())
	s.awaitCondition(note, "Paused", "Paused")
	s.Expect(paused()).To(BeTrue())
	s.Expect(image()).To(ConsistOf(HaveKeyWithValue("image", "one")))
	s.settleStored("approve", note, "BeforeUpdate")
	expectRolledOut("two")
	s.remove(hook)

	s.Expect(s.admin.interlock("pause" + target)).To(succeed())
	s.Expect(paused()).To(BeTrue())
	s.Expect(s.admin.interlock("resume" + target)).To(succeed())
	s.Eventually(paused).Should(BeFalse())

	// From here the parent alone holds its child, and nothing else would release it.
	s.patch(note, "{metadata: {annotations: {interlock.dev/paused: 'true'}}}")
	s.Eventually(paused).Should(BeTrue())
	s.runNotes("children: [{kind: ConfigMap}]", sync)
	s.Expect(paused()).To(BeFalse(), "its kind is no longer declared")
	s.runNotes(deployments, sync)
	s.Eventually(paused).Should(BeTrue())
	s.Expect(s.live(note).GetFinalizers()).To(ContainElement("interlock.dev/reconciler"))
	s.remove(r)
	s.awaitGone(r)
	s.Expect(s.live(note).GetFinalizers()).To(BeEmpty())
	s.Expect(paused()).To(BeFalse())
	s.Expect(s.held(child)).To(BeFalse())
}
