package integration

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

const trueRule = "annotations: {interlock.dev/ready-cel: 'true'}"

func TestReportFollowsTheReadinessAndSettles(t *testing.T) {
	s := shared(t)
	p := s.ReportingOnGadgets("All")
	o := s.Gadget("a", "", "")
	s.Expect(ReportOn(o)).To(Equal(Marked))

	for _, step := range [][2]string{{"Up", "ok"}, {"Ill", "ongoing"}, {"Dead", "fail"}} {
		s.SetPhase(o, step[0])
		s.AwaitReport(o, step[1], step[0])
	}
	s.Expect(o.GetGeneration()).To(BeEquivalentTo(1))
	s.ExpectNoWrites(o)

	s.ApplyProfile(Gadgets, `ready: {waitFor: [{fieldQuery: $.status.phase, fieldValue: Dead}]}`, "report: All")
	s.AwaitReport(o, "ok", "")
	s.ApplyProfile(Gadgets, ByPhase, "report: Annotated")
	s.AwaitNoReport(o)
	s.ApplyProfile(Gadgets, ByPhase, "report: All")
	s.AwaitReport(o, "fail", "")
	s.Remove(p)
	s.AwaitNoReport(o)
	s.Expect(ReportOn(s.Gadget("a", "", "size: 2"))).To(BeEmpty())
}

func TestOnlyAChangeIsMarkedAndInItsOwnWrite(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("All")
	const untouched = "ok 1 Up"
	for i, tc := range []struct{ command, metadata, spec, want string }{
		{"apply --server-side --force-conflicts -f -", "", "size: 2", Marked},
		{"apply --server-side -f -", "", "size: 1", untouched},
		{"apply -f -", "", "size: 2", Marked},
		{"apply -f -", "labels: {a: b}", "size: 1", untouched},
		{"replace -f -", "", "size: 2", Marked},
		{"replace -f -", "annotations: {kapp.k14s.io/reconcile-state: ok, interlock.dev/reported-generation: '2'}", "size: 2", Marked},
		{"replace -f -", "", "size: 1", ""}, // it drops the report, which comes back
		{`patch -f - --type merge -p {"spec":null}`, "", "", Marked},
		{`patch -f - --type merge -p {"data":1}`, "", "", Marked},
		{`patch -f - --type merge -p {"status":{"more":1}}`, "", "", untouched},
		{`patch -f - --type merge -p {"status":{"more":1}} --subresource status`, "", "", untouched},
		{"annotate -f - a=b", "", "", untouched},
		{"annotate -f - interlock.dev/ready-cel=true", "", "", Marked},
	} {
		o := s.UpGadget(fmt.Sprint("g", i))
		written := s.Admin.KubectlWithInput("---\n"+GadgetManifest(o.GetName(), tc.metadata, tc.spec), tc.command+" -o json")
		s.Expect(written).To(ExitZero())
		s.Expect(ReportOn(s.Parse(written.Output[strings.Index(written.Output, "{"):]))).To(Equal(tc.want), "%+v", tc)
		s.AwaitReport(o, "ok", "")
	}
}

func TestAnnotatedCoversOnlyObjectsWithARule(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("Annotated")
	foreign := s.Gadget("foreign", "annotations: {kapp.k14s.io/reconcile-state: fail}", "")
	o := s.Gadget("ruled", trueRule, "")
	s.Expect(ReportOn(o)).To(Equal(Marked))
	s.AwaitReport(o, "ok", "")

	s.Expect(ReportOn(s.Gadget("ruled", "annotations: {interlock.dev/ready-cel: 'false'}", ""))).To(Equal(Marked))
	s.AwaitReport(o, "ongoing", "")
	s.Expect(ReportOn(s.Gadget("ruled", "", ""))).To(Equal(Marked))
	s.AwaitNoReport(o)
	s.Expect(s.LiveReport(foreign)).To(Equal("fail"))
}

func TestRuleThatReadsItsOwnReportCannotLoop(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("Annotated")
	o := s.Gadget("a", ScriptRule(
		`seen = [resource.metadata.get("resourceVersion"), resource.metadata.annotations.get("kapp.k14s.io/reconcile-state")]`,
		`return {"done": seen[1] != "ok", "successful": True, "message": str(seen)}`), "")
	s.AwaitReport(o, "ok", "[None, None]")
	s.ExpectNoWrites(o)
}

func TestCategoryFollowsKindsAsTheyComeAndGo(t *testing.T) {
	s := shared(t)
	s.Grant("", ReportRights, OperatorName)
	p := s.ApplyProfile("kinds: [{category: $NS}]", ByPhase, "report: All")
	s.AwaitProfile(p, "NothingToReport")

	crd := s.DefineKind("Gadget", WithStatus)
	s.AwaitProfile(p, "Reporting")
	s.UpGadget("first")
	exempt := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a, namespace: kube-system}}`)
	s.UpGadget("second")
	s.Expect(s.LiveReport(exempt)).To(BeEmpty())

	s.Remove(crd)
	s.AwaitProfile(p, "NothingToReport")
	s.DefineKind("Gadget", WithStatus)
	s.UpGadget("reborn")
}

func TestScriptSeesOnlyTheDescendantsThatItMay(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("Annotated")
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets], verbs: [list]}`, OperatorName)
	o := s.Gadget("a", ScriptRule(
		`names = " ".join([o.metadata.name for o in associated])`,
		`return {"done": "grandchild" in names, "successful": True, "message": "<" + names + ">"}`), "")
	owned := func(kind, namespace, name string, owner Object, more string) Object {
		return s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: %s, metadata: {name: %s, namespace: %s, ownerReferences: %s}, %s}`, kind, name, namespace, References(owner), more))
	}
	s.AwaitReport(o, "ongoing", "<>")

	owned("Secret", "$NS", "secret", o, "")
	owned("ServiceAccount", "$NS", "forbidden", o, "")
	// The finalizer keeps it from the garbage collector.
	s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default, finalizers: [example.com/keep], ownerReferences: ` + References(o) + `}}`)
	owned("ConfigMap", "$NS", "grandchild", owned("ConfigMap", "$NS", "child", o, ""), "")
	s.AwaitReport(o, "ok", "<child grandchild>")

	for i := range 9 {
		owned("ConfigMap", "$NS", fmt.Sprint("large-", i), o, "data: {a: "+strings.Repeat("a", 1_000_000)+"}")
	}
	s.Gadget("a", "annotations: {interlock.dev/ready-starlark: "+strconv.Quote(o.GetAnnotations()["interlock.dev/ready-starlark"])+"}", "size: 2")
	s.AwaitReport(o, "ongoing", "limit of 8 MiB")
}
