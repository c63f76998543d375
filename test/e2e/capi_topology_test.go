package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"

	"interlock.dev/interlock/api/v1alpha1"
)

// classyCluster makes a ClusterClass and a Cluster of it. The providers have no controllers: the test plays them.
func (s *stage) classyCluster() object {
	s.t.Helper()
	template := func(group, kind string) string {
		group += ".cluster.x-k8s.io"
		for _, kind := range []string{kind, kind + "Template"} {
			s.apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
				metadata: {name: %[3]ss.%[1]s, labels: {cluster.x-k8s.io/v1beta2: v1}}, spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
				versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
				group, kind, strings.ToLower(kind)))
		}
		head := fmt.Sprintf("apiVersion: %s/v1, kind: %sTemplate", group, kind)
		s.Eventually(func() error {
			return s.client.Create(s.t.Context(), s.parse("{"+head+", metadata: {name: small, namespace: $NS}, spec: {template: {spec: {size: small}}}}"))
		}).Should(Succeed())
		return "{templateRef: {" + head + ", name: small}}"
	}
	s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, metadata: {name: small, namespace: $NS}, spec: {template: {spec: {driver: sandbox}}}}`,
		`{apiVersion: `+capiVersion+`, kind: ClusterClass, metadata: {name: small, namespace: $NS}, spec: {
			infrastructure: `+template("infrastructure", "Site")+`, controlPlane: `+template("controlplane", "Brain")+`,
			workers: {machineDeployments: [{class: workers, bootstrap: `+template("bootstrap", "Seed")+`,
				infrastructure: {templateRef: {apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, name: small}},
				rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}]}}}`)
	return s.apply(`{apiVersion: ` + capiVersion + `, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {topology: {classRef: {name: small}, version: v1.36.0,
		workers: {machineDeployments: [{class: workers, name: workers, replicas: 0}]}}}}`)
}

func (s *stage) controlPlanes() []object {
	s.t.Helper()
	return s.all("controlplane.cluster.x-k8s.io/v1", "Brain")
}

// callExtension posts to a Hook's extension what Cluster API would, and returns the status code.
func (s *stage) callExtension(config object, hook, token string, cluster object) int {
	s.t.Helper()
	ca, err := base64.StdEncoding.DecodeString(fmt.Sprint(storedField(config, "spec.clientConfig.caBundle")))
	s.Expect(err).NotTo(HaveOccurred())
	caller, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	s.Expect(err).NotTo(HaveOccurred())
	body, err := json.Marshal(map[string]any{"settings": map[string]string{"token": token}, "cluster": cluster.Object})
	s.Expect(err).NotTo(HaveOccurred())
	url := fmt.Sprintf("%s/hooks.runtime.cluster.x-k8s.io/v1alpha1/%s/%[2]s", storedField(config, "spec.clientConfig.url"), hook)
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodPost, url, strings.NewReader(string(body)))
	s.Expect(err).NotTo(HaveOccurred())
	response, err := caller.Do(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

func TestTheTopologyControllerWaitsForHooks(t *testing.T) {
	s := withClusterAPI(t)
	approve := s.capiExample("approve-clusters.yaml")[0]
	log := s.subscriber(done)
	steps := []string{"AfterControlPlaneInitialized", "BeforeClusterUpgrade", "BeforeControlPlaneUpgrade", "AfterControlPlaneUpgrade",
		"BeforeWorkersUpgrade", "AfterWorkersUpgrade", "AfterClusterUpgrade"}
	logging := s.storedHook("log", strings.Join(steps, ", "), capiClusters, "order: 1", log.spec())
	s.awaitCurrent(logging, "Ready", telling("cannot start while the operator is down"))
	heldByApproval := And(telling("Cluster "+s.ns+"/prod is held"), telling("interlock approve"))

	cluster := s.classyCluster()
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	s.Expect(s.controlPlanes()).To(BeEmpty())
	s.settleStored("approve", cluster, v1alpha1.BeforeClusterCreate)
	s.Eventually(s.controlPlanes).Should(HaveLen(1))
	controlPlane := s.controlPlanes()[0]
	s.patch(controlPlane, "status: {version: v1.36.0, initialization: {controlPlaneInitialized: true}}")
	s.awaitStoredRun(cluster, v1alpha1.AfterControlPlaneInitialized, passed())

	config := s.extensionConfigs(approve)[0]
	for _, token := range []string{"", fmt.Sprint(storedField(s.extensionConfigs(logging)[0], "spec.settings.token"))} {
		s.Expect(s.callExtension(config, "beforeclusterdelete", token, cluster)).To(Equal(http.StatusForbidden))
	}
	s.Expect(s.storedRuns(cluster, v1alpha1.BeforeClusterDelete)).To(BeEmpty())

	s.Eventually(s.all).WithArguments(capiVersion, "MachineDeployment").Should(HaveLen(1), "or it would begin at the new version")
	s.patch(cluster, "spec: {topology: {version: v1.37.0}}")
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	version := func() any { return storedField(s.live(controlPlane), "spec.version") }
	s.Expect(version()).To(Equal("v1.36.0"))
	s.settleStored("approve", cluster, v1alpha1.BeforeClusterUpgrade)
	s.Eventually(version).Should(Equal("v1.37.0"))
	// No real upgrade ends before Cluster API's cache knows that it has begun. If this one did, it would skip the next hooks.
	s.patch(cluster, "spec: {topology: {controlPlane: {metadata: {labels: {seen: 'true'}}}}}")
	s.awaitCurrent(cluster, "TopologyReconciled", telling("upgrading"))
	s.patch(controlPlane, "status: {version: v1.37.0}")
	s.awaitStoredRun(cluster, v1alpha1.AfterClusterUpgrade, passed())

	var told []string
	for _, call := range log.calls() {
		var document struct{ Versions v1alpha1.Versions }
		s.Expect(json.Unmarshal(call.body, &document)).To(Succeed())
		told = append(told, fmt.Sprintf("%s %s>%s", call.Event, document.Versions.From, document.Versions.To))
	}
	s.Expect(slices.Compact(told)).To(Equal([]string{
		"AfterControlPlaneInitialized >", "BeforeClusterUpgrade v1.36.0>v1.37.0",
		"BeforeControlPlaneUpgrade v1.36.0>v1.37.0", "AfterControlPlaneUpgrade >v1.37.0",
		"BeforeWorkersUpgrade v1.36.0>v1.37.0", "AfterWorkersUpgrade >v1.37.0", "AfterClusterUpgrade >v1.37.0",
	}))
	s.remove(logging)
	s.Eventually(s.extensionConfigs).WithArguments(logging).Should(BeEmpty())

	s.remove(cluster)
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	s.Expect(s.alice.interlock("deny " + s.awaitStoredRun(cluster, v1alpha1.BeforeClusterDelete, running()).Name)).To(succeed())
	s.awaitCurrent(cluster, "TopologyReconciled", telling("is refused"))
	s.Expect(s.fate(controlPlane)).To(Equal(intact))
	s.agree("skip", s.awaitStoredRun(cluster, v1alpha1.BeforeClusterDelete, refused()))
	s.awaitGone(controlPlane)
	s.awaitGone(cluster)
}

func TestALifecycleHookSaysWhatItLacks(t *testing.T) {
	s := shared(t)
	hook := s.applyStoredHook("elsewhere", "BeforeClusterUpgrade", configMaps, approval)
	s.Expect(s.awaitNotReady(hook, "InvalidTarget")).To(ContainSubstring("target group cluster.x-k8s.io and kind Cluster"))
}
