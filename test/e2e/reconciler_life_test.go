package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"
)

const (
	ownsConfigMaps = "children: [{kind: ConfigMap}]"
	fitForParents  = "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}"
)

var finalizeAtOnce = starlark("finalize", "def finalize(parent, children):\n  return {'finalized': True}\n")

func sayingSync(text string) string {
	return starlark("sync", "def sync(parent, children):\n  return {'status': {'by': '"+text+"'}}\n")
}

func (s *stage) awaitSyncBy(parent object, text string) {
	s.t.Helper()
	s.Eventually(func() any { return storedField(s.live(parent), "status.by") }).Should(Equal(text))
}

// https://github.com/metacontroller/metacontroller/issues/68
func TestReconcilerSaysWhyItDoesNotRun(t *testing.T) {
	s := shared(t)
	for reason, spec := range map[string]string{
		"UnsuitableKind": "parent: {group: apps, kind: DaemonSet}, " + sayingSync("x"),
		"InvalidScript":  "parent: {group: $NS.example.com, kind: Other}, " + starlark("sync", "def sync(:"),
	} {
		r := s.reconciler("bad", spec)
		s.awaitCondition(r, "Ready", reason)
		s.Expect(s.admin.kubectl("get profile reconciler-$NS-bad")).To(failWith("NotFound"))
	}

	crd := s.widgetCRD("Namespaced")
	spec := "parent: {group: $NS.example.com, kind: Widget}, " + sayingSync("x")
	r := s.reconciler("widgets", spec)
	s.Expect(s.awaitCondition(r, "Ready", "Forbidden")).To(And(ContainSubstring("widgets/status"), ContainSubstring("patch")))
	s.Expect(s.admin.kubectl("get reconcilers $NS-widgets").Output).To(MatchRegexp(`NAME +PARENT +CHILDREN +READY +REASON +AGE +MESSAGE\n\S+ +Widget +False +Forbidden .*widgets/status`))
	s.remove(r)
	s.awaitGone(r)

	s.grant("", `{apiGroups: [$NS.example.com], resources: [widgets, widgets/status], verbs: [get, list, watch, patch]}`, operatorName)
	r = s.reconciler("widgets", spec)
	s.Expect(s.awaitCondition(r, "Ready", "UnsuitableKind")).To(ContainSubstring("no status subresource"))
	s.editSchema(crd, fitForParents)
	s.awaitCondition(r, "Ready", "Running")
	s.editSchema(crd, "subresources: {status: {}}, schema: {openAPIV3Schema: {type: object}}")
	s.Expect(s.awaitCondition(r, "Ready", "UnsuitableKind")).To(ContainSubstring("would drop status.observedGeneration"))
	s.editSchema(crd, fitForParents)
	s.awaitSyncBy(s.widget("w"), "x")
}

// https://github.com/metacontroller/metacontroller/issues/1062
func TestReconcilersReplaceAndSucceedEachOther(t *testing.T) {
	s := shared(t)
	s.noteCRD("Namespaced")
	s.editSchema(s.widgetCRD("Namespaced"), fitForParents)
	s.grant("", `{apiGroups: [$NS.example.com], resources: [widgets, widgets/status], verbs: [get, list, watch, patch]}`, operatorName)
	note, widget := s.note("a", "{}"), s.widget("w")
	first := s.runNotes(ownsConfigMaps, sayingSync("one"), finalizeAtOnce)
	s.awaitSyncBy(note, "one")
	s.Expect(s.admin.kubectl("get reconcilers $NS-notes").Output).To(MatchRegexp(`Note +ConfigMap +True +Running`))
	second := s.reconciler("another", noteParent+", "+sayingSync("second"))
	s.Expect(s.awaitCondition(second, "Ready", "Conflict")).To(ContainSubstring(first.GetName()))

	// Were its finalizer taken off for a moment, a parent whose finalize never ends would be gone.
	never := starlark("finalize", "def finalize(parent, children):\n  return {}\n")
	s.runNotes(sayingSync("two"), never)
	s.awaitSyncBy(note, "two")
	leaving := s.note("leaving", "{}")
	s.awaitSyncBy(leaving, "two")
	s.remove(leaving)
	s.awaitCondition(leaving, "Ready", "Finalizing")
	s.runNotes(sayingSync("three"), never)
	s.awaitSyncBy(note, "three")
	// Two can have taken on one kind, after a restore or a close race. The loser must not let the winner's parents go.
	rival := s.reconciler("rival", noteParent+", "+sayingSync("rival"))
	s.awaitCondition(rival, "Ready", "Conflict")
	s.patch(rival, "{metadata: {finalizers: [interlock.dev/reconciler]}}")
	s.Expect(s.admin.kubectl("patch reconciler $NS-rival --subresource status --type merge -p",
		s.expand(`{"status": {"parent": {"group": "$NS.example.com", "kind": "Note", "name": "notes", "namespaced": true}}}`))).To(succeed())
	s.remove(rival)
	s.awaitGone(rival)
	s.Expect(s.fate(leaving)).To(Equal(terminating))

	s.reconciler("notes", "parent: {group: $NS.example.com, kind: Widget}, "+sayingSync("moved")+", "+never)
	s.awaitSyncBy(widget, "moved")
	s.awaitSyncBy(note, "second")
	s.Expect(s.fate(leaving)).To(Equal(gone))
	s.Expect(s.live(note).GetFinalizers()).To(BeEmpty())
	s.awaitCondition(first, "Ready", "Running")
	s.Expect(s.admin.kubectl("get profile reconciler-$NS-notes -o jsonpath={.spec.kinds[*].kind}").Output).To(Equal("Widget"))

	s.Expect(s.live(widget).GetFinalizers()).To(HaveLen(1))
	s.remove(first)
	s.awaitGone(first)
	s.Expect(s.live(widget).GetFinalizers()).To(BeEmpty())
	s.Expect(s.admin.kubectl("get profile reconciler-$NS-notes")).To(failWith("NotFound"))
}

func (s *stage) goroutines() float64 {
	s.t.Helper()
	response, err := http.Get("http://" + s.operator.MetricsAddress + "/metrics")
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.Expect(err).NotTo(HaveOccurred())
	return sumOf(string(page), "go_goroutines")
}

// https://github.com/kubernetes/kubernetes/issues/84494
// https://github.com/kubernetes/kubernetes/pull/142039
func TestReconcilersRideOutLostKindsRestartsAndDisarmAndLeaveNothing(t *testing.T) {
	s := exclusive(t)
	crd := s.noteCRD("Namespaced")
	r := s.runNotes(ownsConfigMaps, starlark("sync", noteSync), finalizeAtOnce)
	s.awaitCondition(s.note("a", "{text: one}"), "Ready", "ChildrenReady")
	s.remove(crd)
	s.awaitGone(crd) // which takes a finalize
	s.awaitCondition(r, "Ready", "KindMissing")
	logged := len(s.operator.Log())

	const watches = `apiserver_longrunning_requests\{.*resource="configmaps",scope="cluster".*verb="WATCH"`
	s.grant("", `{apiGroups: [rounds.$NS.example.com], resources: ["*"], verbs: ["*"]}`, operatorName)
	goroutines := s.goroutines()
	s.Expect(goroutines).To(BeNumerically(">", 0))
	for range 2 {
		var crds, reconcilers []object
		for i := range 4 {
			crds = append(crds, s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: k%ds.rounds.$NS.example.com},
				spec: {group: rounds.$NS.example.com, scope: Namespaced, names: {kind: K%[1]d, plural: k%[1]ds}, versions: [{name: v1, served: true, storage: true, %s}]}}`, i, fitForParents)))
			reconcilers = append(reconcilers, s.reconciler(fmt.Sprint("k", i), fmt.Sprintf("parent: {group: rounds.$NS.example.com, kind: K%d}, %s, %s", i, ownsConfigMaps, sayingSync("x"))))
		}
		for _, r := range reconcilers {
			s.awaitCondition(r, "Ready", "Running")
		}
		s.Expect(s.goroutines()).To(BeNumerically(">", goroutines+40))
		open := s.apiServerMetric(watches)
		// Half lose their CRD first, and half their Reconciler.
		all := []object{crds[0], crds[1], reconcilers[0], reconcilers[1], reconcilers[2], reconcilers[3], crds[2], crds[3]}
		for _, o := range all {
			s.remove(o)
		}
		for _, o := range all {
			s.awaitGone(o)
		}
		s.Eventually(s.goroutines).Should(BeNumerically("<=", goroutines+5))
		s.Eventually(s.apiServerMetric).WithArguments(watches).Should(BeNumerically("<", open))
	}
	s.Expect(regexp.MustCompile(`(?i)level=(ERROR|WARN).*\bnotes?\b.*`).FindAllString(s.operator.Log()[logged:], -1)).To(BeEmpty(), "while the kind was missing")

	s.noteCRD("Namespaced")
	note := s.note("b", "{text: two}")
	s.awaitCondition(note, "Ready", "ChildrenReady")
	child := s.live(s.configMap("b"))
	s.Expect(s.operator.Stop(t.Context())).To(Succeed())
	s.Expect(s.live(note).GetFinalizers()).To(HaveLen(1))

	s.disarm()
	s.Expect(append(s.live(note).GetFinalizers(), s.live(r).GetFinalizers()...)).To(BeEmpty())
	s.Expect(s.awaitCondition(r, "Ready", "Disarmed")).To(ContainSubstring("interlock rearm"))
	s.startOperator()
	s.Expect(s.admin.interlock("rearm")).To(succeed())
	s.awaitCondition(r, "Ready", "Running")
	s.Eventually(func() []string { return s.live(note).GetFinalizers() }).Should(HaveLen(1))
	s.awaitCondition(s.note("c", "{text: three}"), "Ready", "ChildrenReady")
	s.Expect(s.live(child).GetResourceVersion()).To(Equal(child.GetResourceVersion()), "a restart changes no child")
	s.remove(r)
	s.awaitGone(r)
}
