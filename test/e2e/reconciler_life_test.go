package e2e

import (
	"fmt"
	"io"
	"net/http"
	"regexp"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) goroutines() float64 {
	s.T.Helper()
	response, err := http.Get("http://" + s.operator.MetricsAddress + "/metrics")
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	s.Expect(err).NotTo(HaveOccurred())
	return SumOf(string(page), "go_goroutines")
}

// https://github.com/kubernetes/kubernetes/issues/84494
// https://github.com/kubernetes/kubernetes/pull/142039
func TestReconcilersRideOutLostKindsRestartsAndDisarmAndLeaveNothing(t *testing.T) {
	s := exclusive(t)
	crd := s.NoteCRD("Namespaced")
	r := s.RunNotes(OwnsConfigMaps, Starlark("sync", NoteSync), FinalizeAtOnce)
	s.AwaitCondition(s.Note("a", "{text: one}"), "Ready", "ChildrenReady")
	s.Remove(crd)
	s.AwaitGone(crd) // which takes a finalize
	s.AwaitCondition(r, "Ready", "KindMissing")
	logged := len(s.operator.Log())

	const watches = `apiserver_longrunning_requests\{.*resource="configmaps",scope="cluster".*verb="WATCH"`
	s.Grant("", `{apiGroups: [rounds.$NS.example.com], resources: ["*"], verbs: ["*"]}`, OperatorName)
	goroutines := s.goroutines()
	s.Expect(goroutines).To(BeNumerically(">", 0))
	for range 2 {
		var crds, reconcilers []Object
		for i := range 4 {
			crds = append(crds, s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: k%ds.rounds.$NS.example.com},
				spec: {group: rounds.$NS.example.com, scope: Namespaced, names: {kind: K%[1]d, plural: k%[1]ds}, versions: [{name: v1, served: true, storage: true, %s}]}}`, i, FitForParents)))
			reconcilers = append(reconcilers, s.Reconciler(fmt.Sprint("k", i), fmt.Sprintf("parent: {group: rounds.$NS.example.com, kind: K%d}, %s, %s", i, OwnsConfigMaps, SayingSync("x"))))
		}
		for _, r := range reconcilers {
			s.AwaitCondition(r, "Ready", "Running")
		}
		s.Expect(s.goroutines()).To(BeNumerically(">", goroutines+40))
		open := s.APIServerMetric(watches)
		// Half lose their CRD first, and half their Reconciler.
		all := []Object{crds[0], crds[1], reconcilers[0], reconcilers[1], reconcilers[2], reconcilers[3], crds[2], crds[3]}
		for _, o := range all {
			s.Remove(o)
		}
		for _, o := range all {
			s.AwaitGone(o)
		}
		s.Eventually(s.goroutines).Should(BeNumerically("<=", goroutines+5))
		s.Eventually(s.APIServerMetric).WithArguments(watches).Should(BeNumerically("<", open))
	}
	s.Expect(regexp.MustCompile(`(?i)level=(ERROR|WARN).*\bnotes?\b.*`).FindAllString(s.operator.Log()[logged:], -1)).To(BeEmpty(), "while the kind was missing")

	s.NoteCRD("Namespaced")
	note := s.Note("b", "{text: two}")
	s.AwaitCondition(note, "Ready", "ChildrenReady")
	child := s.Live(s.ConfigMap("b"))
	s.Expect(s.operator.Stop(t.Context())).To(Succeed())
	s.Expect(s.Live(note).GetFinalizers()).To(HaveLen(1))

	s.disarm()
	s.Expect(append(s.Live(note).GetFinalizers(), s.Live(r).GetFinalizers()...)).To(BeEmpty())
	s.Expect(s.AwaitCondition(r, "Ready", "Disarmed")).To(ContainSubstring("interlock rearm"))
	s.startOperator()
	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	s.AwaitCondition(r, "Ready", "Running")
	s.Eventually(func() []string { return s.Live(note).GetFinalizers() }).Should(HaveLen(1))
	s.AwaitCondition(s.Note("c", "{text: three}"), "Ready", "ChildrenReady")
	s.Expect(s.Live(child).GetResourceVersion()).To(Equal(child.GetResourceVersion()), "a restart changes no child")
	s.Remove(r)
	s.AwaitGone(r)
}
