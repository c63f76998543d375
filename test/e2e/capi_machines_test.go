package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestMachinesAreMadeOnlyOnceTheirHooksPass(t *testing.T) {
	s := withClusterAPI(t)
	s.capiExample("approve-machines.yaml")
	prod := s.prod(2)
	s.Expect(prod.Create(t.Context(), s.Cluster)).To(Succeed())

	deployment := s.capiObject("MachineDeployment", "prod-workers")
	s.awaitCurrent(deployment, "Paused", isTrue())
	s.awaitCurrent(s.capiObject("Machine", "prod-control-plane"), "Ready", isTrue())
	s.Expect(s.all(capiVersion, "MachineSet")).To(BeEmpty())
	s.settleStored("approve", deployment, v1alpha1.BeforeCreate)
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())

	s.Eventually(s.admin.kubectl).WithArguments("scale machinedeployment/prod-workers --replicas=3").Should(succeed())
	s.awaitCurrent(deployment, "Paused", isTrue())
	s.Expect(storedField(s.live(deployment), "spec.replicas")).To(BeEquivalentTo(3))
	s.Expect(storedField(s.all(capiVersion, "MachineSet")[0], "spec.replicas")).To(BeEquivalentTo(2))
	s.Expect(s.workers()).To(HaveLen(2))
	s.settleStored("approve", deployment, v1alpha1.BeforeScaleUp, storedScaling(2, 3))
	prod.Workers = 3
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	s.Expect(s.admin.interlock("wait machinedeployment/prod-workers")).To(succeed())

	for _, machine := range s.all(capiVersion, "Machine") {
		node, infrastructure := s.nodeOf(machine), s.infrastructureOf(machine)
		s.Expect(node.Spec.ProviderID).To(And(Not(BeEmpty()), Equal(storedField(machine, "spec.providerID")), Equal(storedField(infrastructure, "spec.providerID"))))
		s.Eventually(func() any { return storedField(s.live(infrastructure), "status.nodeName") }).Should(Equal(node.Name))
	}
}

func (s *stage) infrastructureOf(machine object) object {
	s.t.Helper()
	return s.live(s.parse(fmt.Sprintf("{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: %s, namespace: $NS}}",
		storedField(machine, "spec.infrastructureRef.name"))))
}

func TestClusterAPIConfirmsAPause(t *testing.T) {
	s := withClusterAPI(t)
	prod := s.prod(1)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	var tree []object
	for _, kind := range []string{"Cluster", "MachineDeployment", "MachineSet", "Machine"} {
		tree = append(tree, s.all(capiVersion, kind)...)
	}
	tree = append(tree, s.all("interlock.dev/v1alpha1", "InterlockMachine")...)
	s.Expect(tree).To(HaveLen(7))

	paused := s.admin.interlock("pause cluster/prod --timeout " + patience.String())
	s.Expect(paused).To(succeed())
	for _, o := range tree {
		s.Expect(paused.Output).To(MatchRegexp(`(?i)\b%s\.\S+/%s .*Confirmed`, o.GetKind(), o.GetName()))
		s.Expect(storedField(s.live(o), "status.conditions")).To(ContainElement(And(HaveKeyWithValue("type", "Paused"), HaveKeyWithValue("status", "True"))))
	}

	deployment := s.capiObject("MachineDeployment", "prod-workers")
	s.patch(deployment, "spec: {replicas: 2}")
	s.awaitCurrent(deployment, "Paused", isTrue())
	s.Expect(s.workers()).To(HaveLen(1))

	s.Expect(s.admin.interlock("resume cluster/prod")).To(succeed())
	prod.Workers = 2
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	for _, o := range tree {
		s.Expect(s.annotationsOf(o)).NotTo(Or(HaveKey("cluster.x-k8s.io/paused"), HaveKey("interlock.dev/holds")))
	}
}

func TestMachineDeletionWaitsAtEachPoint(t *testing.T) {
	s := withClusterAPI(t)
	prod := s.prod(1)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	balancer, backup, last := s.subscriber(working), s.subscriber(working), s.subscriber(done)
	hooks := s.capiExample("retire-machines.yaml", "https://balancer.example.com/remove", balancer.URL, "https://backup.example.com/run", backup.URL)
	hooks = append(hooks, s.storedHook("last", "PreTerminate", capiMachines, "order: 1", last.spec()))

	machine := s.workers()[0]
	infrastructure := s.infrastructureOf(machine)
	s.Expect(machine.GetAnnotations()).To(And(HaveKey(preDrainMark), HaveKey(preTerminateMark)), "by the time that the Hooks are Ready")
	s.Expect(s.runs(machine)).To(BeEmpty())
	s.remove(machine)

	s.Expect(balancer.awaitCalls(2)[0]).To(And(HaveField("Event", "PreDrain"), HaveField("Object.GetName()", machine.GetName())))
	s.awaitCurrent(machine, "Deleting", because("WaitingForPreDrainHook"))
	s.Expect(s.nodeOf(machine).Spec.Unschedulable).To(BeFalse())
	s.Expect(backup.calls()).To(BeEmpty())
	balancer.answer(done)

	s.Expect(backup.awaitCalls(2)[0].Event).To(Equal("PreTerminate"))
	s.awaitCurrent(machine, "Deleting", because("WaitingForPreTerminateHook"))
	s.Expect(s.nodeOf(machine).Spec.Unschedulable).To(BeTrue())
	s.Expect(s.fate(infrastructure)).To(Equal(intact))
	s.Expect(s.hasInstance(machine)).To(BeTrue())
	s.Expect(last.calls()).To(BeEmpty())
	backup.answer(done)

	s.awaitGone(machine)
	s.awaitStoredRun(machine, "PreTerminate", passed(), step(hooks[1], "Done"), step(hooks[2], "Done"))
	s.Expect(s.runs(machine)).To(HaveLen(2))
	s.Expect(s.hasInstance(machine)).To(BeFalse())

	// Cluster API skips pre-drain when the whole Cluster goes. The Machine that replaced the first was marked at its creation.
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	replacement := s.workers()[0]
	s.Expect(replacement.GetAnnotations()).To(And(HaveKey(preDrainMark), HaveKey(preTerminateMark)))
	s.remove(s.capiObject("Cluster", "prod"))
	s.awaitGone(replacement)
	s.Expect(s.runs(replacement)).To(ConsistOf(And(HaveField("Spec.Event", BeEquivalentTo("PreTerminate")), passed())))
}

func TestASilentSubscriberDoesNotKeepAMachine(t *testing.T) {
	s := withClusterAPI(t)
	silent := s.subscriber(hang)
	hook := s.storedHook("silent", "PreDrain, PreTerminate", capiMachines, "timeout: 2s", silent.spec())
	s.Expect(s.prod(1).Start(t.Context(), s.Cluster)).To(Succeed())

	machine := s.workers()[0]
	s.patch(s.capiObject("MachineDeployment", "prod-workers"), "spec: {replicas: 0}")
	s.awaitGone(machine)
	s.Expect(s.runs(machine)).To(And(HaveLen(2), HaveEach(And(passed(), step(hook, "TimeoutIgnored")))))
	s.awaitEvent(machine, "Warning", "HookTimedOut", "PreTerminate")
	s.Expect(s.hasInstance(machine)).To(BeFalse())

	controlPlane := s.capiObject("Machine", "prod-control-plane")
	s.Expect(controlPlane.GetAnnotations()).To(HaveKey(preTerminateMark))
	s.remove(hook)
	s.Eventually(s.annotationsOf).WithArguments(controlPlane).ShouldNot(Or(HaveKey(preDrainMark), HaveKey(preTerminateMark)))
}
