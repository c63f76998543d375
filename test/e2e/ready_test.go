package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
)

func TestReadyMeansThatTheVeryNextDeleteIsHeld(t *testing.T) {
	s := shared(t)
	for i := range 6 {
		name := fmt.Sprint("data-", i)
		data := s.unguarded(name)
		// Each Hook is first created and then edited.
		hook := s.applyHook(fmt.Sprint(i/2), approval, "target: {kind: ConfigMap, namespace: $NS, name: "+name+"}")
		s.Eventually(s.readiness).WithArguments(hook).WithPolling(10 * time.Millisecond).Should(HaveField("Status", metav1.ConditionTrue))
		s.Expect(s.bob.deleteOnce(data, "").Code).To(Equal(http.StatusTooManyRequests))
	}
}

func TestHookWaitsForItsKindAndNamesTheRightThatItLacks(t *testing.T) {
	s := shared(t)
	hook := s.applyHook("sign-off", widgets, approval)
	s.Expect(s.awaitNotReady(hook, "NoSuchKind")).To(ContainSubstring("install its CRD"))

	s.widgetCRD("Namespaced")
	message := s.awaitNotReady(hook, "MissingRights")
	s.Expect(s.admin.delete(s.widget("early"))).To(beHeld())
	s.Expect(s.admin.delete(s.namespace())).To(beRefused("cannot check"))

	cure := regexp.MustCompile(`add the rule (\{.*\}) to a ClusterRole with the label (.*)$`).FindStringSubmatch(message)
	s.Expect(cure).NotTo(BeEmpty(), message)
	s.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {` + cure[2] + `}}, rules: [` + cure[1] + `]}`)
	s.awaitReady(hook)
	s.Expect(s.admin.delete(s.namespace())).To(beHeld())
}

func TestHookSurvivesItsCRDBeingRecreated(t *testing.T) {
	s := shared(t)
	s.grant("", widgetRights, operatorName)
	crd := s.widgetCRD("Cluster")
	hook := s.hook("sign-off", clusterWidgets, approval)

	s.Expect(s.admin.delete(crd)).To(succeed())
	s.awaitGone(crd)
	s.awaitNotReady(hook, "NoSuchKind")

	s.widgetCRD("Cluster")
	s.awaitReady(hook)
	s.Expect(s.admin.delete(s.apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}`))).To(beHeld())
}

func TestHookThatCannotWorkSaysWhyAndIsCuredByAnEdit(t *testing.T) {
	s := shared(t)
	for _, tc := range []struct{ target, reason, message string }{
		{"{kind: Deployment, namespace: $NS}", "NoSuchKind", `did you mean group "apps"`},
		{"{kind: configmaps, namespace: $NS}", "NoSuchKind", "kind ConfigMap"},
		{"{kind: ConfigMap, namespace: $NS, when: 'object.data.('}", "InvalidExpression", "line 1, column 13"},
		{"{kind: ConfigMap, namespace: $NS, when: '1 + 1'}", "InvalidExpression", "true or false"},
		{"{kind: Node, namespace: $NS}", "InvalidTarget", "cluster-scoped"},
		{"{kind: ConfigMap, namespace: $NS, selector: {matchExpressions: [{key: a, operator: Like}]}}", "InvalidTarget", "target.selector"},
		{"{kind: ConfigMap, namespace: kube-system}", "NeverHeld", "--exempt-namespaces"},
		{"{kind: ConfigMap, namespace: interlock-system}", "NeverHeld", "interlock-system"},
		{"{group: interlock.dev, kind: Hook}", "NeverHeld", "never held"},
		{"{group: admissionregistration.k8s.io, kind: ValidatingWebhookConfiguration}", "NeverHeld", "never held"},
	} {
		hook := s.applyHook("sign-off", approval, "target: "+tc.target)
		s.Expect(s.awaitNotReady(hook, tc.reason)).To(ContainSubstring(tc.message))
	}
	s.hook("sign-off", configMaps, approval)
	s.hold(s.guarded("data"))
}

func TestHookWhoseWhenDoesNotCompileStillHolds(t *testing.T) {
	s := shared(t)
	s.awaitNotReady(s.applyHook("sign-off", approval, "target: {kind: ConfigMap, namespace: $NS, when: 'nonsense'}"), "InvalidExpression")

	s.Expect(s.bob.delete(s.unguarded("data"))).To(And(beHeld(), mention("counts as a match")))
}

func TestHookIsNotInEffectWhileTheAPIServerCannotReachTheOperator(t *testing.T) {
	s := exclusive(t)
	hook := s.hook("sign-off", configMaps, approval)
	impostor := s.unstartedSubscriber(done)
	impostor.Config.ErrorLog = log.New(io.Discard, "", 0) // handshakes are meant to fail
	impostor.StartTLS()
	wrongURL := strings.Replace(impostor.URL, "127.0.0.1", "localhost", 1)

	s.operator.Kill()
	s.operator.Args = []string{"--webhook-url", wrongURL, "--webhook-bind-address", s.operator.WebhookAddress}
	s.startOperator()
	s.Expect(s.awaitNotReady(hook, "NotInEffect")).To(ContainSubstring(wrongURL))

	s.operator.Kill()
	s.operator.Args = nil
	s.startOperator()
	s.awaitReady(hook)
	s.hold(s.guarded("data"))
}

// A broken API stops the deletion of every namespace, so this cannot share a cluster.
func TestBrokenAggregatedAPIAffectsOnlyItsOwnHooks(t *testing.T) {
	s := exclusive(t)
	api := s.apply(`{apiVersion: apiregistration.k8s.io/v1, kind: APIService, metadata: {name: v1.$NS.example.com}, spec: {
		group: $NS.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {namespace: $NS, name: absent}}}`)
	t.Cleanup(func() { s.remove(api) })

	hook := s.applyHook("widgets", clusterWidgets, approval)
	s.Expect(s.awaitNotReady(hook, "DiscoveryFailed")).To(ContainSubstring(s.ns + ".example.com"))
	s.hook("sign-off", configMaps, approval)
	s.hold(s.guarded("data"))

	s.remove(api)
	s.grant("", widgetRights, operatorName)
	s.widgetCRD("Cluster")
	s.awaitReady(hook)
}

func TestNoHookIsDroppedWhenTheWebhooksOutgrowTheirRoom(t *testing.T) {
	s := exclusive(t)
	s.hook("oldest", configMaps, approval)
	// With the operator stopped, it takes them all up in one pass.
	s.operator.Kill()
	for i := range 40 {
		var values []string
		for j := range 120 {
			values = append(values, fmt.Sprintf("v%031d%031d", i, j))
		}
		selector := "{matchExpressions: [{key: k, operator: In, values: [" + strings.Join(values, ", ") + "]}]}"
		s.applyHook(fmt.Sprint("big-", i), approval, "failurePolicy: Ignore", "target: {kind: Pod, namespaceSelector: "+selector+"}")
	}
	newest := s.applyHook("newest", approval, "failurePolicy: Ignore", "target: {kind: Pod, namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}}}")
	s.startOperator()

	s.awaitReady(newest)
	s.Expect(s.readiness(newest)).To(HaveField("Message", ContainSubstring("no room for its selectors")))
	s.hold(s.guarded("data"))
	s.apply(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: default, namespace: $NS}}`)
	pod := s.apply(`{apiVersion: v1, kind: Pod, metadata: {name: web, namespace: $NS}, spec: {containers: [{name: c, image: none}]}}`)
	s.hold(pod)
}

func TestAHookThatIsNotReadyCausesNoWrites(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})
	s.awaitNotReady(s.applyHook("early", clusterWidgets, approval), "NoSuchKind")
	s.hook("sign-off", configMaps, approval)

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
	s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")

	s.Expect(s.admin.kubectl("delete validatingwebhookconfiguration interlock --wait=false")).To(succeed())
	s.Eventually(s.refresh).WithArguments(webhookConfiguration()).Should(Succeed())
	s.Eventually(s.bob.deleteOnce).WithArguments(data, "dryRun=All").Should(HaveField("Warnings", Not(BeEmpty())))
}
