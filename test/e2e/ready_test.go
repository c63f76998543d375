package e2e

import (
	"fmt"
	"io"
	"log"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

func TestHookIsNotInEffectWhileTheAPIServerCannotReachTheOperator(t *testing.T) {
	s := exclusive(t)
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	impostor := s.UnstartedSubscriber(Done)
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes are meant to fail
	impostor.StartTLS()
	wrongURL := strings.Replace(impostor.URL, "127.0.0.1", "localhost", 1)

	s.operator.Kill()
	s.operator.Args = []string{"--webhook-url", wrongURL, "--webhook-bind-address", s.operator.WebhookAddress}
	s.startOperator()
	const probeGrace = 30 * time.Second // for so long, the Hook controller leaves Ready as it was
	s.AfterDelay(probeGrace, func() {
		s.Expect(s.AwaitNotReady(hook, "NotInEffect")).To(ContainSubstring(wrongURL))
	})

	s.operator.Kill()
	s.operator.Args = nil
	s.startOperator()
	s.AwaitReady(hook)
	s.Hold(s.Guarded("data"))
}

// A broken API stops the deletion of every namespace, so this cannot share a cluster.
func TestBrokenAggregatedAPIAffectsOnlyItsOwnHooks(t *testing.T) {
	s := exclusive(t)
	api := s.Apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}, spec: {
		group: $NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: absent}}}`)
	t.Cleanup(func() { s.Remove(api) })

	hook := s.ApplyHook("widgets", ClusterWidgets, Approval)
	s.Expect(s.AwaitNotReady(hook, "DiscoveryFailed")).To(ContainSubstring(s.NS + ".example.com"))
	s.Hook("sign-off", ConfigMaps, Approval)
	s.Hold(s.Guarded("data"))

	s.Remove(api)
	s.Grant("", WidgetRights, OperatorName)
	s.WidgetCRD("Cluster")
	s.AwaitReady(hook)
}

func TestNoHookIsDroppedWhenTheWebhooksOutgrowTheirRoom(t *testing.T) {
	s := exclusive(t)
	s.Hook("oldest", ConfigMaps, Approval)
	// With the operator stopped, it takes them all up in one pass.
	s.operator.Kill()
	for i := range 40 {
		var values []string
		for j := range 120 {
			values = append(values, fmt.Sprintf("v%031d%031d", i, j))
		}
		selector := "{matchExpressions: [{key: k, operator: In, values: [" + strings.Join(values, ", ") + "]}]}"
		s.ApplyHook(fmt.Sprint("big-", i), Approval, "failurePolicy: Ignore", "target: {kind: Pod, namespaceSelector: "+selector+"}")
	}
	newest := s.ApplyHook("newest", Approval, "failurePolicy: Ignore", "target: {kind: Pod, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}")
	s.startOperator()

	s.AwaitReady(newest)
	s.Expect(s.Readiness(newest)).To(HaveField("Message", ContainSubstring("no room for its selectors")))
	s.Hold(s.Guarded("data"))
	s.Apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS}}`)
	pod := s.Apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: $NS}, spec: {containers: [{name: c, image: none}]}}`)
	s.Hold(pod)
}

func TestAHookThatIsNotReadyCausesNoWrites(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})
	s.AwaitNotReady(s.ApplyHook("early", ClusterWidgets, Approval), "NoSuchKind")
	s.Hook("sign-off", ConfigMaps, Approval)

	// Each pass over the Hooks begins with a look at the kinds on record. The first may still finish what went before.
	awaitPass := func() (seen int) {
		seen = len(s.operatorRequests())
		s.Eventually(func() []auditv1.Event { return s.operatorRequests()[seen:] }).Should(ContainElement(HaveField("ObjectRef.Name", "hookruns.interlock.dev")))
		return len(s.operatorRequests())
	}
	awaitPass()
	from := awaitPass()
	awaitPass()
	s.Expect(s.operatorRequests()[from:]).NotTo(ContainElement(HaveField("Verb", BeElementOf("patch", "update", "delete"))))
}

func TestOperatorRestoresItsWebhooks(t *testing.T) {
	s := exclusive(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	s.Expect(s.Admin.Kubectl("delete validatingwebhookconfiguration interlock --wait=false")).To(ExitZero())
	s.Eventually(s.Refresh).WithArguments(WebhookConfiguration()).Should(Succeed())
	s.Eventually(s.Bob.DeleteOnce).WithArguments(data, "dryRun=All").Should(HaveField("Warnings", Not(BeEmpty())))
}
