package e2e

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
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
	s.SettleStored("approve", deployment, v1alpha1.BeforeCreate)
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())

	s.Eventually(s.Admin.Kubectl).WithArguments("scale machinedeployment/prod-workers --replicas=3").Should(ExitZero())
	s.awaitCurrent(deployment, "Paused", isTrue())
	s.Expect(StoredField(s.Live(deployment), "spec.replicas")).To(BeEquivalentTo(3))
	s.Expect(StoredField(s.all(capiVersion, "MachineSet")[0], "spec.replicas")).To(BeEquivalentTo(2))
	s.Expect(s.workers()).To(HaveLen(2))
	s.SettleStored("approve", deployment, v1alpha1.BeforeScaleUp, StoredScaling(2, 3))
	prod.Workers = 3
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	s.Expect(s.Admin.Interlock("wait machinedeployment/prod-workers")).To(ExitZero())

	for _, machine := range s.all(capiVersion, "Machine") {
		node, infrastructure := s.nodeOf(machine), s.infrastructureOf(machine)
		s.Expect(node.Spec.ProviderID).To(And(Not(BeEmpty()), Equal(StoredField(machine, "spec.providerID")), Equal(StoredField(infrastructure, "spec.providerID"))))
		s.Eventually(func() any { return StoredField(s.Live(infrastructure), "status.nodeName") }).Should(Equal(node.Name))
	}
}

func (s *scenario) infrastructureOf(machine Object) Object {
	s.T.Helper()
	return s.Live(s.Parse(fmt.Sprintf("{apiVersion: interlock.dev/v1alpha1, kind: InterlockMachine, metadata: {name: %s, namespace: $NS}}",
		StoredField(machine, "spec.infrastructureRef.name"))))
}

func TestClusterAPIConfirmsAPause(t *testing.T) {
	s := withClusterAPI(t)
	prod := s.prod(1)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	var tree []Object
	for _, kind := range []string{"Cluster", "MachineDeployment", "MachineSet", "Machine"} {
		tree = append(tree, s.all(capiVersion, kind)...)
	}
	tree = append(tree, s.all("interlock.dev/v1alpha1", "InterlockMachine")...)
	s.Expect(tree).To(HaveLen(7))

	paused := s.Admin.Interlock("pause cluster/prod --timeout " + Timeout.String())
	s.Expect(paused).To(ExitZero())
	for _, o := range tree {
		s.Expect(paused.Output).To(MatchRegexp(`(?i)\b%s\.\S+/%s .*Confirmed`, o.GetKind(), o.GetName()))
		s.Expect(StoredField(s.Live(o), "status.conditions")).To(ContainElement(And(HaveKeyWithValue("type", "Paused"), HaveKeyWithValue("status", "True"))))
	}

	deployment := s.capiObject("MachineDeployment", "prod-workers")
	s.Patch(deployment, "spec: {replicas: 2}")
	s.awaitCurrent(deployment, "Paused", isTrue())
	s.Expect(s.workers()).To(HaveLen(1))

	s.Expect(s.Admin.Interlock("resume cluster/prod")).To(ExitZero())
	prod.Workers = 2
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	for _, o := range tree {
		s.Expect(s.AnnotationsOf(o)).NotTo(Or(HaveKey("cluster.x-k8s.io/paused"), HaveKey("interlock.dev/holds")))
	}
}

func TestMachineDeletionWaitsAtEachPoint(t *testing.T) {
	s := withClusterAPI(t)
	prod := s.prod(1)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	balancer, backup, last := s.Subscriber(Working), s.Subscriber(Working), s.Subscriber(Done)
	hooks := s.capiExample("retire-machines.yaml", "https://balancer.example.com/remove", balancer.URL, "https://backup.example.com/run", backup.URL)
	hooks = append(hooks, s.StoredHook("last", "PreTerminate", capiMachines, "order: 1", last.Spec()))

	machine := s.workers()[0]
	infrastructure := s.infrastructureOf(machine)
	s.Expect(machine.GetAnnotations()).To(And(HaveKey(preDrainMark), HaveKey(preTerminateMark)), "by the time that the Hooks are Ready")
	s.Expect(s.Runs(machine)).To(BeEmpty())
	s.Remove(machine)

	s.Expect(balancer.AwaitCalls(2)[0]).To(And(HaveField("Event", "PreDrain"), HaveField("Object.GetName()", machine.GetName())))
	s.awaitCurrent(machine, "Deleting", because("WaitingForPreDrainHook"))
	s.Expect(s.nodeOf(machine).Spec.Unschedulable).To(BeFalse())
	s.Expect(backup.Calls()).To(BeEmpty())
	balancer.Answer(Done)

	s.Expect(backup.AwaitCalls(2)[0].Event).To(Equal("PreTerminate"))
	s.awaitCurrent(machine, "Deleting", because("WaitingForPreTerminateHook"))
	s.Expect(s.nodeOf(machine).Spec.Unschedulable).To(BeTrue())
	s.Expect(s.Fate(infrastructure)).To(Equal(Intact))
	s.Expect(s.hasInstance(machine)).To(BeTrue())
	s.Expect(last.Calls()).To(BeEmpty())
	backup.Answer(Done)

	s.AwaitGone(machine)
	s.AwaitStoredRun(machine, "PreTerminate", Passed(), Step(hooks[1], "Done"), Step(hooks[2], "Done"))
	s.Expect(s.Runs(machine)).To(HaveLen(2))
	s.Expect(s.hasInstance(machine)).To(BeFalse())

	// Cluster API skips pre-drain when the whole Cluster goes. The Machine that replaced the first was marked at its creation.
	s.Expect(prod.AwaitRunning(t.Context(), s.Cluster)).To(Succeed())
	replacement := s.workers()[0]
	s.Expect(replacement.GetAnnotations()).To(And(HaveKey(preDrainMark), HaveKey(preTerminateMark)))
	s.Remove(s.capiObject("Cluster", "prod"))
	s.AwaitGone(replacement)
	s.Expect(s.Runs(replacement)).To(ConsistOf(And(HaveField("Spec.Event", BeEquivalentTo("PreTerminate")), Passed())))
}

func TestASubscriberThatTimesOutDoesNotKeepAMachine(t *testing.T) {
	s := withClusterAPI(t)
	silent := s.Subscriber(Hang)
	hook := s.StoredHook("silent", "PreDrain, PreTerminate", capiMachines, "timeout: 2s", silent.Spec())
	s.Expect(s.prod(1).Start(t.Context(), s.Cluster)).To(Succeed())

	machine := s.workers()[0]
	s.Patch(s.capiObject("MachineDeployment", "prod-workers"), "spec: {replicas: 0}")
	s.AwaitGone(machine)
	s.Expect(s.Runs(machine)).To(And(HaveLen(2), HaveEach(And(Passed(), Step(hook, "TimeoutIgnored")))))
	s.AwaitEvent(machine, "Warning", "HookTimedOut", "PreTerminate")
	s.Expect(s.hasInstance(machine)).To(BeFalse())

	controlPlane := s.capiObject("Machine", "prod-control-plane")
	s.Expect(controlPlane.GetAnnotations()).To(HaveKey(preTerminateMark))
	s.Remove(hook)
	s.Eventually(s.AnnotationsOf).WithArguments(controlPlane).ShouldNot(Or(HaveKey(preDrainMark), HaveKey(preTerminateMark)))
}
