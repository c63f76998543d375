package e2e

import (
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"github.com/onsi/gomega/gbytes"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/sandbox"
	"interlock.dev/interlock/internal/sandbox/workload"
	"interlock.dev/interlock/pkg/machine"
	. "interlock.dev/interlock/test/harness"
)

// clusterctlRetries covers clusterctl's backoff: it looks at a blocked move again after 5 s, and then 1.5 times later each time.
const clusterctlRetries = 2 * time.Minute

var (
	secondManagement = sync.OnceValues(func() (management, error) { return startManagement(sandbox.Options{}) })
	// secondArmed is locked for writing by a test that disarms that cluster.
	secondArmed sync.RWMutex
)

// destination is the namespace of s in the second cluster, ready for prod to move in.
func (s *scenario) destination(prod workload.Cluster) *scenario {
	s.T.Helper()
	m, err := secondManagement()
	s.Expect(err).NotTo(HaveOccurred())
	to := s.sameNamespace(newScenario(s.T, m.ControlPlane, m.operator))
	s.Expect(prod.PrepareMove(s.T.Context(), s.Cluster, to.Cluster)).To(Succeed())
	return to
}

func TestAClusterMovesWithItsMachines(t *testing.T) {
	s := withClusterAPI(t)
	go secondManagement() //nolint:errcheck // checked by destination
	prod, guard := s.prod(2), s.Subscriber(Working)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	s.StoredHook("guard", "BeforeDelete, Finalize, PreDrain, PreTerminate", capiMachines, "failurePolicy: Fail", guard.Spec())
	machines := s.all(capiVersion, "Machine")
	secondArmed.RLock()
	defer secondArmed.RUnlock()
	to := s.destination(prod)

	s.Expect(s.Admin.Interlock("move clusters.cluster.x-k8s.io/prod --yes --to-kubeconfig", to.Kubeconfig)).To(ExitZero())

	s.Expect(to.Admin.Interlock("wait machinedeployments,machines,interlockmachines --all")).To(ExitZero())
	s.Expect(slices.Concat(s.all(capiVersion, "Cluster"), s.all(capiVersion, "Machine"), s.all("interlock.dev/v1alpha1", "InterlockMachine"))).To(BeEmpty())
	s.Expect(to.all(capiVersion, "Machine")).To(HaveLen(len(machines)))
	m, _ := sharedManagement() // withClusterAPI has checked
	for _, machine := range machines {
		arrived, providerID := to.capiObject("Machine", machine.GetName()), StoredField(machine, "spec.providerID")
		s.Expect(StoredField(arrived, "spec.providerID")).To(Equal(providerID))
		s.Expect(arrived.GetFinalizers()).To(ConsistOf("machine.cluster.x-k8s.io"))
		s.Expect(arrived.GetAnnotations()).NotTo(Or(HaveKey(preDrainMark), HaveKey(claim.MoveAnnotation)))
		s.Expect(m.driver.Deleted()).NotTo(ContainElement(providerID))

		// The link was copied too, so only a change shows that the target's controller follows it.
		node := s.nodeOf(arrived)
		s.Expect(node.Spec.ProviderID).To(Equal(providerID))
		to.Patch(arrived, "metadata: {labels: {node-role.kubernetes.io/moved: ''}}")
		s.Eventually(func() map[string]string { return s.nodeOf(arrived).Labels }).Should(HaveKey("node-role.kubernetes.io/moved"))
	}
	created := slices.DeleteFunc(m.driver.Created(), func(r machine.Request) bool { return !strings.HasPrefix(r.Machine, s.NS+"/") })
	s.Expect(created).To(HaveLen(len(machines)))
	s.Expect(guard.Calls()).To(BeEmpty())
}

func TestClusterctlMovesAGuardedCluster(t *testing.T) {
	s := withClusterAPI(t)
	go secondManagement() //nolint:errcheck // checked by destination
	prod, guard := s.prod(1), s.Subscriber(Working)
	s.Expect(prod.Start(t.Context(), s.Cluster)).To(Succeed())
	s.StoredHook("guard", "BeforeDelete, Finalize, PreDrain, PreTerminate", capiMachines, "failurePolicy: Fail", guard.Spec())
	machines, source := s.all(capiVersion, "Machine"), s.capiObject("Cluster", "prod")

	// The Pause waits for an App, whose controller the test plays.
	s.Pausable()
	app := s.Apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: dns, namespace: $NS, labels: {cluster.x-k8s.io/cluster-name: prod}}, spec: {}}`)
	pause := s.Pause("follow", "target: {group: cluster.x-k8s.io, kind: Cluster, namespace: $NS, when: 'object.spec.?paused.orValue(false)'}",
		"scope: Descendants", "kinds: [{group: $NS.example.com, kind: App}]", "blockMove: true")
	s.AwaitPause(pause, "NoTargets")

	to := s.destination(prod)
	arrivals := to.StoredHook("guard", "PreTerminate", capiMachines, guard.Spec())

	s.Grant("", `{apiGroups: ["*"], resources: ["*"], verbs: [get, list, create, patch, delete]}`, "bob")
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: mover, namespace: $NS},
		roleRef: {kind: ClusterRole, name: interlock-mover}, subjects: [{kind: User, name: bob}]}`)
	move := s.Identities["bob"].Clusterctl(t.Context(), "move", "-n", s.NS, "--to-kubeconfig", to.Kubeconfig)
	output, moved := gbytes.NewBuffer(), make(chan error, 1)
	move.Stdout, move.Stderr = output, output
	go func() { moved <- move.Run() }()

	s.Eventually(output).WithTimeout(clusterctlRetries).Should(gbytes.Say("Move blocked by " + BlockMove))
	s.AwaitHeld(app)
	s.awaitCurrent(source, "Paused", isTrue())
	s.Expect(s.AnnotationsOf(source)).To(HaveKey(BlockMove))
	s.Expect(to.all(capiVersion, "Cluster")).To(BeEmpty())
	s.Patch(app, "status: {paused: true}")
	s.Eventually(moved).WithTimeout(clusterctlRetries).Should(Receive(Succeed()), func() string { return string(output.Contents()) })

	s.Expect(prod.AwaitRunning(t.Context(), to.Cluster)).To(Succeed())
	s.AwaitGone(source)
	for _, machine := range machines {
		s.AwaitGone(machine)
		s.Expect(s.Runs(machine)).To(And(Not(BeEmpty()), HaveEach(HaveField("Spec.Bypass", BeEquivalentTo("Move")))))
		arrived := to.capiObject("Machine", machine.GetName())
		s.Expect(s.nodeOf(arrived).Spec.ProviderID).To(Equal(StoredField(machine, "spec.providerID")))
		s.Expect(s.hasInstance(machine)).To(BeTrue())
		// Only what the Hooks of this cluster need is left.
		to.Eventually(func() []string { return to.Live(arrived).GetFinalizers() }).Should(ConsistOf("machine.cluster.x-k8s.io"))
		to.Eventually(to.AnnotationsOf).WithArguments(arrived).Should(And(HaveKey(preTerminateMark), Not(HaveKey(preDrainMark))))
	}
	s.Expect(guard.Calls()).To(BeEmpty())

	secondArmed.Lock()
	defer secondArmed.Unlock()
	upgrades, worker := to.StoredHook("upgrades", "BeforeClusterUpgrade", capiClusters, Approval), to.workers()[0]
	to.Expect(to.extensionConfigs(upgrades)).To(HaveLen(1))
	to.operator.Kill()
	to.Expect(to.Admin.Interlock("disarm --yes")).To(And(ExitZero(), Mention("removed ExtensionConfig")))
	to.Expect(to.extensionConfigs(upgrades)).To(BeEmpty())
	to.Expect(to.AnnotationsOf(worker)).NotTo(HaveKey(preTerminateMark))

	to.startOperator()
	to.Expect(to.Admin.Interlock("rearm")).To(ExitZero())
	to.AwaitReady(upgrades)
	to.AwaitReady(arrivals)
	to.Expect(StoredField(to.extensionConfigs(upgrades)[0], "status.handlers")).To(HaveLen(1))
	to.Expect(to.AnnotationsOf(worker)).To(HaveKey(preTerminateMark))
}
