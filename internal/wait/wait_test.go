package wait

import (
	"fmt"
	"os"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// nowhere keeps a Pod from being scheduled.
const nowhere = "nodeSelector: {gpu: none}"

func deployment(name, pod string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %s}, spec: {replicas: 2, selector: {matchLabels: {app: %[1]s}},
  template: {metadata: {labels: {app: %[1]s}}, spec: {containers: [{name: main, image: shop}], %s}}}}`, name, pod)
}

func job(name, spec, pod string) string {
	return fmt.Sprintf(`{apiVersion: batch/v1, kind: Job, metadata: {name: %s},
  spec: {template: {spec: {restartPolicy: Never, containers: [{name: main, image: shop}], %s}}, %s}}`, name, pod, spec)
}

// https://github.com/kubernetes/kubectl/issues/962
func TestStatusFromBeforeAnEditIsNotBelieved(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	observed := func(n int) string {
		return fmt.Sprintf(`spec: {size: 2}, status: {observedGeneration: %d, conditions: [{type: Ready, status: "True"}]}`, n)
	}
	s.apply(widget("a", observed(1)))
	s.start("wait widget/a --timeout 0").exits(0)
	s.kubectl(`patch widget a --type merge -p {"spec":{"size":1}}`)

	waits := []process{s.start("wait widget/a"), s.start("wait widget/a --for condition=Ready")}
	for _, p := range waits {
		p.says("stale: it is about generation 1, and the object is at 2")
	}
	s.kubectl(`patch widget a --type merge -p {"status":{"observedGeneration":3}}`) // which is itself a generation
	for _, p := range waits {
		p.exits(0)
	}
}

// https://github.com/kubernetes/kubernetes/issues/83242
func TestObjectsMayArriveLate(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("wait widgets -l app=shop --timeout 0").exits(3).says("no object of type widgets matches app=shop")
	byName := s.start("wait job/migrate").says("job.batch/migrate: Missing: does not exist")
	byLabel := s.start("wait widgets,jobs -l app=shop").says("no object of type widgets or jobs matches")

	s.apply(job("migrate", "", ""), widget("a", unready))
	byName.exits(0).prints("job.batch/migrate +Ready +is complete")
	byLabel.says("widget.example.com/a: Progressing")
	s.apply(widget("a", ready))
	byLabel.exits(0).prints(`^OBJECT.*\nwidget.example.com/a +Ready.*\n$`)
}

// https://github.com/kubernetes/kubernetes/issues/100248
func TestAFailedJobEndsTheWaitAtOnce(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(job("migrate", "activeDeadlineSeconds: 1", nowhere), widget("a", unready))
	s.start("wait widget/a job/migrate --timeout 40m").exits(1).says("error: job.batch/migrate in test-.* has failed: DeadlineExceeded")
	s.start("wait job/migrate --for condition=Complete --timeout 40m").exits(1).says("DeadlineExceeded")
	s.start("wait widget/a --fail-on condition=Broken --fail-on condition=Ready=False").exits(1).says(`Ready=False \(Starting\)`)
}

// https://github.com/fluxcd/kustomize-controller/issues/387
func TestNoStatusIsReadyOnlyForKindsThatHaveNone(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", "spec: {}"), "{apiVersion: v1, kind: ConfigMap, metadata: {name: b}}")
	s.Expect(s.start("wait widget/a cm/b --timeout 0 -o json").exits(3).states()).To(Equal([]string{"a Progressing", "b Ready"}))

	late := s.start("wait -f -", object("Note", "c", "spec: {}")).says("does not serve this kind")
	s.define("Note", false)
	s.apply(object("Note", "c", "spec: {}"))
	late.exits(0).prints("its kind has no status")
}

func TestARolloutNamesItsStuckPod(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(deployment("web", ""))
	s.start("wait -f -", deployment("web", "")).exits(0).prints("2 of 2 replicas are available")
	s.start("status deploy web --tree").exits(0).prints(`\ndeployment.apps/web +Ready.*\n└─replicaset.apps/web-.*\n  ├─pod/web-.* Ready.*\n  └─pod/web-.*\n$`)

	s.apply(deployment("web", nowhere))
	p := s.start("wait deploy/web").says("Pod web-.*: Unschedulable")
	s.Eventually(func() string {
		return string(s.start("wait pods --field-selector status.phase=Pending --timeout 0").exits(3).stdout.Contents())
	}).Should(MatchRegexp(`pod/web-.* Unschedulable.*\n +event: FailedScheduling`))
	s.apply(deployment("web", ""))
	p.exits(0)
}

func TestAllMustBeDoneAtTheSameMoment(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", ready), widget("b", unready), widget("c", unready))
	p := s.start("wait widgets --all -o json").says("/c: Progressing")
	s.kubectl("delete widget c")
	s.apply(widget("a", unready), widget("b", ready))
	p.says("/b: Ready")
	s.apply(widget("a", ready))
	s.Expect(p.exits(0).states()).To(Equal([]string{"a Ready", "b Ready"}))
}

func TestATimeoutAndAnInterruptNameWhatIsLeft(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", unready), widget("b", ready), job("later", "suspend: true", ""))
	s.start("wait widget a b c --timeout 5s").exits(3).says("error: timed out after 5s: 1 of 3 objects done").
		prints(`^OBJECT.*\nwidget.example.com/a +Progressing .*Starting.*\nwidget.example.com/c +Missing .*\n$`)

	p := s.start("wait job/later").says("Suspended")
	s.Expect(p.cmd.Process.Signal(os.Interrupt)).To(Succeed())
	p.exits(1).says("error: interrupted").prints("job.batch/later +Suspended")
	s.start("wait job/later --accept Suspended").exits(0)
}

func TestWaitingForDeletion(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.start("wait widget/a --for delete").exits(0)
	s.start("wait widgets --all --for delete").exits(0)
	s.start("wait -f - --for delete", object("Unheard", "a", "")).exits(0)
	s.start("wait wodget/a --for delete").exits(2).says(`no type "wodget"`)

	s.apply(widget("a", unready), widget("b", unready))
	named := s.start("wait widget a b --for delete").says("/b: .*not being deleted")
	selected := s.start("wait widgets --all --for delete").says("/b: ")
	barred := s.start("wait widgets --all --fail-on delete").says("/b: ")
	s.kubectl("delete widget a")
	barred.exits(1).says("/a in .* has failed: was deleted")
	s.apply(widget("a", "spec: {again: true}"))
	s.kubectl("delete widget b")
	named.exits(0) // a name that is taken again was deleted all the same
	s.kubectl("delete widget a")
	selected.exits(0)
}

func TestAManifestMayAskNotToBeWaitedFor(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	exempt := func(kind string) string {
		return `{apiVersion: example.com/v1, kind: ` + kind + `, metadata: {name: a, annotations: {kapp.k14s.io/disable-wait: ""}}}`
	}
	s.start("wait -f -", exempt("Widget"), exempt("Unheard")).exits(0).prints("is not waited for")
	s.start("status -f -", exempt("Widget")).exits(0).prints("Missing")
}

func TestAScriptIsRunAgainWhenDescendantsChange(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	const rules = `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: children}, spec: {kinds: [{group: example.com, kind: Widget}], ready: {starlark:
  "def is_done(r, associated): return {'done': len(associated) == 2, 'successful': True, 'message': 'has %d' % len(associated)}"}}}`
	own := func(owner, kind, name string) {
		uid := s.kubectl("get -o jsonpath={.metadata.uid} " + owner)
		ownerKind, ownerName, _ := strings.Cut(owner, "/")
		version := map[string]string{"Widget": "example.com/v1", "ConfigMap": "v1"}[ownerKind]
		s.apply(fmt.Sprintf("{apiVersion: v1, kind: %s, metadata: {name: %s, ownerReferences: [{apiVersion: %s, kind: %s, name: %s, uid: %q}]}}",
			kind, name, version, ownerKind, ownerName, uid))
	}
	s.apply(widget("a", "spec: {}"))
	own("Widget/a", "Secret", "hidden")
	limited := s.as("reader", `{apiGroups: ["", example.com], resources: [widgets, configmaps, secrets], verbs: [list, watch]}`)
	p := limited.start("wait widget/a --rules -", rules).says("kinds cannot be listed").says("has 0")
	own("Widget/a", "ConfigMap", "child")
	p.says("has 1")
	own("ConfigMap/child", "ConfigMap", "grandchild")
	p.exits(0).prints("has 2")
	s.Expect(strings.Count(string(p.stderr.Contents()), "Warning")).To(Equal(1))

	blind := s.as("blind", `{apiGroups: [example.com], resources: [widgets], resourceNames: [a], verbs: [get]}`)
	blind.start("status widget/a --rules -", rules).exits(0).prints("Unknown .*needs the object's descendants.*forbidden")
}

func TestNarrowRightsAreEnough(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", unready), widget("b", ready))
	rule := func(rest string) string { return "{apiGroups: [example.com], resources: [widgets], " + rest + "}" }
	byName := s.as("named", rule("resourceNames: [a, b], verbs: [list, watch]"))
	byName.start("wait widgets --all").exits(4).says("forbidden")
	byName.start("wait widget a c").exits(4).says(`"c" is forbidden`)

	watching := []process{
		s.as("namespace", rule("verbs: [list, watch]")).start("wait widgets --all").says("/a: Progressing"),
		byName.start("wait widget a b").says("/a: Progressing"),
	}
	polling := []process{
		s.as("getter", rule("resourceNames: [a], verbs: [get]")).start("wait widget/a").says("cannot watch widgets.example.com, so they are read every 2s"),
		s.as("lister", rule("verbs: [list]")).start("wait widgets --all").says("cannot watch"),
	}
	s.apply(widget("a", ready))
	for _, p := range watching {
		s.Expect(string(p.exits(0).stderr.Contents())).NotTo(ContainSubstring("Warning"))
	}
	for _, p := range polling {
		p.exits(0)
	}
}

func TestHalfAPollIsNoMoment(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("a", unready), widget("b", ready))
	p := s.as("lister", "{apiGroups: [example.com], resources: [widgets], verbs: [list]}").start("wait widgets --all").says("/b: Ready")
	s.apply(widget("b", unready), widget("a", ready))
	p.says("/b: Progressing")
	s.apply(widget("b", ready))
	p.exits(0)
}

func TestStatusTakesKubectlsSelections(t *testing.T) {
	t.Parallel()
	s := newStage(t)
	s.apply(widget("b", unready), widget("a", ready), "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, labels: {app: shop}}}")
	for line, want := range map[string][]string{
		"widgets":           {"a Ready", "b Progressing"},
		"Widget b absent a": {"b Progressing", "absent Missing", "a Ready"},
		"widgets.v1.example.com/a widget.example.com/a": {"a Ready"},
		"cm,widget,configmaps -l app=shop":              {"c Ready", "a Ready", "b Progressing"},
		"widgets --field-selector metadata.name=b":      {"b Progressing"},
		"ns/default":          {"default Ready"},
		"widgets -l app=none": nil,
		"all -A --field-selector metadata.name=kubernetes": {"kubernetes Ready"},
	} {
		s.Expect(s.start("status -o json "+line).exits(0).states()).To(Equal(want), line)
	}
	s.Expect(s.start("status -o json -f -", widget("b", ready), object("Unheard", "x", ""), widget("a", "")).exits(0).states()).
		To(Equal([]string{"b Progressing", "x Missing", "a Ready"}))
	s.start("status wodgets").exits(2).says(`no type "wodgets"`)
	s.start("status all/a").exits(2).says("category")
	s.start("wait widgets --field-selector spec.size=1").exits(2).says("field label not supported")
	s.start("wait -f -", "# nothing").exits(2).says("no objects")
}

func TestTheClustersProfilesAreUsed(t *testing.T) {
	s := newStage(t)
	const definition = "../../charts/interlock/definitions/interlock.dev_profiles.yaml"
	s.kubectl("apply --server-side -f " + definition)
	t.Cleanup(func() { s.kubectl("delete -f " + definition) })
	s.Eventually(func() error { return shared.Kubectl(t.Context(), "get", "profiles").Run() }).Should(Succeed())
	s.apply(widget("a", unready), `{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: lenient},
  spec: {kinds: [{group: example.com, kind: Widget}], ready: {cel: {ready: "true"}}}}`)

	s.start("status widget/a --explain").exits(0).prints(`Ready .*\n +rule: profile/lenient`)
	s.as("reader", "{apiGroups: [example.com], resources: [widgets], verbs: [list]}").
		start("status widget/a").exits(0).prints("Progressing").says("may not list the cluster's Profiles")
}
