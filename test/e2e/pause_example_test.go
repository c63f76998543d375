package e2e

import (
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/types"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

const reconcilePolicy = "serviceoperator.azure.com/reconcile-policy"

// It has a cluster of its own, for the audit log and since the kinds have their real names.
func TestPauseExampleFollowsTheCluster(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})

	s.InstallKind("cluster.x-k8s.io", "Cluster")
	s.InstallKind("infrastructure.cluster.x-k8s.io", "ExampleCluster")
	s.InstallKind("resources.azure.com", "ResourceGroup")
	cluster := s.Apply(`{apiVersion: cluster.x-k8s.io/v1, kind: Cluster, metadata: {name: prod, namespace: $NS}, spec: {topology: {}}}`)
	infrastructure := s.Apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: ExampleCluster, metadata: {name: prod, namespace: $NS, ownerReferences: ` + References(cluster) + `}}`)
	group := func(metadata string) Object {
		return s.Apply(`{apiVersion: resources.azure.com/v1, kind: ResourceGroup, metadata: {namespace: $NS, ` + metadata + `}}`)
	}
	detached := group("name: detached, annotations: {" + reconcilePolicy + ": detach-on-delete}, ownerReferences: " + References(infrastructure))
	plain, unrelated := group("name: plain, labels: {cluster.x-k8s.io/cluster-name: prod}"), group("name: unrelated")
	// Cluster API's Azure provider pauses what it owns.
	s.InstallKind("infrastructure.cluster.x-k8s.io", "AzureCluster")
	azure := s.Apply(`{apiVersion: infrastructure.cluster.x-k8s.io/v1, kind: AzureCluster, metadata: {name: prod, namespace: $NS, ownerReferences: ` + References(cluster) + `}}`)
	provided := group("name: provided, ownerReferences: " + References(azure))

	s.Expect(s.Admin.Kubectl("apply -f ../../examples/pauses/follow-cluster-rights.yaml")).To(ExitZero())
	s.Expect(s.AwaitAggregatedRoles(t.Context())).To(Succeed())
	s.Expect(s.openWatches()).To(BeEmpty(), "before there is a Pause")
	s.Expect(s.Admin.Kubectl("apply -f ../../examples/pauses/follow-cluster.yaml")).To(ExitZero())
	p := s.Live(s.Parse(PauseManifest("follow-cluster-pause")))
	s.AwaitPause(p, "NoTargets")
	s.Expect(s.AnnotationsOf(cluster)).To(HaveKey(BlockMove))

	s.Patch(cluster, "spec: {paused: true}")
	s.Eventually(s.AnnotationsOf).WithArguments(cluster).Should(BeEmpty())
	s.Expect(s.AnnotationsOf(detached)).To(HaveKeyWithValue(reconcilePolicy, "skip"))
	s.Expect(s.AnnotationsOf(plain)).To(HaveKeyWithValue(reconcilePolicy, "skip"))
	s.Expect(s.AnnotationsOf(unrelated)).To(BeEmpty())
	s.Expect(s.AnnotationsOf(infrastructure)).To(BeEmpty())
	s.AwaitPause(p, "Paused", s.Tally("Set", detached, plain), s.Tally("Unsupported", provided))
	s.Expect(s.AnnotationsOf(provided)).To(BeEmpty())
	s.Expect(s.openWatches()).To(And(ContainElements("clusters", "resourcegroups"), Not(ContainElement("secrets"))))

	// Each pass reads the Pause, and the CRD that says whether Interlock is disarmed. Here it has nothing else to ask or to write.
	before := len(s.operatorRequests())
	for _, size := range []string{"1", "2", "3"} {
		seen := len(s.operatorRequests())
		s.Patch(plain, "spec: {size: "+size+"}")
		s.Eventually(func() []auditv1.Event { return s.operatorRequests()[seen:] }).Should(ContainElement(HaveField("ObjectRef.Name", "hooks.interlock.dev")))
	}
	for _, request := range s.operatorRequests()[before:] {
		if group := request.ObjectRef.APIGroup; strings.HasSuffix(group, "x-k8s.io") || strings.HasSuffix(group, "azure.com") || request.Verb == "list" {
			t.Errorf("in a steady state, the operator sent %s %s", request.Verb, request.RequestURI)
		}
	}

	s.Patch(cluster, "spec: {paused: null}")
	s.AwaitPause(p, "NoTargets")
	s.Expect(s.AnnotationsOf(detached)).To(Equal(map[string]string{reconcilePolicy: "detach-on-delete"}))
	s.Expect(s.AnnotationsOf(plain)).To(BeEmpty())
	s.Expect(s.AnnotationsOf(cluster)).To(HaveKey(BlockMove))

	s.Remove(p)
	s.AwaitGone(p)
	s.Expect(s.AnnotationsOf(cluster)).To(BeEmpty())
	s.Eventually(s.openWatches).Should(BeEmpty())
	s.Eventually(s.Admin.Kubectl).WithArguments("get mutatingwebhookconfiguration interlock -o jsonpath={.webhooks[*].name}").ShouldNot(Mention("pause"))
}

func (s *scenario) operatorRequests() []auditv1.Event {
	s.T.Helper()
	events, err := s.AuditEvents()
	s.Expect(err).NotTo(HaveOccurred())
	return slices.DeleteFunc(events, func(e auditv1.Event) bool { return e.User.Username != OperatorName || e.ObjectRef == nil })
}

// openWatches leaves out those that the operator always has.
func (s *scenario) openWatches() (resources []string) {
	s.T.Helper()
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
