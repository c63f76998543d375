package e2e

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

// The test plays Cluster API's controller, so that it can withhold each thing in turn. The driver's poll is too slow to
// wake the machine, so the watches must.
func TestMachineKeepsClusterAPIsContract(t *testing.T) {
	s := exclusive(t)
	for _, kind := range []string{"Cluster", "Machine"} {
		crd := s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %[2]ss.cluster.x-k8s.io},
			spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: %[1]s, plural: %[2]ss},
			versions: [{name: v1beta2, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
			kind, strings.ToLower(kind)))
		t.Cleanup(func() { s.Expect(s.Admin.Kubectl("delete crd " + crd.GetName())).To(ExitZero()) })
	}
	s.Eventually(s.Admin.Kubectl).WithArguments("get clusters,machines").Should(ExitZero())
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets], verbs: [get]}`, OperatorName)
	f := s.Cloud("kwok", OwnDriver)
	s.Patch(f.Object, "spec: {pollInterval: 1h}")
	s.AwaitCondition(f.Object, "Ready", "Answering")

	cluster := s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: $NS}, stringData: {value: hello}}`,
		`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {paused: true}}`)
	m := f.Machine("web, labels: {cluster.x-k8s.io/cluster-name: prod}", Aloof+", bootstrapSecretName: ignored, "+Recreating)
	s.AwaitCondition(m, "Paused", "Paused")
	s.Patch(cluster, "spec: {paused: false}")
	s.AwaitCondition(m, "Ready", "WaitingForMachine")
	owner := s.Apply(`{apiVersion: cluster.x-k8s.io/v1beta2, kind: Machine, metadata: {name: owner, namespace: $NS}, spec: {clusterName: prod, infrastructureRef: {name: web}}}`)
	s.Patch(m, "metadata: {ownerReferences: "+References(owner)+"}")
	s.AwaitCondition(m, "Ready", "WaitingForCluster")
	s.Patch(cluster, "status: {initialization: {infrastructureProvisioned: true}}")
	s.Expect(s.AwaitCondition(m, "Ready", "WaitingForMachine")).To(ContainSubstring("dataSecretName"))
	s.Expect(f.Created()).To(BeEmpty())
	s.Patch(owner, "spec: {bootstrap: {dataSecretName: join}}")
	s.AwaitCondition(m, "Ready", "Running")
	s.Patch(owner, "status: {nodeRef: {name: "+f.Instances()[0].Addresses[0].Address+"}}")
	s.Eventually(func() (string, error) { err := s.Refresh(m); return TextAt(m, "status", "nodeName"), err }).ShouldNot(BeEmpty())
	node := s.AwaitLinked(m)
	t.Cleanup(func() { s.Remove(node) })

	f.Vanish(ProviderIDOf(m))
	s.Patch(f.Object, "spec: {pollInterval: 1s}")
	s.AwaitCondition(m, "Ready", "InstanceGone")
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("initialization", HaveKeyWithValue("provisioned", true)))
	s.Remove(m)
	s.AwaitGone(m)
	s.Expect(s.Fate(node)).To(Equal(Intact), "the Node is Cluster API's to delete")
	s.Expect(f.Created()).To(ConsistOf(HaveField("Bootstrap", []byte("hello"))))
}
