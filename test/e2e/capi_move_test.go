package e2e

import (
	"sync"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox"
)

const deleteForMove = "clusterctl.cluster.x-k8s.io/delete-for-move"

func TestClusterctlMovesAGuardedCluster(t *testing.T) {
	s := withClusterAPI(t)
	second := sync.OnceValues(func() (management, error) { return startManagement(sandbox.Options{}) })
	go second() //nolint:errcheck // checked below
	prod, guard := s.prod(1), s.subscriber(working)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	s.storedHook("guard", "BeforeDelete, Finalize, PreDrain, PreTerminate", capiMachines, "failurePolicy: Fail", guard.spec())
	machines, source := s.all(capiVersion, "Machine"), s.capiObject("Cluster", "prod")

	// The Pause waits for an App, whose controller the test plays.
	s.pausable()
	app := s.apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: dns, namespace: $NS, labels: {cluster.x-k8s.io/cluster-name: prod}}, spec: {}}`)
	pause := s.pause("follow", "target: {group: cluster.x-k8s.io, kind: Cluster, namespace: $NS, when: 'object.spec.?paused.orValue(false)'}",
		"scope: Descendants", "kinds: [{group: $NS.example.com, kind: App}]", "blockMove: true")
	s.awaitPause(pause, "NoTargets")

	m, err := second()
	s.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { started.Delete(m.Cluster); m.Stop() })
	to := newStage(t, m.cluster, m.operator)
	to.ns = s.ns
	s.Expect(prod.PrepareMove(t.Context(), s.Cluster, to.Cluster)).To(Succeed())
	arrivals := to.storedHook("guard", "PreTerminate", capiMachines, guard.spec())

	s.grant("", `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, patch, delete]}`, "bob")
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: mover, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-mover}, subjects: [{kind: User, name: bob}]}`)
	moved := make(chan result, 1)
	go func() {
		moved <- s.bob.run(s.identities["bob"].Clusterctl, "", []string{"move", "-n", "$NS", "--to-kubeconfig", to.Kubeconfig})
	}()

	s.awaitHeld(app)
	s.awaitCurrent(source, "Paused", isTrue())
	s.Expect(s.annotationsOf(source)).To(HaveKey(blockMove))
	s.Expect(to.all(capiVersion, "Cluster")).To(BeEmpty())
	s.patch(app, "status: {paused: true}")
	s.Expect(<-moved).To(And(succeed(), mention("Move blocked by "+blockMove)))

	s.Expect(prod.AwaitRunning(t.Context(), to.Cluster)).To(Succeed())
	s.awaitGone(source)
	for _, machine := range machines {
		s.awaitGone(machine)
		s.Expect(s.runs(machine)).To(BeEmpty())
		arrived := to.capiObject("Machine", machine.GetName())
		s.Expect(s.nodeOf(arrived).Spec.ProviderID).To(Equal(storedField(machine, "spec.providerID")))
		s.Expect(s.hasInstance(machine)).To(BeTrue())
		// Only what the Hooks of this cluster need is left.
		to.Eventually(func() []string { return to.live(arrived).GetFinalizers() }).Should(ConsistOf("machine.cluster.x-k8s.io"))
		to.Eventually(to.annotationsOf).WithArguments(arrived).Should(And(HaveKey(preTerminateMark), Not(HaveKey(preDrainMark))))
	}
	s.Expect(guard.calls()).To(BeEmpty())

	// The second cluster is this test's own, so it can be disarmed.
	upgrades, worker := to.storedHook("upgrades", "BeforeClusterUpgrade", capiClusters, approval), to.workers()[0]
	to.Expect(to.extensionConfigs(upgrades)).To(HaveLen(1))
	to.operator.Kill()
	to.Expect(to.admin.interlock("disarm --yes")).To(And(succeed(), mention("removed ExtensionConfig")))
	to.Expect(to.extensionConfigs(upgrades)).To(BeEmpty())
	to.Expect(to.annotationsOf(worker)).NotTo(HaveKey(preTerminateMark))

	to.startOperator()
	to.Expect(to.admin.interlock("rearm")).To(succeed())
	to.awaitReady(upgrades)
	to.awaitReady(arrivals)
	to.Expect(storedField(to.extensionConfigs(upgrades)[0], "status.handlers")).To(HaveLen(1))
	to.Expect(to.annotationsOf(worker)).To(HaveKey(preTerminateMark))
}

func TestAMovesAnnotationExemptsOnlyThoseWhoMayBypass(t *testing.T) {
	s := shared(t)
	hook := s.hook("approval", configMaps, approval)
	o := s.guarded("moving")
	s.grant(s.ns, `{apiGroups: [interlock.dev], resources: [hooks], resourceNames: [`+hook.GetName()+`], verbs: [bypass]}`, "alice")
	s.Expect(s.alice.delete(o)).To(beHeld())
	s.patch(o, `metadata: {annotations: {`+deleteForMove+`: ""}}`)
	s.Expect(s.bob.delete(o)).To(beHeld())
	s.Expect(s.alice.delete(o)).To(succeed())
}
