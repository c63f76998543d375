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
	. "interlock.dev/interlock/test/harness"
)

// classyCluster makes a ClusterClass and a Cluster of it. The providers have no controllers: the test plays them.
func (s *scenario) classyCluster() Object {
	s.T.Helper()
	template := func(group, kind string) string {
		group += ".cluster.x-k8s.io"
		for _, kind := range []string{kind, kind + "Template"} {
			s.Apply(fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
				metadata: {name: %[3]ss.%[1]s, labels: {cluster.x-k8s.io/v1beta2: v1}}, spec: {group: %[1]s, scope: Namespaced, names: {kind: %[2]s, plural: %[3]ss},
				versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`,
				group, kind, strings.ToLower(kind)))
		}
		head := fmt.Sprintf("apiVersion: %s/v1, kind: %sTemplate", group, kind)
		s.Eventually(func() error {
			return s.Client.Create(s.T.Context(), s.Parse("{"+head+", metadata: {name: small, namespace: $NS}, spec: {template: {spec: {size: small}}}}"))
		}).Should(Succeed())
		return "{templateRef: {" + head + ", name: small}}"
	}
	s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, metadata: {name: small, namespace: $NS}, spec: {template: {spec: {driver: sandbox}}}}`,
		`{apiVersion: `+capiVersion+`, kind: ClusterClass, metadata: {name: small, namespace: $NS}, spec: {
			infrastructure: `+template("infrastructure", "Site")+`, controlPlane: `+template("controlplane", "Brain")+`,
			workers: {machineDeployments: [{class: workers, bootstrap: `+template("bootstrap", "Seed")+`,
				infrastructure: {templateRef: {apiVersion: interlock.dev/v1alpha1, kind: InterlockMachineTemplate, name: small}},
				rollout: {strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}}}]}}}`)
	return s.Apply(`{apiVersion: ` + capiVersion + `, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {topology: {classRef: {name: small}, version: v1.36.0,
		workers: {machineDeployments: [{class: workers, name: workers, replicas: 0}]}}}}`)
}

func (s *scenario) controlPlanes() []Object {
	s.T.Helper()
	return s.all("controlplane.cluster.x-k8s.io/v1", "Brain")
}

// callExtension posts to a Hook's extension what Cluster API would, and returns the status code.
func (s *scenario) callExtension(config Object, hook, token string, cluster Object) int {
	s.T.Helper()
	ca, err := base64.StdEncoding.DecodeString(fmt.Sprint(StoredField(config, "spec.clientConfig.caBundle")))
	s.Expect(err).NotTo(HaveOccurred())
	caller, err := rest.HTTPClientFor(&rest.Config{TLSClientConfig: rest.TLSClientConfig{CAData: ca}})
	s.Expect(err).NotTo(HaveOccurred())
	body, err := json.Marshal(map[string]any{"settings": map[string]string{"token": token}, "cluster": cluster.Object})
	s.Expect(err).NotTo(HaveOccurred())
	url := fmt.Sprintf("%s/hooks.runtime.cluster.x-k8s.io/v1alpha1/%s/%[2]s", StoredField(config, "spec.clientConfig.url"), hook)
	request, err := http.NewRequestWithContext(s.T.Context(), http.MethodPost, url, strings.NewReader(string(body)))
	s.Expect(err).NotTo(HaveOccurred())
	response, err := caller.Do(request)
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

func TestTheTopologyControllerWaitsForHooks(t *testing.T) {
	s := withClusterAPI(t)
	approve := s.capiExample("approve-clusters.yaml")[0]
	log := s.Subscriber(Done)
	steps := []string{"AfterControlPlaneInitialized", "BeforeClusterUpgrade", "BeforeControlPlaneUpgrade", "AfterControlPlaneUpgrade",
		"BeforeWorkersUpgrade", "AfterWorkersUpgrade", "AfterClusterUpgrade"}
	logging := s.StoredHook("log", strings.Join(steps, ", "), capiClusters, "order: 1", log.Spec())
	s.awaitCurrent(logging, "Ready", telling("cannot start while the operator is down"))
	heldByApproval := And(telling("Cluster "+s.NS+"/prod is held"), telling("interlock approve"))

	cluster := s.classyCluster()
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	s.Expect(s.controlPlanes()).To(BeEmpty())
	s.SettleStored("approve", cluster, v1alpha1.BeforeClusterCreate)
	s.Eventually(s.controlPlanes).Should(HaveLen(1))
	controlPlane := s.controlPlanes()[0]
	s.Patch(controlPlane, "status: {version: v1.36.0, initialization: {controlPlaneInitialized: true}}")
	s.AwaitStoredRun(cluster, v1alpha1.AfterControlPlaneInitialized, Passed())

	config := s.extensionConfigs(approve)[0]
	for _, token := range []string{"", fmt.Sprint(StoredField(s.extensionConfigs(logging)[0], "spec.settings.token"))} {
		s.Expect(s.callExtension(config, "beforeclusterdelete", token, cluster)).To(Equal(http.StatusForbidden))
	}
	s.Expect(s.StoredRuns(cluster, v1alpha1.BeforeClusterDelete)).To(BeEmpty())

	s.Eventually(s.all).WithArguments(capiVersion, "MachineDeployment").Should(HaveLen(1), "or it would begin at the new version")
	s.Patch(cluster, "spec: {topology: {version: v1.37.0}}")
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	version := func() any { return StoredField(s.Live(controlPlane), "spec.version") }
	s.Expect(version()).To(Equal("v1.36.0"))
	s.SettleStored("approve", cluster, v1alpha1.BeforeClusterUpgrade)
	s.Eventually(version).Should(Equal("v1.37.0"))
	// No real upgrade ends before Cluster API's cache knows that it has begun. If this one did, it would skip the next hooks.
	s.Patch(cluster, "spec: {topology: {controlPlane: {metadata: {labels: {seen: 'true'}}}}}")
	s.awaitCurrent(cluster, "TopologyReconciled", telling("upgrading"))
	s.Patch(controlPlane, "status: {version: v1.37.0}")
	s.AwaitStoredRun(cluster, v1alpha1.AfterClusterUpgrade, Passed())

	var told []string
	for _, call := range log.Calls() {
		var document struct{ Versions v1alpha1.Versions }
		s.Expect(json.Unmarshal(call.Body, &document)).To(Succeed())
		told = append(told, fmt.Sprintf("%s %s>%s", call.Event, document.Versions.From, document.Versions.To))
	}
	s.Expect(slices.Compact(told)).To(Equal([]string{
		"AfterControlPlaneInitialized >", "BeforeClusterUpgrade v1.36.0>v1.37.0",
		"BeforeControlPlaneUpgrade v1.36.0>v1.37.0", "AfterControlPlaneUpgrade >v1.37.0",
		"BeforeWorkersUpgrade v1.36.0>v1.37.0", "AfterWorkersUpgrade >v1.37.0", "AfterClusterUpgrade >v1.37.0",
	}))
	s.Remove(logging)
	s.Eventually(s.extensionConfigs).WithArguments(logging).Should(BeEmpty())

	s.Remove(cluster)
	s.awaitCurrent(cluster, "TopologyReconciled", heldByApproval)
	s.Expect(s.Alice.Interlock("deny " + s.AwaitStoredRun(cluster, v1alpha1.BeforeClusterDelete, Running()).Name)).To(ExitZero())
	s.awaitCurrent(cluster, "TopologyReconciled", telling("is refused"))
	s.Expect(s.Fate(controlPlane)).To(Equal(Intact))
	s.Agree("skip", s.AwaitStoredRun(cluster, v1alpha1.BeforeClusterDelete, Refused()))
	s.AwaitGone(controlPlane)
	s.AwaitGone(cluster)
}
