package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	. "interlock.dev/interlock/test/harness"
)

func TestSlowScriptsDoNotStarveOtherNamespaces(t *testing.T) {
	s := exclusive(t)
	s.ReportingOnGadgets("Annotated")
	var slow []Object
	for i := range 200 {
		slow = append(slow, s.Gadget(fmt.Sprint("slow-", i), ScriptRule(`for i in range(1 << 30):`, `  a = "a" * 10000`), ""))
	}
	s.AwaitReport(slow[0], "ongoing", "")

	other := s.Apply(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: a, namespace: default, ` + ScriptRule(`return {"done": True, "successful": True}`) + `}}`)
	s.AwaitReport(other, "ok", "")
	waiting := 0
	for _, o := range slow {
		if report, _ := s.LiveReport(o); report == Marked {
			waiting++
		}
	}
	s.Expect(waiting).To(BeNumerically(">", len(slow)/2), "it should have overtaken them")
	s.Expect(s.Client.DeleteAllOf(t.Context(), slow[0], client.InNamespace(s.NS))).To(Succeed())
}

func TestNoReportOutlivesItsProfileOrADisarm(t *testing.T) {
	s := exclusive(t)
	p := s.ReportingOnGadgets("All")
	s.UpGadget("a")

	s.operator.Kill()
	o := s.Gadget("a", "", "size: 2")
	s.Expect(ReportOn(o)).To(Equal("ok 1 Up"), "the write goes through, and the generation gives the report away")
	s.Expect(o.GetGeneration()).To(BeEquivalentTo(2))
	s.Remove(p)
	s.startOperator()
	s.AwaitNoReport(o)

	p = s.ApplyProfile(Gadgets, ByPhase, "report: All")
	s.AwaitProfile(p, "Reporting")
	s.AwaitReport(o, "ok", "")
	s.disarm()
	s.AwaitProfile(p, "Disarmed")
	s.AwaitNoReport(o)
	s.ExpectNoWrites(o)
	s.expectNoWebhooks()

	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	s.AwaitProfile(p, "Reporting")
	s.AwaitReport(o, "ok", "")

	s.operator.Kill()
	s.Expect(s.Admin.Interlock("disarm --dry-run")).To(Mention(s.Expand("withdrew the reports on Gadget.$NS.example.com: 1 (dry run)")))
	s.Expect(s.LiveReport(o)).To(HavePrefix("ok"))
	s.disarm()
	s.Expect(s.LiveReport(o)).To(BeEmpty())
	s.AwaitProfile(p, "Disarmed")
	s.expectNoWebhooks()
}

func TestReportIsNotInEffectWhileTheAPIServerCannotReachTheOperator(t *testing.T) {
	s := exclusive(t)
	p := s.ReportingOnGadgets("All")
	s.operator.Kill()
	// The port is the operator's own, but speaks no TLS.
	s.operator.Args = []string{"--webhook-url", "https://" + s.operator.HealthAddress, "--webhook-bind-address", s.operator.WebhookAddress}
	s.startOperator()
	s.Expect(s.AwaitProfile(p, "NotInEffect").Message).To(ContainSubstring(s.operator.HealthAddress))
}
