package e2e

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/internal/sandbox/workload"
	"interlock.dev/interlock/pkg/machine"
	. "interlock.dev/interlock/test/harness"
)

const (
	capiVersion  = "cluster.x-k8s.io/v1beta2"
	capiExamples = "../../examples/cluster-api/"
	capiClusters = "target: {group: cluster.x-k8s.io, kind: Cluster, namespace: $NS}"
	capiMachines = "target: {group: cluster.x-k8s.io, kind: Machine, namespace: $NS}"

	preDrainMark     = "pre-drain.delete.hook.machine.cluster.x-k8s.io/interlock"
	preTerminateMark = "pre-terminate.delete.hook.machine.cluster.x-k8s.io/interlock"
)

// management is a cluster that runs Cluster API and the operator.
type management struct {
	*ControlPlane
	operator *sandbox.Operator
	driver   *kwokdriver.Driver
}

func startManagement(options sandbox.Options) (m management, err error) {
	ctx := context.Background()
	options.ClusterAPI = true
	if m.ControlPlane, err = StartControlPlane(options); err != nil {
		return m, err
	}
	m.operator, err = m.StartOperator(ctx)
	return m, err
}

// sharedManagement is apart from sharedCluster, whose Pods would land on the Machines' Nodes.
var sharedManagement = sync.OnceValues(func() (management, error) {
	m, err := startManagement(sandbox.Options{Pods: true})
	if err == nil {
		m.driver, err = m.StartDriver(context.Background())
	}
	return m, err
})

func withClusterAPI(t *testing.T) *scenario {
	t.Helper()
	WaitForSlot(t, clusterAPISlots, slots)
	m, err := sharedManagement()
	NewWithT(t).Expect(err).NotTo(HaveOccurred())
	return newScenario(t, m.ControlPlane, m.operator)
}

// capiExample applies the Hooks of a file in the stage's namespace, and waits until they are Ready.
func (s *scenario) capiExample(file string, replacements ...string) (hooks []Object) {
	s.T.Helper()
	content, err := os.ReadFile(capiExamples + file)
	s.Expect(err).NotTo(HaveOccurred())
	replacer := strings.NewReplacer(append(replacements, "namespace: fleet", "namespace: $NS")...)
	for manifest := range strings.SplitSeq(replacer.Replace(string(content)), "\n---\n") {
		hook := s.Apply(manifest)
		s.T.Cleanup(func() { s.Remove(hook) })
		hooks = append(hooks, hook)
	}
	for _, hook := range hooks {
		s.AwaitReady(hook)
	}
	return hooks
}

func (s *scenario) capiObject(kind, name string) Object {
	s.T.Helper()
	return s.Live(s.Parse(fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: $NS}}", capiVersion, kind, name)))
}

// all lists the objects of a kind in the stage's namespace.
func (s *scenario) all(apiVersion, kind string, options ...client.ListOption) (objects []Object) {
	s.T.Helper()
	list := &unstructured.UnstructuredList{}
	list.SetAPIVersion(apiVersion)
	list.SetKind(kind + "List")
	s.Expect(s.Client.List(s.T.Context(), list, append(options, client.InNamespace(s.NS))...)).To(Succeed())
	for i := range list.Items {
		objects = append(objects, &list.Items[i])
	}
	return objects
}

func (s *scenario) workers() []Object {
	s.T.Helper()
	return s.all(capiVersion, "Machine", client.HasLabels{"cluster.x-k8s.io/deployment-name"})
}

func (s *scenario) nodeOf(machine Object) *corev1.Node {
	s.T.Helper()
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint(StoredField(machine, "status.nodeRef.name"))}}
	s.Expect(s.Refresh(node)).To(Succeed(), "the Node of Machine %s", machine.GetName())
	return node
}

// hasInstance asks the driver.
func (s *scenario) hasInstance(capiMachine Object) bool {
	s.T.Helper()
	m, _ := sharedManagement() // withClusterAPI has checked
	instances, err := m.driver.List(s.T.Context())
	s.Expect(err).NotTo(HaveOccurred())
	return slices.ContainsFunc(instances, func(i machine.Instance) bool { return i.ProviderID == StoredField(capiMachine, "spec.providerID") })
}

// extensionConfigs returns those of a Hook.
func (s *scenario) extensionConfigs(hook Object) []Object {
	s.T.Helper()
	return s.all("runtime.cluster.x-k8s.io/v1beta2", "ExtensionConfig", client.MatchingLabels{"interlock.dev/extension-of": hook.GetName()})
}

// awaitCurrent waits until o has a condition of its present generation that matches.
func (s *scenario) awaitCurrent(o Object, kind string, matcher OmegaMatcher) {
	s.T.Helper()
	s.Eventually(func(g Gomega) {
		var live struct {
			Metadata metav1.ObjectMeta `json:"metadata"`
			Status   struct {
				Conditions []metav1.Condition `json:"conditions"`
			} `json:"status"`
		}
		g.Expect(runtime.DefaultUnstructuredConverter.FromUnstructured(s.Live(o).Object, &live)).To(Succeed())
		g.Expect(live.Status.Conditions).To(ContainElement(And(HaveField("Type", kind), HaveField("ObservedGeneration", live.Metadata.Generation), matcher)))
	}).Should(Succeed(), "%s of %s %s", kind, o.GetKind(), o.GetName())
}

func isTrue() OmegaMatcher               { return HaveField("Status", metav1.ConditionTrue) }
func because(reason string) OmegaMatcher { return HaveField("Reason", reason) }
func telling(text string) OmegaMatcher   { return HaveField("Message", ContainSubstring(text)) }

// prod is the stage's Cluster, yet to be created.
func (s *scenario) prod(workers int) workload.Cluster {
	return workload.Cluster{Namespace: s.NS, Name: "prod", Workers: workers}
}
