package e2e

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// This test has a cluster to itself, since it covers every Deployment and counts the operator's requests.
func TestReportOnBuiltInKinds(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Pods: true, Audit: true})

	s.Grant("", `{apiGroups: [apps, ""], resources: [replicasets, configmaps], verbs: [watch, patch]}`, OperatorName)
	s.ApplyProfile("kinds: [{group: apps, kind: ReplicaSet}, {kind: ConfigMap}], report: All")
	s.Expect(s.Admin.Kubectl("apply -f ../../examples/profiles")).To(ExitZero())
	s.Expect(s.Admin.Kubectl("wait --for=condition=Ready profiles --all --timeout " + Timeout.String())).To(ExitZero())

	web := s.Workload("Deployment", "web", 2)
	s.Expect(ReportOn(web)).To(Equal(Marked))
	s.AwaitReport(web, "ok", "2 of 2")
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(1), "a report must not raise it")
	s.Expect(ReportOn(s.Workload("Deployment", "web", 2))).To(HavePrefix("ok 1"), "defaults are no change")

	s.Expect(s.Admin.Kubectl("scale deployment web --replicas 3")).To(ExitZero())
	s.AwaitReport(web, "ok", "3 of 3")
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(2))

	stuck := s.Workload("Deployment", "stuck", 1)
	s.Patch(stuck, "spec: {template: {spec: {nodeSelector: {no-such: node}}}}")
	s.Expect(ReportOn(stuck)).To(Equal(Marked))

	few := s.Workload("Deployment", "few", 2)
	s.Patch(few, "metadata: {annotations: {kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available: 50%}}")
	s.AwaitReport(few, "ok", "and 1 needed")
	s.AwaitReport(s.Workload("ReplicaSet", "alone", 1), "ok", "1 of 1")

	data := s.Guarded("data")
	s.AwaitReport(data, "ok", "exists")
	s.Patch(data, "data: {key: other}")
	s.Expect(ReportOn(data)).To(Equal(Marked), "it has no generation to tell by")
	s.AwaitReport(data, "ok", "exists")
	s.AwaitReport(stuck, "ongoing", "Unschedulable")

	writes := func() (names []string) {
		events, err := s.AuditEvents()
		s.Expect(err).NotTo(HaveOccurred())
		for _, e := range slices.DeleteFunc(events, func(e auditv1.Event) bool { return e.User.Username != OperatorName || e.ObjectRef == nil }) {
			if (e.Verb == "patch" || e.Verb == "update") && e.ObjectRef.Namespace == s.NS {
				names = append(names, e.ObjectRef.Resource+"/"+e.ObjectRef.Name)
			}
		}
		return names
	}
	// A change of words may still be due. A loop would be paced, so the silence must be longer than that pace.
	s.Eventually(func(g Gomega) {
		before := len(writes())
		g.Consistently(writes, 2*Quiet, Quiet/3).Should(HaveLen(before))
	}).Should(Succeed())
	s.Expect(writes()).To(ContainElement("deployments/web"))
	s.Expect(writes()).NotTo(ContainElement(HavePrefix("replicasets/web")))

	s.Expect(s.Admin.Kubectl("delete profile deployments")).To(ExitZero())
	s.AwaitNoReport(web)
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(2))
}
