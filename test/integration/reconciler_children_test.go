package integration

import (
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/watch"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

// ban has admission refuse the creation of a ConfigMap whose text is "banned".
func (s *scenario) ban() {
	s.T.Helper()
	policy := s.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS-words}, spec: {
		matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
			resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]},
		validations: [{expression: "object.?data.text.orValue('') != 'banned'", reason: Forbidden, message: that text is banned}]}}`)
	binding := s.Apply(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS-words},
		spec: {policyName: $NS-words, validationActions: [Deny]}}`)
	s.T.Cleanup(func() { s.Remove(binding); s.Remove(policy) })
	probe := s.Parse(textChild("probe", "banned"))
	probe.SetNamespace(s.NS)
	s.Eventually(func() error { return s.Client.Create(s.T.Context(), probe.DeepCopy(), client.DryRunAll) }).Should(MatchError(ContainSubstring("text is banned")))
}

func TestReconcilerChangesNothingOnABadResponseAndNothingThatIsNotItsOwn(t *testing.T) {
	s := shared(t)
	crd := s.NoteCRD("Namespaced")
	s.WidgetCRD("Cluster")
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, OperatorName)
	s.editSchema(crd, `subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true,
		properties: {status: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {size: {type: integer}}}}}}`)
	s.ban()
	s.RunNotes("children: [{kind: ConfigMap}, {group: $NS.example.com, kind: Widget}]", Starlark("sync", DictatedSync))

	s.dictate("ChildrenReady", textChild("first", "one"), textChild("second", "one"))
	first, second, theirs := s.Live(s.ConfigMap("first")), s.Live(s.ConfigMap("second")), s.Unguarded("theirs")
	expectUntouched := func(why string) {
		t.Helper()
		for _, o := range []Object{first, second, theirs} {
			s.Expect(s.Live(o).GetResourceVersion()).To(Equal(o.GetResourceVersion()), "%s after %s", o.GetName(), why)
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
	note := s.Note("a", "{other: 1}")
	s.Expect(s.AwaitCondition(note, "Ready", "SyncFailed")).To(MatchRegexp(`(line |:)3\b`))
	s.Expect(note.Object["status"]).To(HaveKey("saw"), "the last good status stays")
	expectUntouched("a script that fails")

	// The finalizer keeps it from the garbage collector, which finds no such owner in that namespace.
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}`, `{apiVersion: v1, kind: ConfigMap, metadata: {name: forged, namespace: $NS-tenant,
		finalizers: [example.com/keep], ownerReferences: [{apiVersion: $NS.example.com/v1, kind: Note, name: a, controller: true, uid: `+string(note.GetUID())+`}]}}`)
	s.dictate("ChildrenReady", textChild("first", "two"))
	s.AwaitGone(second)
	s.Eventually(func() any { return StoredField(s.Live(note), "status.saw") }).Should(ConsistOf("first"))
	s.AwaitText(first, "two")

	note = s.Note("a", "{answer: {status: {size: large}, children: []}}")
	s.Expect(s.AwaitCondition(note, "Ready", "SyncFailed")).To(ContainSubstring("status.size"))
	s.Expect(s.Fate(first)).To(Equal(Intact))
}

func TestReconcilerRecreatesOrLeavesAChildAsItsKindSays(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.WidgetCRD("Namespaced")
	s.Grant("", `{apiGroups: [$NS.example.com], resources: [widgets], `+ownerVerbs+`}`, OperatorName)
	s.RunNotes("children: [{kind: ConfigMap, update: Recreate}, {group: $NS.example.com, kind: Widget, update: OnDelete}]", Starlark("sync", DictatedSync))
	children := func(text, key string) []string {
		return []string{textChild("plain", text),
			`{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {` + key + `: ` + text + `}}`,
			`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w}, data: {text: ` + text + `}}`}
	}
	s.dictate("ChildrenReady", children("one", "text")...)
	plain, fixed := s.Live(s.ConfigMap("plain")), s.Live(s.ConfigMap("fixed"))
	widget := s.Live(s.Parse(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: w, namespace: $NS}}`))

	s.Expect(s.dictate("ChildRefused", children("two", "'no key'")...)).To(ContainSubstring("no key"))
	s.ban()
	s.Expect(s.dictate("ChildRefused", children("banned", "text")[:1]...)).To(ContainSubstring("text is banned"))
	s.Expect([]string{s.Fate(plain), s.Fate(fixed)}).To(HaveEach(Intact), "nothing goes for a successor that would be refused")

	s.dictate("ChildrenReady", children("two", "text")...)
	s.Expect([]string{s.Fate(plain), s.Fate(fixed)}).To(HaveEach(Gone))
	s.Expect([]any{s.Live(plain).Object["data"], s.Live(fixed).Object["data"]}).To(HaveEach(HaveKeyWithValue("text", "two")))
	s.AwaitText(widget, "one")
	s.Remove(widget)
	s.AwaitText(widget, "two")
}

// Admission adds tolerations to a new Pod, so none is ever as sync wants it.
func TestReconcilerKeepsAPodThatAdmissionHasChanged(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.Grant("", `{apiGroups: [""], resources: [pods], `+ownerVerbs+`}`, OperatorName)
	want := func(image string) string {
		return `{apiVersion: v1, kind: Pod, metadata: {name: p}, spec: {containers: [{name: c, image: ` + image + `}], tolerations: [{key: k, operator: Exists}]}}`
	}
	s.RunNotes("children: [{kind: Pod, update: Recreate}, {kind: ConfigMap}]", Starlark("sync", DictatedSync))
	s.dictate("ChildrenReady", want("one"))
	pod := s.Live(s.Parse(`{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: $NS}}`))
	s.Expect(StoredField(pod, "spec.tolerations")).To(HaveLen(3))
	s.dictate("ChildrenReady", want("one"), textChild("other", "x"))
	s.Expect(s.Fate(pod)).To(Equal(Intact))
	s.dictate("ChildrenReady", want("two"))
	s.AwaitGone(pod)
}

func TestReconcilerParentsFollowTheirDeploymentThroughWaitPauseAndHooks(t *testing.T) {
	s := shared(t)
	s.NoteCRD("Namespaced")
	s.Grant("", `{apiGroups: [apps], resources: [deployments], `+ownerVerbs+`}`, OperatorName)
	const deployments = "children: [{group: apps, kind: Deployment}]"
	sync := Starlark("sync", `
def sync(parent, children):
  labels = {"app": parent.metadata.name}
  return {"children": [{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": parent.metadata.name}, "spec": {
    "selector": {"matchLabels": labels}, "template": {"metadata": {"labels": labels},
    "spec": {"schedulerName": parent.spec.scheduler, "containers": [{"name": "c", "image": parent.spec.image}]}}}}]}
`)
	r := s.RunNotes(deployments, sync)
	const target = " notes.$NS.example.com/web"
	child := s.Parse(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: $NS}}`)
	image := func() any { return StoredField(s.Live(child), "spec.template.spec.containers") }
	paused := func() bool { return StoredField(s.Live(child), "spec.paused") != nil }
	expectRolledOut := func(name string) {
		t.Helper()
		s.Expect(s.Admin.Interlock("wait" + target)).To(ExitZero())
		live := s.Live(child)
		s.Expect(image()).To(ConsistOf(HaveKeyWithValue("image", name)))
		s.Expect(live.Object["status"]).To(And(HaveKeyWithValue("observedGeneration", live.GetGeneration()), HaveKeyWithValue("updatedReplicas", int64(1))))
	}
	note := s.Note("web", "{image: one, scheduler: default-scheduler}")
	expectRolledOut("one")

	// The rollout cannot end, so a Ready at this generation could only have come from the old Deployment.
	watcher, err := client.NewWithWatch(s.Config, client.Options{})
	s.Expect(err).NotTo(HaveOccurred())
	// With no version, the watch ends in an error if the API server's cache of the kind is behind etcd.
	changes, err := watcher.Watch(t.Context(), s.NoteList(), &client.ListOptions{Raw: &metav1.ListOptions{ResourceVersion: "0"}})
	s.Expect(err).NotTo(HaveOccurred())
	defer changes.Stop()
	s.Patch(note, "{spec: {scheduler: absent}}")
	s.Expect(s.AwaitCondition(note, "Ready", "ChildNotReady")).To(ContainSubstring("Deployment web is Progressing"))
	for change := range changes.ResultChan() {
		s.Expect(change.Type).NotTo(Equal(watch.Error), "%v", change.Object)
		if seen := change.Object.(Object); StoredField(seen, "status.observedGeneration") == note.GetGeneration() {
			s.Expect(StoredField(seen, "status.conditions")).To(ContainElement(HaveKeyWithValue("reason", "ChildNotReady")))
			break
		}
	}

	hook := s.StoredHook("sign-off", "BeforeUpdate", "target: {group: $NS.example.com, kind: Note}", ByReconcile, Approval)
	s.Expect(s.Admin.Kubectl("patch"+target+" --type merge -p", `{"spec": {"image": "two", "scheduler": "default-scheduler"}}`)).To(ExitZero())
	s.AwaitCondition(note, "Paused", "Paused")
	s.Expect(paused()).To(BeTrue())
	s.Expect(image()).To(ConsistOf(HaveKeyWithValue("image", "one")))
	s.SettleStored("approve", note, "BeforeUpdate")
	expectRolledOut("two")
	s.Remove(hook)

	s.Expect(s.Admin.Interlock("pause" + target)).To(ExitZero())
	s.Expect(paused()).To(BeTrue())
	s.Expect(s.Admin.Interlock("resume" + target)).To(ExitZero())
	s.Eventually(paused).Should(BeFalse())

	// From here the parent alone holds its child, and nothing else would release it.
	s.Patch(note, "{metadata: {annotations: {interlock.dev/paused: 'true'}}}")
	s.Eventually(paused).Should(BeTrue())
	s.RunNotes("children: [{kind: ConfigMap}]", sync)
	s.Expect(paused()).To(BeFalse(), "its kind is no longer declared")
	s.RunNotes(deployments, sync)
	s.Eventually(paused).Should(BeTrue())
	s.Expect(s.Live(note).GetFinalizers()).To(ContainElement("interlock.dev/reconciler"))
	s.Remove(r)
	s.AwaitGone(r)
	s.Expect(s.Live(note).GetFinalizers()).To(BeEmpty())
	s.Expect(paused()).To(BeFalse())
	s.Expect(s.Held(child)).To(BeFalse())
}
