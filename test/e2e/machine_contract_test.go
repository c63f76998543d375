package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// The test plays Cluster API's controller, so that it can withhold each thing in turn. The driver's poll is too slow to
// wake the machine, so the watches must.
func TestMachineKeepsClusterAPIsContract(t *testing.T) {
	s := exclusive(t)
	for _, kind := range []string{"Cluster", "Machine"} {
		crd := s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.cluster.x-k8s.io},
			spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
			versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind, strings.ToLower(kind)))
		t.Cleanup(func() { s.Expect(s.admin.kubectl("delete crd " + crd.GetName())).To(succeed()) })
	}
	s.Eventually(s.admin.kubectl).WithArguments("get clusters,machines").Should(succeed())
	s.grant(s.ns, `{apiGroups: [""], resources: [secrets], verbs: [get]}`, operatorName)
	f := s.cloud("kwok", ownDriver)
	s.patch(f.object, "spec: {pollInterval: 1h}")
	s.awaitCondition(f.object, "Ready", "Answering")

	cluster := s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: $NS}, stringData: {value: hello}}`,
		`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {paused: true}}`)
	m := f.machine("web, labels: {cluster.x-k8s.io/cluster-name: prod}", aloof+", bootstrapSecretName: ignored, "+recreating)
	s.awaitCondition(m, "Paused", "Paused")
	s.patch(cluster, "spec: {paused: false}")
	s.awaitCondition(m, "Ready", "WaitingForMachine")
	owner := s.apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: owner, namespace: $NS}, spec: {clusterName: prod, infrastructureRef: {name: web}}}`)
	s.patch(m, "metadata: {ownerReferences: "+references(owner)+"}")
	s.awaitCondition(m, "Ready", "WaitingForCluster")
	s.patch(cluster, "status: {initialization: {infrastructureProvisioned: true}}")
	s.Expect(s.awaitCondition(m, "Ready", "WaitingForMachine")).To(ContainSubstring("dataSecretName"))
	s.Expect(f.Created()).To(BeEmpty())
	s.patch(owner, "spec: {bootstrap: {dataSecretName: join}}")
	s.awaitCondition(m, "Ready", "Running")
	s.patch(owner, "status: {nodeRef: {name: "+f.Instances()[0].Addresses[0].Address+"}}")
	s.Eventually(func() (string, error) { err := s.refresh(m); return textAt(m, "status", "nodeName"), err }).ShouldNot(BeEmpty())
	node := s.awaitLinked(m)
	t.Cleanup(func() { s.remove(node) })

	f.Vanish(idOf(m))
	s.patch(f.object, "spec: {pollInterval: 1s}")
	s.awaitCondition(m, "Ready", "InstanceGone")
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("initialization", HaveKeyWithValue("provisioned", true)))
	s.remove(m)
	s.awaitGone(m)
	s.Expect(s.fate(node)).To(Equal(intact), "the Node is Cluster API's to delete")
	s.Expect(f.Created()).To(ConsistOf(HaveField("Bootstrap", []byte("hello"))))
}
