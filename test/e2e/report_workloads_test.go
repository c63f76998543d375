package e2e

import (
	"slices"
	"testing"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
)

// This test has a cluster to itself, since it covers every Deployment and counts the operator's requests.
func TestReportOnBuiltInKinds(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Pods: true, Audit: true})

	s.grant("", `{apiGroups: [apps, ""], resources: [replicasets, configmaps], verbs: [watch, patch]}`, operatorName)
	s.applyProfile("kinds: [{group: apps, kind: ReplicaSet}, {kind: ConfigMap}], report: All")
	s.Expect(s.admin.kubectl("apply -f ../../examples/profiles")).To(succeed())
	s.Expect(s.admin.kubectl("wait --for=condition=Ready profiles --all --timeout " + patience.String())).To(succeed())

	web := s.workload("Deployment", "web", 2)
	s.Expect(reportOn(web)).To(Equal(marked))
	s.awaitReport(web, "ok", "2 of 2")
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(1), "a report must not raise it")
	s.Expect(reportOn(s.workload("Deployment", "web", 2))).To(HavePrefix("ok 1"), "defaults are no change")

	s.Expect(s.admin.kubectl("scale deployment web --replicas 3")).To(succeed())
	s.awaitReport(web, "ok", "3 of 3")
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(2))

	stuck := s.workload("Deployment", "stuck", 1)
	s.patch(stuck, "spec: {template: {spec: {nodeSelector: {no-such: node}}}}")
	s.Expect(reportOn(stuck)).To(Equal(marked))

	few := s.workload("Deployment", "few", 2)
	s.patch(few, "metadata: {annotations: {kapp.k14s.io/apps-v1-deployment-wait-minimum-replicas-available: 50%}}")
	s.awaitReport(few, "ok", "and 1 needed")
	s.awaitReport(s.workload("ReplicaSet", "alone", 1), "ok", "1 of 1")

	data := s.guarded("data")
	s.awaitReport(data, "ok", "exists")
	s.patch(data, "data: {key: other}")
	s.Expect(reportOn(data)).To(Equal(marked), "it has no generation to tell by")
	s.awaitReport(data, "ok", "exists")
	s.awaitReport(stuck, "ongoing", "Unschedulable")

	writes := func() (names []string) {
		events, err := s.AuditEvents()
		s.Expect(err).NotTo(HaveOccurred())
		for _, e := range slices.DeleteFunc(events, func(e auditv1.Event) bool { return e.User.Username != operatorName || e.ObjectRef == nil }) {
			if (e.Verb == "patch" || e.Verb == "update") && e.ObjectRef.Namespace == s.ns {
				names = append(names, e.ObjectRef.Resource+"/"+e.ObjectRef.Name)
			}
		}
		return names
	}
	// A change of words may still be due. A loop would be paced, so the silence must be longer than that pace.
	s.Eventually(func(g Gomega) {
		before := len(writes())
		g.Consistently(writes, 2*quiet, quiet/3).Should(HaveLen(before))
	}).Should(Succeed())
	s.Expect(writes()).To(ContainElement("deployments/web"))
	s.Expect(writes()).NotTo(ContainElement(HavePrefix("replicasets/web")))

	s.Expect(s.admin.kubectl("delete profile deployments")).To(succeed())
	s.awaitNoReport(web)
	s.Expect(web.GetGeneration()).To(BeEquivalentTo(2))
}
