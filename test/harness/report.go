package harness

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/readiness"
)

const (
	// Marked is what reportOn gives for a write that the webhook has seen.
	Marked = "ongoing pending"
	// Quiet is long enough for a loop of writes to show, and for the operator's first repeats of a verdict.
	Quiet = 3 * time.Second

	ReportRights = `{apiGroups: [$NS.example.com], resources: ["*"], verbs: [list, watch, patch]}`
)

// ReportOn gives the state, the reported generation and the message.
func ReportOn(o Object) string {
	a := o.GetAnnotations()
	return strings.TrimSpace(a[readiness.StateAnnotation] + " " + a[readiness.ReportedAnnotation] + " " + a[readiness.InfoAnnotation])
}

func (s *Scenario) LiveReport(o Object) (string, error) {
	err := s.Refresh(o)
	return ReportOn(o), err
}

// AwaitReport waits for a report on the object's current generation.
func (s *Scenario) AwaitReport(o Object, state, info string) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		report, err := s.LiveReport(o)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(report + " ").To(And(HavePrefix("%s %d ", state, o.GetGeneration()), ContainSubstring(info)))
	}).Should(Succeed(), o.GetName())
}

func (s *Scenario) AwaitNoReport(o Object) {
	s.T.Helper()
	s.Eventually(s.LiveReport).WithArguments(o).Should(BeEmpty(), o.GetName())
}

func (s *Scenario) ExpectNoWrites(o Object) {
	s.T.Helper()
	version := o.GetResourceVersion()
	s.Consistently(func() (string, error) {
		err := s.Refresh(o)
		return o.GetResourceVersion(), err
	}, Quiet, Quiet/10).Should(Equal(version))
}

// ReportingOnGadgets defines the kind, and waits until a Profile with that report is in effect.
func (s *Scenario) ReportingOnGadgets(report string) Object {
	s.T.Helper()
	s.DefineKind("Gadget", WithStatus)
	s.Grant("", ReportRights, OperatorName)
	p := s.ApplyProfile(Gadgets, ByPhase, "report: "+report)
	s.AwaitProfile(p, "Reporting")
	return p
}

func GadgetManifest(name, metadata, spec string) string {
	return fmt.Sprintf(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: %s, namespace: $NS, %s}, spec: {%s}}`, name, metadata, spec)
}

// Gadget applies one server-side, and returns it as that very write stored it.
func (s *Scenario) Gadget(name, metadata, spec string) Object {
	s.T.Helper()
	return s.Apply(GadgetManifest(name, metadata, spec))
}

func (s *Scenario) SetPhase(o Object, phase string) {
	s.T.Helper()
	s.Expect(s.Client.Status().Patch(s.T.Context(), o, client.RawPatch(types.MergePatchType, []byte(`{"status": {"phase": "`+phase+`"}}`)))).To(Succeed())
}

// UpGadget returns one that is reported ok.
func (s *Scenario) UpGadget(name string) Object {
	s.T.Helper()
	o := s.Gadget(name, "", "size: 1")
	s.SetPhase(o, "Up")
	s.AwaitReport(o, "ok", "Up")
	return o
}

func ScriptRule(lines ...string) string {
	return "annotations: {interlock.dev/ready-starlark: " + strconv.Quote("def is_done(resource, associated):\n  "+strings.Join(lines, "\n  ")) + "}"
}
