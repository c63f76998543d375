package cli

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/machines"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/test/doctest"
	"interlock.dev/interlock/test/level"
)

const fleetSet = `---
{apiVersion: v1, kind: Namespace, metadata: {name: fleet}}
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, metadata: {name: web-1, namespace: fleet,
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineDeployment, name: web, uid: web}]}}
`

// This test has an API server to itself, since it starts with no kind of machine, and Nodes have no namespace.
func TestMachines(t *testing.T) {
	level.Require(t, level.E2E)
	t.Parallel()
	bare, err := sandbox.Start(t.Context(), sandbox.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bare.Stop)
	u := newTerminal(t, bare.Identity)
	tenant, err := bare.User("tenant")
	u.Expect(err).NotTo(HaveOccurred())
	second, err := bare.User("second", "system:masters")
	u.Expect(err).NotTo(HaveOccurred())
	kubeconfig := func(identity *sandbox.Identity) string {
		data, err := os.ReadFile(identity.Kubeconfig)
		u.Expect(err).NotTo(HaveOccurred())
		return string(data)
	}

	none := u.exits(exitDone, "machines -o json")
	u.Expect(none.stdout).To(MatchJSON(`{"items": []}`))
	u.Expect(none.stderr).To(ContainSubstring("serves neither"))

	u.serveKinds(clusterAPIKind("Machine", "v1beta1") + clusterAPIKind("MachineSet", "v1beta1"))
	u.kubectl("create -f -", fleetSet+kubeconfigSecret("fleet", "prod", kubeconfig(bare.Identity))+
		capiMachine("fleet", "prod", "web-a", "aws:///zone-a/vm-1")+nodeWithID("node-a", "aws:///zone-a/vm-1")+
		capiMachine("fleet", "prod", "web-b", "aws://zone-a/vm-2")+nodeWithID("node-b", "aws:///zone-a/vm-2")+
		capiMachine("fleet", "prod", "web-c", "")+nodeWithID("node-z", "aws:///zone-a/vm-9"))

	t.Run("the page's examples, in v1beta1", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		examples := doctest.Read(t, "docs/reference/machines.md").Examples()
		u.Expect(examples).To(HaveLen(2))
		for i, example := range examples {
			got := u.exits([]int{exitFailed, exitDone}[i], strings.TrimPrefix(example.Command, "interlock "))
			u.Expect(got.stdout + got.stderr).To(Equal(example.Output))
		}
	})

	interlockKind, err := os.ReadFile("../../charts/interlock/definitions/interlock.dev_interlockmachines.yaml")
	u.Expect(err).NotTo(HaveOccurred())
	u.serveKinds(clusterAPIKind("MachinePool", "v1beta2") + clusterAPIKind("Cluster", "v1beta2") + "\n---\n" + string(interlockKind))
	u.kubectl("create -f -", kubeconfigSecret("default", "edge", kubeconfig(second))+
		kubeconfigSecret("default", "plugin", `{current-context: c, contexts: [{name: c, context: {user: u, cluster: c}}],
  clusters: [{name: c, cluster: {server: "`+bare.Config.Host+`"}}], users: [{name: u, user: {exec: {command: absent}}}]}`)+
		capiMachine("default", "edge", "twin", "aws:///zone-a/vm-1")+capiMachine("default", "edge", "late", "x://late")+
		capiMachine("default", "plugin", "far", "x://far")+nodeWithID("node-far", "x://far")+
		nodeWithID("node-pool", "x://pool")+nodeWithID("node-solo", "x://solo")+`
---
{apiVersion: cluster.x-k8s.io/v1beta2, kind: MachinePool, metadata: {name: pool}, spec: {clusterName: edge, providerIDList: ["x://pool"]}}
---
{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: solo}, spec: {driver: d, providerID: "x://solo"}}
---
{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: late}, spec: {driver: d, providerID: "x://late"}}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: tenant, namespace: default},
  roleRef: {kind: ClusterRole, name: cluster-admin}, subjects: [{kind: User, name: tenant}]}`)

	t.Run("Clusters and namespaces share the server", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		states, stderr := u.machines(exitFailed, "--grace 0s")
		u.Expect(states).To(ConsistOf("solo node-solo Linked", "pool node-pool Linked", "late  NoNode", "far  Unknown",
			"twin node-a Duplicate fleet/web-a", " node-z NoMachine"))
		u.Expect(stderr).To(ContainSubstring("Cluster default/plugin cannot be read: in Secret default/plugin-kubeconfig, the kubeconfig has exec"))
	})
	t.Run("Unknown is no failure, and the user's own kubeconfig cures it", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		states, _ := u.machines(exitDone, "-A -l name=far")
		u.Expect(states).To(ConsistOf("far  Unknown"))
		states, _ = u.machines(exitDone, "-A -l name=far --nodes-kubeconfig "+second.Kubeconfig)
		u.Expect(states).To(ConsistOf("far node-far Linked"))
	})
	t.Run("a Node that is not found", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		u.Expect(u.exits(exitFailed, "machines -n fleet --node node-solo").stderr).To(ContainSubstring("add -A"))
		u.exits(exitCluster, "machines -A --node node-far")
	})
	t.Run("a tenant sees one namespace", func(t *testing.T) {
		u := newTerminal(t, tenant)
		u.exits(exitCluster, "machines -n fleet")
		states, stderr := u.machines(exitDone, "-l name=late")
		u.Expect(states).To(ConsistOf("late  Provisioning"))
		u.Expect(stderr).To(ContainSubstring("machines of other namespaces"))
	})
	t.Run("Clusters with no machines are read too, all at once", func(t *testing.T) {
		u := newTerminal(t, bare.Identity)
		var asked atomic.Int32
		both := make(chan struct{})
		manifest := "---\n{apiVersion: v1, kind: Namespace, metadata: {name: slow}}"
		for _, name := range []string{"one", "two"} {
			server := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if asked.Add(1) == 2 {
					close(both)
				}
				select {
				case <-both:
					w.Header().Set("Content-Type", "application/json")
					fmt.Fprintf(w, `{"items": [{"metadata": {"name": %q, "uid": %[1]q}, "spec": {"providerID": "k3s://left"}}]}`, name)
				case <-r.Context().Done():
				}
			})
			manifest += kubeconfigSecret("slow", name, `{current-context: c, contexts: [{name: c, context: {cluster: c}}], clusters: [{name: c, cluster: {server: "`+server+`"}}]}`) +
				"\n---\n{apiVersion: cluster.x-k8s.io/v1beta2, kind: Cluster, metadata: {namespace: slow, name: " + name + "}}"
		}
		u.kubectl("create -f -", manifest)
		states, _ := u.machines(exitFailed, "-n slow")
		u.Expect(states).To(Equal([]string{" one NoMachine", " two NoMachine"}))
	})
}

// machines returns "machine node state others" for each item, and standard error.
func (u terminal) machines(code int, flags string) (states []string, stderr string) {
	u.t.Helper()
	got := u.exits(code, "machines -o json "+flags)
	var list struct{ Items []machines.Item }
	u.Expect(json.Unmarshal([]byte(got.stdout), &list)).To(Succeed())
	for _, i := range list.Items {
		states = append(states, strings.Join(append([]string{i.Machine, i.Node, string(i.State)}, i.OtherMachines...), " "))
	}
	return states, got.stderr
}

func (u terminal) serveKinds(crds string) {
	u.t.Helper()
	u.kubectl("create -f -", crds)
	// Discovery lags behind the condition Established.
	u.Eventually(func() int {
		served := u.tryKubectl("api-resources -o name", "").stdout
		return strings.Count(served, ".cluster.x-k8s.io") + strings.Count(served, ".interlock.dev")
	}).Should(Equal(strings.Count(u.tryKubectl("get crds -o name", "").stdout, "\n")))
}

func clusterAPIKind(kind, version string) string {
	return fmt.Sprintf(`
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: %ss.cluster.x-k8s.io},
  spec: {group: cluster.x-k8s.io, scope: Namespaced, names: {kind: %s, plural: %[1]ss}, versions: [{name: %[3]s, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`, strings.ToLower(kind), kind, version)
}

func capiMachine(namespace, cluster, name, id string) string {
	return fmt.Sprintf(`
---
{apiVersion: cluster.x-k8s.io/v1beta1, kind: Machine, metadata: {namespace: %s, name: %s, labels: {name: %[2]s},
  ownerReferences: [{apiVersion: cluster.x-k8s.io/v1beta1, kind: MachineSet, name: web-1, uid: web-1}]},
  spec: {clusterName: %s, providerID: %q, infrastructureRef: {apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, name: %[2]s}}}`,
		namespace, name, cluster, id)
}

func nodeWithID(name, id string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Node, metadata: {name: %s}, spec: {providerID: %q}}", name, id)
}

func kubeconfigSecret(namespace, cluster, kubeconfig string) string {
	return fmt.Sprintf("\n---\n{apiVersion: v1, kind: Secret, metadata: {namespace: %s, name: %s-kubeconfig}, stringData: {value: %q}}", namespace, cluster, kubeconfig)
}
