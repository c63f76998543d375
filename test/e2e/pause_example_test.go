package e2e

import (
	"os"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
)

const reconcilePolicy = "serviceoperator.azure.com/reconcile-policy"

// It has a cluster of its own, for the audit log and since the kinds have their real names.
func TestPauseExampleFollowsTheCluster(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})

	s.installKind("cluster.x-k8s.io", "Cluster")
	s.installKind("infrastructure.cluster.x-k8s.io", "ExampleCluster")
	s.installKind("resources.azure.com", "ResourceGroup")
	cluster := s.apply(`{apiVersion: cluster.x-k8s.io/v1, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {topology: {}}}`)
	infrastructure := s.apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: ExampleCluster, metadata: {name: prod, namespace: $NS, ownerReferences: ` + references(cluster) + `}}`)
	group := func(metadata string) object {
		return s.apply(`{apiVersion: resources.azure.com/v1, kind: ResourceGroup, metadata: {namespace: $NS, ` + metadata + `}}`)
	}
	detached := group("name: detached, annotations: {" + reconcilePolicy + ": detach-on-delete}, ownerReferences: " + references(infrastructure))
	plain, unrelated := group("name: plain, labels: {cluster.x-k8s.io/cluster-name: prod}"), group("name: unrelated")
	// Cluster API's Azure provider pauses what it owns.
	s.installKind("infrastructure.cluster.x-k8s.io", "AzureCluster")
	azure := s.apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: AzureCluster, metadata: {name: prod, namespace: $NS, ownerReferences: ` + references(cluster) + `}}`)
	provided := group("name: provided, ownerReferences: " + references(azure))

	s.Expect(s.admin.kubectl("apply -f ../../examples/pauses/follow-cluster-rights.yaml")).To(succeed())
	s.Expect(s.AwaitAggregatedRoles(t.Context())).To(Succeed())
	s.Expect(s.openWatches()).To(BeEmpty(), "before there is a Pause")
	s.Expect(s.admin.kubectl("apply -f ../../examples/pauses/follow-cluster.yaml")).To(succeed())
	p := s.live(s.parse(pauseManifest("follow-cluster-pause")))
	s.awaitPause(p, "NoTargets")
	s.Expect(s.annotationsOf(cluster)).To(HaveKey(blockMove))

	s.patch(cluster, "spec: {paused: true}")
	s.Eventually(s.annotationsOf).WithArguments(cluster).Should(BeEmpty())
	s.Expect(s.annotationsOf(detached)).To(HaveKeyWithValue(reconcilePolicy, "skip"))
	s.Expect(s.annotationsOf(plain)).To(HaveKeyWithValue(reconcilePolicy, "skip"))
	s.Expect(s.annotationsOf(unrelated)).To(BeEmpty())
	s.Expect(s.annotationsOf(infrastructure)).To(BeEmpty())
	s.awaitPause(p, "Paused", s.tally("Set", detached, plain), s.tally("Unsupported", provided))
	s.Expect(s.annotationsOf(provided)).To(BeEmpty())
	s.Expect(s.openWatches()).To(And(ContainElements("clusters", "resourcegroups"), Not(ContainElement("secrets"))))

	// Each pass reads the Pause, and the CRD that says whether Interlock is disarmed. Here it has nothing else to ask or to write.
	before := len(s.operatorRequests())
	for _, size := range []string{"1", "2", "3"} {
		seen := len(s.operatorRequests())
		s.patch(plain, "spec: {size: "+size+"}")
		s.Eventually(func() []auditv1.Event { return s.operatorRequests()[seen:] }).Should(ContainElement(HaveField("ObjectRef.Name", "hooks.interlock.dev")))
	}
	for _, request := range s.operatorRequests()[before:] {
		if group := request.ObjectRef.APIGroup; strings.HasSuffix(group, "x-k8s.io") || strings.HasSuffix(group, "azure.com") || request.Verb == "list" {
			t.Errorf("in a steady state, the operator sent %s %s", request.Verb, request.RequestURI)
		}
	}

	s.patch(cluster, "spec: {paused: null}")
	s.awaitPause(p, "NoTargets")
	s.Expect(s.annotationsOf(detached)).To(Equal(map[string]string{reconcilePolicy: "detach-on-delete"}))
	s.Expect(s.annotationsOf(plain)).To(BeEmpty())
	s.Expect(s.annotationsOf(cluster)).To(HaveKey(blockMove))

	s.remove(p)
	s.awaitGone(p)
	s.Expect(s.annotationsOf(cluster)).To(BeEmpty())
	s.Eventually(s.openWatches).Should(BeEmpty())
	s.Eventually(s.admin.kubectl).WithArguments("get mutatingwebhookconfiguration interlock -o jsonpath={.webhooks[*].name}").ShouldNot(mention("pause"))
}

func TestPausePageShowsTheExample(t *testing.T) {
	g := NewWithT(t)
	example, err := os.ReadFile("../../examples/pauses/follow-cluster.yaml")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(os.ReadFile("../../docs/pause-object.md")).To(ContainSubstring("```yaml\n" + string(example) + "```\n"))
}

func (s *stage) operatorRequests() []auditv1.Event {
	s.t.Helper()
	events, err := s.AuditEvents()
	s.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(events, func(e auditv1.Event) bool { return e.User.Username != operatorName || e.ObjectRef == nil })
}

// openWatches leaves out those that the operator always has.
func (s *stage) openWatches() (resources []string) {
	s.t.Helper()
	open := map[types.UID]string{}
	for _, e := range s.operatorRequests() {
		always := slices.Contains([]string{"interlock.dev", "admissionregistration.k8s.io", "apiextensions.k8s.io"}, e.ObjectRef.APIGroup)
		if delete(open, e.AuditID); e.Verb == "watch" && e.Stage == auditv1.StageResponseStarted && !always {
			open[e.AuditID] = e.ObjectRef.Resource
		}
	}
	for _, resource := range open {
		resources = append(resources, resource)
	}
	return resources
}
