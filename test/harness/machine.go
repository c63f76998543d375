package harness

import (
	"context"
	"fmt"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/pkg/machine"
)

const (
	// Aloof keeps other tests' Pods off a machine's Node.
	Aloof      = "parameters: {taints: [{key: aloof, effect: NoSchedule}]}"
	OwnDriver  = "namespaces: [$NS]"
	Adoptable  = OwnDriver + ", adoptNamespaces: [$NS]"
	Recreating = "recreatePolicy: Always"
)

// cloud is a stage's MachineDriver, and the driver behind it.
type cloud struct {
	*kwokdriver.Driver
	scenario *Scenario
	Object   Object
}

func (s *Scenario) Cloud(name, spec string) cloud {
	s.T.Helper()
	driver, err := kwokdriver.Start(s.Config, "")
	s.Expect(err).NotTo(HaveOccurred())
	o := s.Apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: MachineDriver, metadata: {name: $NS-%s},
		spec: {http: {url: %q}, pollInterval: 1s, %s}}`, name, driver.URL, spec))
	s.T.Cleanup(func() {
		s.Remove(o)
		driver.Stop()
		ctx, machines := context.Background(), &v1alpha1.InterlockMachineList{}
		s.Expect(s.Client.List(ctx, machines)).To(Succeed())
		for _, m := range machines.Items { // or the operator would look at them until the last test ends
			if m.Spec.Driver == o.GetName() {
				s.Remove(&m)
				s.Expect(client.IgnoreNotFound(s.Client.Patch(ctx, &m, client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"finalizers": null}}`))))).To(Succeed())
			}
		}
		for _, instance := range driver.Instances() {
			if len(instance.Addresses) > 0 {
				s.Remove(s.Parse(`{apiVersion: v1, kind: Node, metadata: {name: ` + instance.Addresses[0].Address + `}}`))
			}
		}
	})
	return cloud{driver, s, o}
}

// Machine takes the fields of metadata that follow "name:", and those of spec.
func (f cloud) Machine(metadata, spec string) Object {
	f.scenario.T.Helper()
	return f.MachineIn("$NS", metadata, spec)
}

func (f cloud) MachineIn(namespace, metadata, spec string) Object {
	f.scenario.T.Helper()
	return f.scenario.Apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {namespace: %s, name: %s},
		spec: {driver: %s, %s}}`, namespace, metadata, f.Object.GetName(), spec))
}

// Stray adds an instance that no machine made, and its Node.
func (f cloud) Stray(name string) (id string, node Object) {
	f.scenario.T.Helper()
	id = f.scenario.Expand("kwok://$NS-" + name)
	f.Put(machine.Instance{ProviderID: id, State: machine.Running})
	return id, f.scenario.NodeWith(name, id)
}

func (f cloud) status() (v1alpha1.MachineDriverStatus, error) {
	var d v1alpha1.MachineDriver
	err := f.scenario.Client.Get(f.scenario.T.Context(), client.ObjectKeyFromObject(f.Object), &d)
	return d.Status, err
}

func (f cloud) AwaitUnclaimed(ids ...string) {
	f.scenario.T.Helper()
	f.scenario.Eventually(f.status).Should(And(
		HaveField("Instances", BeEquivalentTo(len(f.Instances()))), HaveField("UnclaimedCount", BeEquivalentTo(len(ids))), HaveField("Unclaimed", ConsistOf(ids))))
}

func (s *Scenario) NodeWith(name, id string) Object {
	s.T.Helper()
	node := s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: $NS-%s}, spec: {providerID: %q, taints: [{key: aloof, effect: NoSchedule}]}}`, name, id))
	s.T.Cleanup(func() { s.Remove(node) })
	return node
}

func TextAt(o Object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func ProviderIDOf(o Object) string { return TextAt(o, "spec", "providerID") }

// AwaitLinked waits until a machine is Ready, and returns its Node.
func (s *Scenario) AwaitLinked(m Object) Object {
	s.T.Helper()
	s.AwaitCondition(m, "Ready", "Running")
	node := s.Parse(`{apiVersion: v1, kind: Node, metadata: {name: ` + TextAt(m, "status", "nodeName") + `}}`)
	s.Expect(s.Refresh(node)).To(Succeed())
	s.Expect(ProviderIDOf(node)).To(And(Equal(ProviderIDOf(m)), Not(BeEmpty())))
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("initialization", HaveKeyWithValue("provisioned", true)))
	return node
}

// Restore replaces a machine by a copy with another UID and no status, as a move does.
func (s *Scenario) Restore(m Object) Object {
	s.T.Helper()
	s.Expect(s.Refresh(m)).To(Succeed())
	saved := m.DeepCopy()
	s.Patch(m, "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}")
	s.Remove(m)
	s.Patch(m, "metadata: {finalizers: null}")
	s.AwaitGone(m)
	saved.SetResourceVersion("")
	s.Expect(s.Client.Create(s.T.Context(), saved)).To(Succeed())
	s.Expect(saved.Object).NotTo(HaveKey("status"))
	return saved
}
