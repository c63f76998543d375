package integration

import (
	"fmt"
	"net/http"
	"regexp"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	. "interlock.dev/interlock/test/harness"
)

func TestReadyMeansThatTheVeryNextDeleteIsHeld(t *testing.T) {
	s := shared(t)
	for i := range 6 {
		name := fmt.Sprint("data-", i)
		data := s.Unguarded(name)
		// Each Hook is first created and then edited.
		hook := s.ApplyHook(fmt.Sprint(i/2), Approval, "target: {kind: ConfigMap, namespace: $NS, name: "+name+"}")
		s.Eventually(s.Readiness).WithArguments(hook).WithPolling(10 * time.Millisecond).Should(HaveField("Status", metav1.ConditionTrue))
		s.Expect(s.Bob.DeleteOnce(data, "").Code).To(Equal(http.StatusTooManyRequests))
	}
}

func TestHookWaitsForItsKindAndNamesTheRightThatItLacks(t *testing.T) {
	s := shared(t)
	hook := s.ApplyHook("sign-off", Widgets, Approval)
	s.Expect(s.AwaitNotReady(hook, "NoSuchKind")).To(ContainSubstring("install its CRD"))

	s.WidgetCRD("Namespaced")
	message := s.AwaitNotReady(hook, "MissingRights")
	s.Expect(s.Admin.Delete(s.Widget("early"))).To(BeHeld())
	s.Expect(s.Admin.Delete(s.Namespace())).To(BeRefused("cannot check"))

	cure := regexp.MustCompile(`add the rule (\{.*\}) to a ClusterRole with the label (.*)$`).FindStringSubmatch(message)
	s.Expect(cure).NotTo(BeEmpty(), message)
	s.Apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: $NS, labels: {` + cure[2] + `}}, rules: [` + cure[1] + `]}`)
	s.AwaitReady(hook)
	s.Expect(s.Admin.Delete(s.Namespace())).To(BeHeld())
}

func TestHookSurvivesItsCRDBeingRecreated(t *testing.T) {
	s := shared(t)
	s.Grant("", WidgetRights, OperatorName)
	crd := s.WidgetCRD("Cluster")
	hook := s.Hook("sign-off", ClusterWidgets, Approval)

	s.Expect(s.Admin.Delete(crd)).To(ExitZero())
	s.AwaitGone(crd)
	s.AwaitNotReady(hook, "NoSuchKind")

	s.WidgetCRD("Cluster")
	s.AwaitReady(hook)
	s.Expect(s.Admin.Delete(s.Apply(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: a}}`))).To(BeHeld())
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
		hook := s.ApplyHook("sign-off", Approval, "target: "+tc.target)
		s.Expect(s.AwaitNotReady(hook, tc.reason)).To(ContainSubstring(tc.message))
	}
	s.Hook("sign-off", ConfigMaps, Approval)
	s.Hold(s.Guarded("data"))
}

func TestHookWhoseWhenDoesNotCompileStillHolds(t *testing.T) {
	s := shared(t)
	s.AwaitNotReady(s.ApplyHook("sign-off", Approval, "target: {kind: ConfigMap, namespace: $NS, when: 'nonsense'}"), "InvalidExpression")

	s.Expect(s.Bob.Delete(s.Unguarded("data"))).To(And(BeHeld(), Mention("counts as a match")))
}

func TestALifecycleHookSaysWhatItLacks(t *testing.T) {
	s := shared(t)
	hook := s.ApplyStoredHook("elsewhere", "BeforeClusterUpgrade", ConfigMaps, Approval)
	s.Expect(s.AwaitNotReady(hook, "InvalidTarget")).To(ContainSubstring("target group cluster.x-k8s.io and kind Cluster"))
}
