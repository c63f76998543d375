package e2e

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/readiness"
)

const (
	// marked is what reportOn gives for a write that the webhook has seen.
	marked = "ongoing pending"
	// quiet is long enough for a loop of writes to show, and for the operator's first repeats of a verdict.
	quiet = 3 * time.Second

	reportRights = `{apiGroups: [$NS.example.com], resources: ["*"], verbs: [list, watch, patch]}`
)

// reportOn gives the state, the reported generation and the message.
func reportOn(o object) string {
	a := o.GetAnnotations()
	return strings.TrimSpace(a[readiness.StateAnnotation] + " " + a[readiness.ReportedAnnotation] + " " + a[readiness.InfoAnnotation])
}

func (s *stage) liveReport(o object) (string, error) {
	err := s.refresh(o)
	return reportOn(o), err
}

// awaitReport waits for a report on the object's current generation.
func (s *stage) awaitReport(o object, state, info string) {
	s.t.Helper()
	s.Eventually(func(g Gomega) {
		report, err := s.liveReport(o)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(report + " ").To(And(HavePrefix("%s %d ", state, o.GetGeneration()), ContainSubstring(info)))
	}).Should(Succeed(), o.GetName())
}

func (s *stage) awaitNoReport(o object) {
	s.t.Helper()
	s.Eventually(s.liveReport).WithArguments(o).Should(BeEmpty(), o.GetName())
}

func (s *stage) expectNoWrites(o object) {
	s.t.Helper()
	version := o.GetResourceVersion()
	s.Consistently(func() (string, error) {
		err := s.refresh(o)
		return o.GetResourceVersion(), err
	}, quiet, quiet/10).Should(Equal(version))
}

// reportingOnGadgets defines the kind, and waits until a Profile with that report is in effect.
func (s *stage) reportingOnGadgets(report string) object {
	s.t.Helper()
	s.defineKind("Gadget", withStatus)
	s.grant("", reportRights, operatorName)
	p := s.applyProfile(gadgets, byPhase, "report: "+report)
	s.awaitProfile(p, "Reporting")
	return p
}

func gadgetManifest(name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: %s, namespace: $NS, %s}, spec: {%s}}`, name, metadata, spec)
}

// gadget applies one server-side, and returns it as that very write stored it.
func (s *stage) gadget(name, metadata, spec string) object {
	s.t.Helper()
	return s.apply(gadgetManifest(name, metadata, spec))
}

func (s *stage) setPhase(o object, phase string) {
	s.t.Helper()
	s.Expect(s.client.Status().Patch(s.t.Context(), o, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "`+phase+`"}}`)))).To(Succeed())
}

// upGadget returns one that is reported ok.
func (s *stage) upGadget(name string) object {
	s.t.Helper()
	o := s.gadget(name, "", "size: 1")
	s.setPhase(o, "Up")
	s.awaitReport(o, "ok", "Up")
	return o
}

const trueRule = "annotations: {interlock.dev/ready-cel: 'true'}"

func scriptRule(lines ...string) string {
	return "annotations: {interlock.dev/ready-starlark: " + strconv.Quote("def is_done(resource, associated):\n  "+strings.Join(lines, "\n  ")) + "}"
}

func TestReportFollowsTheVerdictAndSettles(t *testing.T) {
	s := shared(t)
	p := s.reportingOnGadgets("All")
	o := s.gadget("a", "", "")
	s.Expect(reportOn(o)).To(Equal(marked))

	for _, step := range [][2]string{{"Up", "ok"}, {"Ill", "ongoing"}, {"Dead", "fail"}} {
		s.setPhase(o, step[0])
		s.awaitReport(o, step[1], step[0])
	}
	s.Expect(o.GetGeneration()).To(BeEquivalentTo(1))
	s.expectNoWrites(o)

	s.applyProfile(gadgets, `ready: {waitFor: [{fieldQuery: $.status.phase, fieldValue: Dead}]}`, "report: All")
	s.awaitReport(o, "ok", "")
	s.applyProfile(gadgets, byPhase, "report: Annotated")
	s.awaitNoReport(o)
	s.applyProfile(gadgets, byPhase, "report: All")
	s.awaitReport(o, "fail", "")
	s.remove(p)
	s.awaitNoReport(o)
	s.Expect(reportOn(s.gadget("a", "", "size: 2"))).To(BeEmpty())
}

func TestOnlyAChangeIsMarkedAndInItsOwnWrite(t *testing.T) {
	s := shared(t)
	s.reportingOnGadgets("All")
	const untouched = "ok 1 Up"
	for i, tc := range []struct{ command, metadata, spec, want string }{
		{"apply --server-side --force-conflicts -f -", "", "size: 2", marked},
		{"apply --server-side -f -", "", "size: 1", untouched},
		{"apply -f -", "", "size: 2", marked},
		{"apply -f -", "labels: {a: b}", "size: 1", untouched},
		{"replace -f -", "", "size: 2", marked},
		{"replace -f -", "annotations: {kapp.k14s.io/reconcile-state: ok, interlock.dev/reported-generation: '2'}", "size: 2", marked},
		{"replace -f -", "", "size: 1", ""}, // it drops the report, which comes back
		{`patch -f - --type merge -p {"spec":null}`, "", "", marked},
		{`patch -f - --type merge -p {"data":1}`, "", "", marked},
		{`patch -f - --type merge -p {"status":{"more":1}}`, "", "", untouched},
		{`patch -f - --type merge -p {"status":{"more":1}} --subresource status`, "", "", untouched},
		{"annotate -f - a=b", "", "", untouched},
		{"annotate -f - interlock.dev/ready-cel=true", "", "", marked},
	} {
		o := s.upGadget(fmt.Sprint("g", i))
		written := s.admin.kubectlWithInput("---\n"+gadgetManifest(o.GetName(), tc.metadata, tc.spec), tc.command+" -o json")
		s.Expect(written).To(succeed())
		s.Expect(reportOn(s.parse(written.Output[strings.Index(written.Output, "{"):]))).To(Equal(tc.want), "%+v", tc)
		s.awaitReport(o, "ok", "")
	}
}

func TestAnnotatedCoversOnlyObjectsWithARule(t *testing.T) {
	s := shared(t)
	s.reportingOnGadgets("Annotated")
	foreign := s.gadget("foreign", "annotations: {kapp.k14s.io/reconcile-state: fail}", "")
	o := s.gadget("ruled", trueRule, "")
	s.Expect(reportOn(o)).To(Equal(marked))
	s.awaitReport(o, "ok", "")

	s.Expect(reportOn(s.gadget("ruled", "annotations: {interlock.dev/ready-cel: 'false'}", ""))).To(Equal(marked))
	s.awaitReport(o, "ongoing", "")
	s.Expect(reportOn(s.gadget("ruled", "", ""))).To(Equal(marked))
	s.awaitNoReport(o)
	s.Expect(s.liveReport(foreign)).To(Equal("fail"))
}

func TestRuleThatReadsItsOwnReportCannotLoop(t *testing.T) {
	s := shared(t)
	s.reportingOnGadgets("Annotated")
	o := s.gadget("a", scriptRule(
		`seen = [resource.metadata.get("resourceVersion"), resource.metadata.annotations.get("kapp.k14s.io/reconcile-state")]`,
		`return {"done": seen[1] != "ok", "successful": True, "message": str(seen)}`), "")
	s.awaitReport(o, "ok", "[None, None]")
	s.expectNoWrites(o)
}

func TestCategoryFollowsKindsAsTheyComeAndGo(t *testing.T) {
	s := shared(t)
	s.grant("", reportRights, operatorName)
	p := s.applyProfile("kinds: [{category: $NS}]", byPhase, "report: All")
	s.awaitProfile(p, "NothingToReport")

	crd := s.defineKind("Gadget", withStatus)
	s.awaitProfile(p, "Reporting")
	s.upGadget("first")
	exempt := s.apply(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a, namespace: kube-system}}`)
	s.upGadget("second")
	s.Expect(s.liveReport(exempt)).To(BeEmpty())

	s.remove(crd)
	s.awaitProfile(p, "NothingToReport")
	s.defineKind("Gadget", withStatus)
	s.upGadget("reborn")
}

func TestScriptSeesOnlyTheDescendantsThatItMay(t *testing.T) {
	s := shared(t)
	s.reportingOnGadgets("Annotated")
	s.grant(s.ns, `{apiGroups: [""], resources: [secrets], verbs: [list]}`, operatorName)
	o := s.gadget("a", scriptRule(
		`names = " ".join([o.metadata.name for o in associated])`,
		`return {"done": "grandchild" in names, "successful": True, "message": "<" + names + ">"}`), "")
	owned := func(kind, namespace, name string, owner object, more string) object {
		return s.apply(fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: %s, ownerReferences: %s}, %s}`, kind, name, namespace, references(owner), more))
	}
	s.awaitReport(o, "ongoing", "<>")

	owned("Secret", "$NS", "secret", o, "")
	owned("ServiceAccount", "$NS", "forbidden", o, "")
	// The finalizer keeps it from the garbage collector.
	s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default, finalizers: [example.com/keep], ownerReferences: ` + references(o) + `}}`)
	owned("ConfigMap", "$NS", "grandchild", owned("ConfigMap", "$NS", "child", o, ""), "")
	s.awaitReport(o, "ok", "<child grandchild>")

	for i := range 9 {
		owned("ConfigMap", "$NS", fmt.Sprint("large-", i), o, "data: {a: "+strings.Repeat("a", 1_000_000)+"}")
	}
	s.gadget("a", "annotations: {interlock.dev/ready-starlark: "+strconv.Quote(o.GetAnnotations()["interlock.dev/ready-starlark"])+"}", "size: 2")
	s.awaitReport(o, "ongoing", "limit of 8 MiB")
}

func TestSlowScriptsDoNotStarveOtherNamespaces(t *testing.T) {
	s := exclusive(t)
	s.reportingOnGadgets("Annotated")
	var slow []object
	for i := range 200 {
		slow = append(slow, s.gadget(fmt.Sprint("slow-", i), scriptRule(`for i in range(1 << 30):`, `  a = "a" * 10000`), ""))
	}
	s.awaitReport(slow[0], "ongoing", "")

	other := s.apply(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a, namespace: default, ` + scriptRule(`return {"done": True, "successful": True}`) + `}}`)
	s.awaitReport(other, "ok", "")
	waiting := 0
	for _, o := range slow {
		if report, _ := s.liveReport(o); report == marked {
			waiting++
		}
	}
	s.Expect(waiting).To(BeNumerically(">", len(slow)/2), "it should have overtaken them")
	s.Expect(s.client.DeleteAllOf(t.Context(), slow[0], client.InNamespace(s.ns))).To(Succeed())
}

func TestNoReportOutlivesItsProfileOrADisarm(t *testing.T) {
	s := exclusive(t)
	p := s.reportingOnGadgets("All")
	s.upGadget("a")

	s.operator.Kill()
	o := s.gadget("a", "", "size: 2")
	s.Expect(reportOn(o)).To(Equal("ok 1 Up"), "the write goes through, and the generation gives the report away")
	s.Expect(o.GetGeneration()).To(BeEquivalentTo(2))
	s.remove(p)
	s.startOperator()
	s.awaitNoReport(o)

	p = s.applyProfile(gadgets, byPhase, "report: All")
	s.awaitProfile(p, "Reporting")
	s.awaitReport(o, "ok", "")
	s.disarm()
	s.awaitProfile(p, "Disarmed")
	s.awaitNoReport(o)
	s.expectNoWrites(o)
	s.expectNoWebhooks()

	s.Expect(s.admin.interlock("rearm")).To(succeed())
	s.awaitProfile(p, "Reporting")
	s.awaitReport(o, "ok", "")

	s.operator.Kill()
	s.Expect(s.admin.interlock("disarm --dry-run")).To(mention(s.expand("withdrew the reports on Gadget.$NS.example.com: 1 (dry run)")))
	s.Expect(s.liveReport(o)).To(HavePrefix("ok"))
	s.disarm()
	s.Expect(s.liveReport(o)).To(BeEmpty())
	s.awaitProfile(p, "Disarmed")
	s.expectNoWebhooks()
}

func TestReportIsNotInEffectWhileTheAPIServerCannotReachTheOperator(t *testing.T) {
	s := exclusive(t)
	p := s.reportingOnGadgets("All")
	s.operator.Kill()
	// The port is the operator's own, but speaks no TLS.
	s.operator.Args = []string{"--webhook-url", "https://" + s.operator.HealthAddress, "--webhook-bind-address", s.operator.WebhookAddress}
	s.startOperator()
	s.Expect(s.awaitProfile(p, "NotInEffect").Message).To(ContainSubstring(s.operator.HealthAddress))
}
