package integration

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/pkg/machine"
	. "interlock.dev/interlock/test/harness"
)

func TestMachineGetsOneInstanceAndKeepsIt(t *testing.T) {
	s, _ := alone(t) // a parallel test lets the operator read every Secret, and no grant is taken back
	f := s.Cloud("kwok", OwnDriver)
	m := f.Machine("web", Aloof+", bootstrapSecretName: join")
	s.Expect(s.AwaitCondition(m, "Ready", "Forbidden")).To(ContainSubstring(`resources: [secrets], verbs: [get]`))
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bootstrap, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-bootstrap-reader}, subjects: [{kind: User, name: "` + OperatorName + `"}]}`)
	s.AwaitCondition(m, "Ready", "WaitingForBootstrapData")
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: $NS}, stringData: {value: hello}}`)
	node, id := s.AwaitLinked(m), ProviderIDOf(m)
	s.Expect(f.Created()).To(ConsistOf(And(HaveField("Key", string(m.GetUID())), HaveField("Machine", s.NS+"/web"), HaveField("Bootstrap", []byte("hello")))))
	s.Expect(s.Admin.Interlock("wait interlockmachine/web")).To(ExitZero())

	// It is renamed and stopped, and has an address that the API server would refuse.
	instance := f.Instances()[0]
	instance.State, instance.Addresses = machine.Stopped, []machine.Address{{Type: "Hostname", Address: "renamed"}, {Type: "Pigeon", Address: "loft"}}
	f.Put(instance)
	s.AwaitCondition(m, "Ready", "InstanceStopped")
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("addresses", ConsistOf(HaveKeyWithValue("address", "renamed"))))
	instance.State = machine.Running
	f.Put(instance)
	s.AwaitLinked(m)

	s.loseStatus(m)
	s.AwaitLinked(m)
	m = s.Restore(m)
	s.AwaitLinked(m)
	s.Expect(ProviderIDOf(m)).To(Equal(id))

	s.Patch(m, "spec: {providerID: kwok://typo, "+Recreating+"}")
	s.Expect(s.AwaitCondition(m, "Ready", "ProviderIDChanged")).To(ContainSubstring(id))
	s.Expect(s.Admin.Interlock("pause interlockmachine/web")).To(And(ExitZero(), Mention("Confirmed")))
	s.Remove(m)
	s.AwaitCondition(m, "Paused", "DeletionWaits")
	s.Expect(f.Deleted()).To(BeEmpty())
	s.Expect(s.Admin.Interlock("resume interlockmachine/web")).To(ExitZero())
	s.AwaitGone(m)
	s.AwaitGone(node)
	s.Expect(f.Created()).To(HaveLen(1))
	s.Expect(f.Deleted()).To(ConsistOf(id))
}

func TestMachineWhoseInstanceVanishes(t *testing.T) {
	s := shared(t)
	f := s.Cloud("kwok", OwnDriver)
	reported, replaced := f.Machine("reported", Aloof), f.Machine("replaced", Aloof+", "+Recreating)
	reportedNode, oldNode := s.AwaitLinked(reported), s.AwaitLinked(replaced)

	f.Intercept(kwokdriver.Fail(errors.New("404 not found")))
	s.Expect(s.AwaitCondition(f.Object, "Ready", "DriverError")).To(ContainSubstring("404 not found"))
	s.Patch(replaced, "metadata: {labels: {look: again}}")
	s.AwaitCondition(replaced, "Ready", "DriverError")
	s.Expect(s.Fate(oldNode)).To(Equal(Intact))
	s.Expect(f.Created()).To(HaveLen(2))

	// The answer to the replacement's create is lost, too.
	f.Intercept(kwokdriver.Fail(errors.New("cut off"), kwokdriver.AfterCreate))
	f.Vanish(ProviderIDOf(reported))
	f.Vanish(ProviderIDOf(replaced))
	s.AwaitCondition(reported, "Ready", "InstanceGone")
	s.AwaitGone(oldNode)
	s.Eventually(func() (string, error) { err := s.Refresh(replaced); return ProviderIDOf(replaced), err }).ShouldNot(Equal(ProviderIDOf(oldNode)))
	s.AwaitLinked(replaced)
	s.AwaitCondition(f.Object, "Ready", "Answering")

	s.Expect(s.Fate(reportedNode)).To(Equal(Intact))
	s.Remove(reported)
	s.AwaitGone(reported)
	s.AwaitGone(reportedNode)
	s.Expect(f.Created()).To(HaveLen(3))
}

func TestMachineAdoptsOnlyWhatExistsAndOnlyWithTheRight(t *testing.T) {
	s := shared(t)
	f := s.Cloud("kwok", "namespaces: [elsewhere]")
	id, node := f.Stray("old")
	f.AwaitUnclaimed(id)
	m := f.Machine("adopter", "providerID: "+id)
	s.AwaitCondition(m, "Ready", "NamespaceNotAllowed")
	s.Patch(f.Object, "spec: {"+OwnDriver+"}")
	s.Expect(s.AwaitCondition(m, "Ready", "AdoptionNotAllowed")).To(ContainSubstring("adoptNamespaces"))
	s.Remove(m)
	s.AwaitGone(m)
	f.AwaitUnclaimed(id)

	s.Patch(f.Object, "spec: {"+Adoptable+"}")
	m = f.Machine("adopter", Recreating+", providerID: "+id+"x")
	s.AwaitCondition(m, "Ready", "InstanceNotFound")
	s.Expect(m.Object["status"]).NotTo(HaveKey("initialization"))
	s.Patch(m, "spec: {providerID: "+id+"}")
	s.Expect(s.AwaitLinked(m).GetName()).To(Equal(node.GetName()))
	f.AwaitUnclaimed()
	s.Patch(m, "spec: {providerID: "+id+"x}")
	s.AwaitCondition(m, "Ready", "ProviderIDChanged")
	s.Patch(m, "spec: {providerID: "+id+"}")
	s.AwaitLinked(m)
	twin := s.NodeWith("twin", id)
	s.AwaitCondition(m, "Ready", "DuplicateNode")
	s.Remove(twin)
	s.AwaitLinked(m)
	s.Remove(m)
	s.AwaitGone(node)
	s.Expect(f.Deleted()).To(ConsistOf(id))

	// A Node that was never the machine's stays, whatever the machine's annotations say.
	foreign := s.NodeWith("foreign", s.Expand("other://$NS"))
	m = f.Machine("copy, annotations: {interlock.dev/provider-id: other://$NS}", "providerID: other://$NS")
	s.AwaitCondition(m, "Ready", "InstanceGone")
	s.Remove(m)
	s.AwaitGone(m)
	s.Expect(s.Fate(foreign)).To(Equal(Intact))
	s.Expect(f.Created()).To(BeEmpty())
}

func TestMachineShowsBothSpellingsOfANearMiss(t *testing.T) {
	s := shared(t)
	f := s.Cloud("kwok", Adoptable)
	id, other := s.Expand("azure:///subscriptions/$NS/resourceGroups/RG/vm"), s.Expand("azure:///subscriptions/$NS/resourceGroups/rg/vm")
	f.Put(machine.Instance{ProviderID: id, State: machine.Running})
	both := And(ContainSubstring(id), ContainSubstring(other))
	m := f.Machine("vm", "providerID: "+other)
	s.Expect(s.AwaitCondition(m, "Ready", "Mismatch")).To(both)
	s.Patch(m, "spec: {providerID: "+id+"}")
	s.AwaitCondition(m, "Ready", "WaitingForNode")
	s.NodeWith("vm", other)
	s.Expect(s.AwaitCondition(m, "Ready", "Mismatch")).To(both)
}

// https://github.com/k8s-proxmox/cluster-api-provider-proxmox/issues/94
func TestMachinesThatReportOneProviderID(t *testing.T) {
	s := shared(t)
	f := s.Cloud("kwok", "namespaces: [elsewhere]")
	id, node := f.Stray("vm")
	a, b, c := f.Machine("a", "providerID: "+id), f.Machine("b", "providerID: "+id), f.Machine("c", "providerID: "+id)
	s.AwaitCondition(c, "Ready", "NamespaceNotAllowed")
	s.Patch(f.Object, "spec: {"+Adoptable+"}")
	for m, others := range map[Object]string{a: "$NS/b, $NS/c", b: "$NS/a, $NS/c", c: "$NS/a, $NS/b"} {
		s.Expect(s.AwaitCondition(m, "Ready", "Conflict")).To(ContainSubstring(s.Expand(others)))
		s.Expect(m.Object["status"]).NotTo(HaveKey("initialization"))
	}
	s.Remove(a)
	s.Remove(b)
	s.AwaitLinked(c)

	// A latecomer does not unseat it, even once its status is lost. It inherits.
	d := f.Machine("d", "providerID: "+id)
	s.AwaitCondition(d, "Ready", "Conflict")
	s.loseStatus(c)
	s.Expect(s.AwaitCondition(c, "Conflict", "SameProviderID")).To(ContainSubstring(s.NS + "/d"))
	s.AwaitLinked(c)
	s.Remove(c)
	s.AwaitLinked(d)
	s.Expect(s.Fate(node)).To(Equal(Intact))
	s.Expect(f.Deleted()).To(BeEmpty())
	s.Expect(f.Created()).To(BeEmpty())
}

func TestMachineIsSafeFromTheClaimsOfOtherNamespaces(t *testing.T) {
	s := shared(t)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-plain}}`, `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-trusted}}`)
	f := s.Cloud("kwok", "namespaces: ['*'], adoptNamespaces: [$NS-trusted]")
	m := f.Machine("web", Aloof)
	node := s.AwaitLinked(m)
	plain, trusted := f.MachineIn("$NS-plain", "web", "providerID: "+ProviderIDOf(m)), f.MachineIn("$NS-trusted", "web", "providerID: "+ProviderIDOf(m))
	s.Expect(s.AwaitCondition(plain, "Ready", "AdoptionNotAllowed")).NotTo(ContainSubstring("/web"))
	s.AwaitCondition(trusted, "Ready", "Conflict")
	s.Expect(s.AwaitCondition(m, "Conflict", "SameProviderID")).NotTo(ContainSubstring("plain"))
	s.Remove(trusted)
	s.AwaitGone(trusted)
	s.AwaitLinked(m)
	s.Expect(f.Deleted()).To(BeEmpty())

	s.Remove(m)
	s.AwaitGone(node)
	s.Expect(f.Deleted()).To(ConsistOf(ProviderIDOf(m)))
}

func TestMachinesOfOtherDriversGoOnWhileOneHangs(t *testing.T) {
	s := shared(t)
	stuck, f := s.Cloud("stuck", OwnDriver), s.Cloud("kwok", OwnDriver)
	var calls atomic.Int32
	stuck.Intercept(func(ctx context.Context, at kwokdriver.Point) error {
		calls.Add(1)
		return kwokdriver.Hang()(ctx, at)
	})
	var last Object
	for i := range 33 { // four rounds of timeouts for its eight workers, before the last has its turn
		last = stuck.Machine(fmt.Sprint("stuck-", i), Aloof)
	}
	s.Eventually(calls.Load).Should(BeNumerically(">=", 9), "all its workers, and its poll")
	s.AwaitLinked(f.Machine("web", Aloof))
	f.AwaitUnclaimed()
	s.Expect(s.Refresh(last)).To(Succeed())
	s.Expect(last.GetFinalizers()).To(BeEmpty(), "it came first, and still waits")

	refused := f.Machine("refused", "parameters: {lables: {}}")
	s.Expect(s.AwaitCondition(refused, "Ready", "DriverRefused")).To(ContainSubstring("lables"))
	lost := s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: lost, namespace: $NS}, spec: {driver: $NS-typo}}`)
	s.AwaitCondition(lost, "Ready", "NoSuchDriver")
	for _, m := range []Object{refused, lost} {
		s.Remove(m)
		s.AwaitGone(m)
	}
}

func (s *scenario) loseStatus(m Object) {
	s.T.Helper()
	s.Expect(s.Client.Status().Patch(s.T.Context(), m, client.RawPatch("application/merge-patch+json", []byte(`{"status": null}`)))).To(Succeed())
}
