package e2e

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
	// aloof keeps other tests' Pods off a machine's Node.
	aloof      = "parameters: {taints: [{key: aloof, effect: NoSchedule}]}"
	ownDriver  = "namespaces: [$NS]"
	adoptable  = ownDriver + ", adoptNamespaces: [$NS]"
	recreating = "recreatePolicy: Always"
)

// cloud is a stage's MachineDriver, and the driver behind it.
type cloud struct {
	*kwokdriver.Driver
	stage  *stage
	object object
}

func (s *stage) cloud(name, spec string) cloud {
	s.t.Helper()
	driver, err := kwokdriver.Start(s.Config, "")
	s.Expect(err).NotTo(HaveOccurred())
	o := s.apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: MachineDriver, metadata: {name: $NS-%s},
		spec: {http: {url: %q}, pollInterval: 1s, %s}}`, name, driver.URL, spec))
	s.t.Cleanup(func() {
		s.remove(o)
		driver.Stop()
		ctx, machines := context.Background(), &v1alpha1.InterlockMachineList{}
		s.Expect(s.client.List(ctx, machines)).To(Succeed())
		for _, m := range machines.Items { // or the operator would look at them until the last test ends
			if m.Spec.Driver == o.GetName() {
				s.remove(&m)
				s.Expect(client.IgnoreNotFound(s.client.Patch(ctx, &m, client.RawPatch("application/merge-patch+json", []byte(`{"metadata": {"finalizers": null}}`))))).To(Succeed())
			}
		}
		for _, instance := range driver.Instances() {
			if len(instance.Addresses) > 0 {
				s.remove(s.parse(`{apiVersion: v1, kind: Node, metadata: {name: ` + instance.Addresses[0].Address + `}}`))
			}
		}
	})
	return cloud{driver, s, o}
}

// machine takes the fields of metadata that follow "name:", and those of spec.
func (f cloud) machine(metadata, spec string) object {
	f.stage.t.Helper()
	return f.machineIn("$NS", metadata, spec)
}

func (f cloud) machineIn(namespace, metadata, spec string) object {
	f.stage.t.Helper()
	return f.stage.apply(fmt.Sprintf(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {namespace: %s, name: %s},
		spec: {driver: %s, %s}}`, namespace, metadata, f.object.GetName(), spec))
}

// stray adds an instance that no machine made, and its Node.
func (f cloud) stray(name string) (id string, node object) {
	f.stage.t.Helper()
	id = f.stage.expand("kwok://$NS-" + name)
	f.Put(machine.Instance{ProviderID: id, State: machine.Running})
	return id, f.stage.nodeWith(name, id)
}

func (f cloud) status() (v1alpha1.MachineDriverStatus, error) {
	var d v1alpha1.MachineDriver
	err := f.stage.client.Get(f.stage.t.Context(), client.ObjectKeyFromObject(f.object), &d)
	return d.Status, err
}

func (f cloud) awaitUnclaimed(ids ...string) {
	f.stage.t.Helper()
	f.stage.Eventually(f.status).Should(And(
		HaveField("Instances", BeEquivalentTo(len(f.Instances()))), HaveField("UnclaimedCount", BeEquivalentTo(len(ids))), HaveField("Unclaimed", ConsistOf(ids))))
}

func (s *stage) nodeWith(name, id string) object {
	s.t.Helper()
	node := s.apply(fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: $NS-%s}, spec: {providerID: %q, taints: [{key: aloof, effect: NoSchedule}]}}`, name, id))
	s.t.Cleanup(func() { s.remove(node) })
	return node
}

func textAt(o object, path ...string) string {
	value, _, _ := unstructured.NestedString(o.Object, path...)
	return value
}

func idOf(o object) string { return textAt(o, "spec", "providerID") }

// awaitLinked waits until a machine is Ready, and returns its Node.
func (s *stage) awaitLinked(m object) object {
	s.t.Helper()
	s.awaitCondition(m, "Ready", "Running")
	node := s.parse(`{apiVersion: v1, kind: Node, metadata: {name: ` + textAt(m, "status", "nodeName") + `}}`)
	s.Expect(s.refresh(node)).To(Succeed())
	s.Expect(idOf(node)).To(And(Equal(idOf(m)), Not(BeEmpty())))
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("initialization", HaveKeyWithValue("provisioned", true)))
	return node
}

func (s *stage) loseStatus(m object) {
	s.t.Helper()
	s.Expect(s.client.Status().Patch(s.t.Context(), m, client.RawPatch("application/merge-patch+json", []byte(`{"status": null}`)))).To(Succeed())
}

// restore replaces a machine by a copy with another UID and no status, as a move does.
func (s *stage) restore(m object) object {
	s.t.Helper()
	s.Expect(s.refresh(m)).To(Succeed())
	saved := m.DeepCopy()
	s.patch(m, "metadata: {annotations: {cluster.x-k8s.io/paused: ''}}")
	s.remove(m)
	s.patch(m, "metadata: {finalizers: null}")
	s.awaitGone(m)
	saved.SetResourceVersion("")
	s.Expect(s.client.Create(s.t.Context(), saved)).To(Succeed())
	s.Expect(saved.Object).NotTo(HaveKey("status"))
	return saved
}
