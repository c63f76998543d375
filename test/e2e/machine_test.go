package e2e

import (
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/pkg/machine"
)

func TestMachineGetsOneInstanceAndKeepsIt(t *testing.T) {
	s := shared(t)
	f := s.cloud("kwok", ownDriver)
	m := f.machine("web", aloof+", bootstrapSecretName: join")
	s.Expect(s.awaitCondition(m, "Ready", "Forbidden")).To(ContainSubstring(`resources: [secrets], verbs: [get]`))
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: bootstrap, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-bootstrap-reader}, subjects: [{kind: User, name: "` + operatorName + `"}]}`)
	s.awaitCondition(m, "Ready", "WaitingForBootstrapData")
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: join, namespace: $NS}, stringData: {value: hello}}`)
	node, id := s.awaitLinked(m), idOf(m)
	s.Expect(f.Created()).To(ConsistOf(And(HaveField("Key", string(m.GetUID())), HaveField("Machine", s.ns+"/web"), HaveField("Bootstrap", []byte("hello")))))
	s.Expect(s.admin.interlock("wait interlockmachine/web")).To(succeed())

	// It is renamed and stopped, and has an address that the API server would refuse.
	instance := f.Instances()[0]
	instance.State, instance.Addresses = machine.Stopped, []machine.Address{{Type: "Hostname", Address: "renamed"}, {Type: "Pigeon", Address: "loft"}}
	f.Put(instance)
	s.awaitCondition(m, "Ready", "InstanceStopped")
	s.Expect(m.Object["status"]).To(HaveKeyWithValue("addresses", ConsistOf(HaveKeyWithValue("address", "renamed"))))
	instance.State = machine.Running
	f.Put(instance)
	s.awaitLinked(m)

	s.loseStatus(m)
	s.awaitLinked(m)
	m = s.restore(m)
	s.awaitLinked(m)
	s.Expect(idOf(m)).To(Equal(id))

	s.patch(m, "spec: {providerID: kwok://typo, "+recreating+"}")
	s.Expect(s.awaitCondition(m, "Ready", "ProviderIDChanged")).To(ContainSubstring(id))
	s.Expect(s.admin.interlock("pause interlockmachine/web")).To(And(succeed(), mention("Confirmed")))
	s.remove(m)
	s.awaitCondition(m, "Paused", "DeletionWaits")
	s.Expect(f.Deleted()).To(BeEmpty())
	s.Expect(s.admin.interlock("resume interlockmachine/web")).To(succeed())
	s.awaitGone(m)
	s.awaitGone(node)
	s.Expect(f.Created()).To(HaveLen(1))
	s.Expect(f.Deleted()).To(ConsistOf(id))
}

func TestMachineWhoseInstanceVanishes(t *testing.T) {
	s := shared(t)
	f := s.cloud("kwok", ownDriver)
	reported, replaced := f.machine("reported", aloof), f.machine("replaced", aloof+", "+recreating)
	reportedNode, oldNode := s.awaitLinked(reported), s.awaitLinked(replaced)

	f.Intercept(kwokdriver.Fail(errors.New("404 not found")))
	s.Expect(s.awaitCondition(f.object, "Ready", "DriverError")).To(ContainSubstring("404 not found"))
	s.patch(replaced, "metadata: {labels: {look: again}}")
	s.awaitCondition(replaced, "Ready", "DriverError")
	s.Expect(s.fate(oldNode)).To(Equal(intact))
	s.Expect(f.Created()).To(HaveLen(2))

	// The answer to the replacement's create is lost, too.
	f.Intercept(kwokdriver.Fail(errors.New("cut off"), kwokdriver.AfterCreate))
	f.Vanish(idOf(reported))
	f.Vanish(idOf(replaced))
	s.awaitCondition(reported, "Ready", "InstanceGone")
	s.awaitGone(oldNode)
	s.Eventually(func() (string, error) { err := s.refresh(replaced); return idOf(replaced), err }).ShouldNot(Equal(idOf(oldNode)))
	s.awaitLinked(replaced)
	s.awaitCondition(f.object, "Ready", "Answering")

	s.Expect(s.fate(reportedNode)).To(Equal(intact))
	s.remove(reported)
	s.awaitGone(reported)
	s.awaitGone(reportedNode)
	s.Expect(f.Created()).To(HaveLen(3))
}

func TestMachineAdoptsOnlyWhatExistsAndOnlyWithTheRight(t *testing.T) {
	s := shared(t)
	f := s.cloud("kwok", "namespaces: [elsewhere]")
	id, node := f.stray("old")
	f.awaitUnclaimed(id)
	m := f.machine("adopter", "providerID: "+id)
	s.awaitCondition(m, "Ready", "NamespaceNotAllowed")
	s.patch(f.object, "spec: {"+ownDriver+"}")
	s.Expect(s.awaitCondition(m, "Ready", "AdoptionNotAllowed")).To(ContainSubstring("adoptNamespaces"))
	s.remove(m)
	s.awaitGone(m)
	f.awaitUnclaimed(id)

	s.patch(f.object, "spec: {"+adoptable+"}")
	m = f.machine("adopter", recreating+", providerID: "+id+"x")
	s.awaitCondition(m, "Ready", "InstanceNotFound")
	s.Expect(m.Object["status"]).NotTo(HaveKey("initialization"))
	s.patch(m, "spec: {providerID: "+id+"}")
	s.Expect(s.awaitLinked(m).GetName()).To(Equal(node.GetName()))
	f.awaitUnclaimed()
	s.patch(m, "spec: {providerID: "+id+"x}")
	s.awaitCondition(m, "Ready", "ProviderIDChanged")
	s.patch(m, "spec: {providerID: "+id+"}")
	s.awaitLinked(m)
	twin := s.nodeWith("twin", id)
	s.awaitCondition(m, "Ready", "DuplicateNode")
	s.remove(twin)
	s.awaitLinked(m)
	s.remove(m)
	s.awaitGone(node)
	s.Expect(f.Deleted()).To(ConsistOf(id))

	// A Node that was never the machine's stays, whatever the machine's annotations say.
	foreign := s.nodeWith("foreign", s.expand("other://$NS"))
	m = f.machine("copy, annotations: {interlock.dev/provider-id: other://$NS}", "providerID: other://$NS")
	s.awaitCondition(m, "Ready", "InstanceGone")
	s.remove(m)
	s.awaitGone(m)
	s.Expect(s.fate(foreign)).To(Equal(intact))
	s.Expect(f.Created()).To(BeEmpty())
}

func TestMachineShowsBothSpellingsOfANearMiss(t *testing.T) {
	s := shared(t)
	f := s.cloud("kwok", adoptable)
	id, other := s.expand("azure:///subscriptions/$NS/resourceGroups/RG/vm"), s.expand("azure:///subscriptions/$NS/resourceGroups/rg/vm")
	f.Put(machine.Instance{ProviderID: id, State: machine.Running})
	both := And(ContainSubstring(id), ContainSubstring(other))
	m := f.machine("vm", "providerID: "+other)
	s.Expect(s.awaitCondition(m, "Ready", "Mismatch")).To(both)
	s.patch(m, "spec: {providerID: "+id+"}")
	s.awaitCondition(m, "Ready", "WaitingForNode")
	s.nodeWith("vm", other)
	s.Expect(s.awaitCondition(m, "Ready", "Mismatch")).To(both)
}

// https://github.com/k8s-proxmox/cluster-api-provider-proxmox/issues/94
func TestMachinesThatReportOneProviderID(t *testing.T) {
	s := shared(t)
	f := s.cloud("kwok", "namespaces: [elsewhere]")
	id, node := f.stray("vm")
	a, b, c := f.machine("a", "providerID: "+id), f.machine("b", "providerID: "+id), f.machine("c", "providerID: "+id)
	s.awaitCondition(c, "Ready", "NamespaceNotAllowed")
	s.patch(f.object, "spec: {"+adoptable+"}")
	for m, others := range map[object]string{a: "$NS/b, $NS/c", b: "$NS/a, $NS/c", c: "$NS/a, $NS/b"} {
		s.Expect(s.awaitCondition(m, "Ready", "Conflict")).To(ContainSubstring(s.expand(others)))
		s.Expect(m.Object["status"]).NotTo(HaveKey("initialization"))
	}
	s.remove(a)
	s.remove(b)
	s.awaitLinked(c)

	// A latecomer does not unseat it, even once its status is lost. It inherits.
	d := f.machine("d", "providerID: "+id)
	s.awaitCondition(d, "Ready", "Conflict")
	s.loseStatus(c)
	s.Expect(s.awaitCondition(c, "Conflict", "SameProviderID")).To(ContainSubstring(s.ns + "/d"))
	s.awaitLinked(c)
	s.remove(c)
	s.awaitLinked(d)
	s.Expect(s.fate(node)).To(Equal(intact))
	s.Expect(f.Deleted()).To(BeEmpty())
	s.Expect(f.Created()).To(BeEmpty())
}

func TestMachineIsSafeFromTheClaimsOfOtherNamespaces(t *testing.T) {
	s := shared(t)
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-plain}}`, `{apiVersion: v1, kind: Namespace, metadata: {name: $NS-trusted}}`)
	f := s.cloud("kwok", "namespaces: ['*'], adoptNamespaces: [$NS-trusted]")
	m := f.machine("web", aloof)
	node := s.awaitLinked(m)
	plain, trusted := f.machineIn("$NS-plain", "web", "providerID: "+idOf(m)), f.machineIn("$NS-trusted", "web", "providerID: "+idOf(m))
	s.Expect(s.awaitCondition(plain, "Ready", "AdoptionNotAllowed")).NotTo(ContainSubstring("/web"))
	s.awaitCondition(trusted, "Ready", "Conflict")
	s.Expect(s.awaitCondition(m, "Conflict", "SameProviderID")).NotTo(ContainSubstring("plain"))
	s.remove(trusted)
	s.awaitGone(trusted)
	s.awaitLinked(m)
	s.Expect(f.Deleted()).To(BeEmpty())

	s.remove(m)
	s.awaitGone(node)
	s.Expect(f.Deleted()).To(ConsistOf(idOf(m)))
}

func TestMachinesOfOtherDriversGoOnWhileOneHangs(t *testing.T) {
	s := shared(t)
	stuck, f := s.cloud("stuck", ownDriver), s.cloud("kwok", ownDriver)
	var calls atomic.Int32
	stuck.Intercept(func(ctx context.Context, at kwokdriver.Point) error {
		calls.Add(1)
		return kwokdriver.Hang()(ctx, at)
	})
	var last object
	for i := range 33 { // four rounds of timeouts for its eight workers, before the last has its turn
		last = stuck.machine(fmt.Sprint("stuck-", i), aloof)
	}
	s.Eventually(calls.Load).Should(BeNumerically(">=", 9), "all its workers, and its poll")
	s.awaitLinked(f.machine("web", aloof))
	f.awaitUnclaimed()
	s.Expect(s.refresh(last)).To(Succeed())
	s.Expect(last.GetFinalizers()).To(BeEmpty(), "it came first, and still waits")

	refused := f.machine("refused", "parameters: {lables: {}}")
	s.Expect(s.awaitCondition(refused, "Ready", "DriverRefused")).To(ContainSubstring("lables"))
	lost := s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: lost, namespace: $NS}, spec: {driver: $NS-typo}}`)
	s.awaitCondition(lost, "Ready", "NoSuchDriver")
	for _, m := range []object{refused, lost} {
		s.remove(m)
		s.awaitGone(m)
	}
}
