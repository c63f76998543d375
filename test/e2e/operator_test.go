package e2e

import (
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

// Guarantee 7.
func TestSecretDataReachesNoRunSubscriberEventOrLog(t *testing.T) {
	s := exclusive(t, "-v", "7")
	plain := rand.Text()
	encoded := base64.StdEncoding.EncodeToString([]byte(plain))
	s.Grant(s.NS, `{apiGroups: [""], resources: [secrets], verbs: [get, list]}`, OperatorName)
	backup := s.Subscriber(Done)
	// The error of this expression quotes the value.
	hook := s.Hook("backup", backup.Spec(), `target: {kind: Secret, namespace: $NS, when: "object.data[object.data.password] == ''"}`)
	s.Hook("sign-off", "target: {kind: Secret, namespace: $NS}", Approval, "order: 1")

	// A client-side apply copies the whole Secret into an annotation.
	manifest := "apiVersion: v1\nkind: Secret\nmetadata: {name: db, namespace: $NS}\nstringData: {password: '" + plain + "'}"
	s.Expect(s.Bob.KubectlWithInput(manifest, "apply -f -")).To(ExitZero())
	secret := s.Parse(manifest)
	s.Expect(s.Refresh(secret)).To(Succeed())
	s.Expect(secret.GetAnnotations()).To(ContainElement(ContainSubstring(plain)))

	held, heldWithin := s.Bob.Delete(secret), s.Bob.Delete(s.Namespace())
	s.Expect([]Result{held, heldWithin}).To(HaveEach(And(BeHeld(), Mention("counts as a match"))))
	s.Approve(secret)
	s.Expect(s.Bob.Delete(secret)).To(ExitZero())
	s.AwaitEvent(secret, "Normal", "Passed", "")
	s.AwaitEvent(hook, "Warning", "ExpressionFailed", "")

	stored, sent := s.Admin.Kubectl("get hooks,hookruns,events -A -o yaml"), backup.Calls()[0]
	s.Expect(stored).To(ExitZero())
	s.Expect(sent.Object.Object["data"]).To(HaveKey("password"))
	for where, text := range map[string]string{
		"the answers": held.Output + heldWithin.Output, "a Hook, run or Event": stored.Output,
		"the subscriber's body": string(sent.Body), "the operator's log": s.operator.Log(),
	} {
		for _, form := range []string{plain, encoded} {
			s.Expect(strings.Contains(text, form)).To(BeFalse(), "the Secret is in %s", where)
		}
	}

	s.operator.Kill()
	s.operator.Args = []string{"-v", "8"}
	s.Expect(s.operator.Start(t.Context())).To(MatchError(ContainSubstring("-v may be at most 7")))
}

// expectOperatorIsNoAdministrator needs a new cluster, since what a test grants is never revoked.
func (s *scenario) expectOperatorIsNoAdministrator() {
	s.T.Helper()
	type right = authorizationv1.ResourceAttributes
	s.Expect(s.Allowed(OperatorName, right{Verb: "create", Group: "interlock.dev", Resource: "hookruns"})).To(BeTrue())

	for _, r := range []right{
		{Verb: "*", Group: "*", Resource: "*"},
		{Verb: "get", Resource: "secrets", Namespace: "kube-system"},
		{Verb: "list", Resource: "secrets"},
		{Verb: "create", Resource: "pods", Namespace: s.NS},
		{Verb: "create", Resource: "serviceaccounts", Subresource: "token", Namespace: "kube-system"},
		{Verb: "impersonate", Resource: "users"},
		{Verb: "delete", Resource: "namespaces"},
		{Verb: "create", Group: "rbac.authorization.k8s.io", Resource: "clusterrolebindings"},
		{Verb: "escalate", Group: "rbac.authorization.k8s.io", Resource: "clusterroles"},
		{Verb: "patch", Group: "admissionregistration.k8s.io", Resource: "validatingwebhookconfigurations", Name: "another"},
		{Verb: "create", Group: "admissionregistration.k8s.io", Resource: "mutatingwebhookconfigurations"},
		{Verb: "patch", Group: "apiextensions.k8s.io", Resource: "customresourcedefinitions", Name: "widgets.example.com"},
		{Verb: "create", Group: "interlock.dev", Resource: "hooks"},
		{Verb: "approve", Group: "interlock.dev", Resource: "hooks"},
		{Verb: "bypass", Group: "interlock.dev", Resource: "hooks"},
	} {
		s.Expect(s.Allowed(OperatorName, r)).To(BeFalse(), "%+v", r)
	}
}

func TestOperatorInstallsItselfAndHoldsTheAdminWhoseIdentityItShares(t *testing.T) {
	c, g := ownCluster(t, sandbox.Options{}), NewWithT(t)
	var err error
	var addresses [2]string
	for i := range addresses {
		addresses[i], err = c.ReserveAddress()
		g.Expect(err).NotTo(HaveOccurred())
	}
	operator := &sandbox.Operator{Identity: c.Identity, WebhookURL: "https://" + addresses[0], WebhookAddress: addresses[0], HealthAddress: addresses[1]}
	g.Expect(operator.Start(t.Context())).To(Succeed())

	s := newScenario(t, c, operator)
	s.Grant("", `{apiGroups: [interlock.dev], resources: [hooks, hookruns], verbs: [get, list, watch, patch, approve]}`, "alice")
	hook := s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	s.Expect(s.Admin.Delete(data)).To(BeHeld())
	run := s.AwaitRun(data, Running())
	s.Expect(s.Admin.Decide(run, hook, "Approve")).To(FailWith("your own request"))
	s.Expect(s.Admin.SetDecisions(run, Decision(hook, "Approve", "alice"))).To(FailWith("your own user name"))
	s.Approve(data)
	s.Expect(s.Admin.Delete(data)).To(ExitZero())
}

func TestCertificatesRotateWithNoFailedRequest(t *testing.T) {
	s := exclusive(t)
	s.operator.Kill()
	s.Remove(s.Parse(`{apiVersion: v1, kind: Secret, metadata: {name: interlock-webhook-tls, namespace: interlock-system}}`))
	s.operator.Args = []string{"--certificate-lifetime=30s"}
	s.startOperator()
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	// The API server keeps its connection, so it would not notice a bad certificate until some later day.
	handshake := func() *x509.Certificate {
		configuration, roots := WebhookConfiguration(), x509.NewCertPool()
		s.Expect(s.Refresh(configuration)).To(Succeed())
		roots.AppendCertsFromPEM(configuration.Webhooks[0].ClientConfig.CABundle)
		connection, err := tls.Dial("tcp", s.operator.WebhookAddress, &tls.Config{RootCAs: roots, ServerName: "localhost"})
		s.Expect(err).NotTo(HaveOccurred())
		defer connection.Close()
		return connection.ConnectionState().PeerCertificates[0]
	}
	first := handshake()
	s.Expect(first.NotAfter).To(BeTemporally("<", time.Now().Add(31*time.Second)))

	s.Eventually(func() time.Time {
		handshake()
		s.Expect(s.Bob.DeleteOnce(data, "dryRun=All")).To(And(HaveField("Code", http.StatusOK), HaveField("Warnings", Not(BeEmpty()))))
		return time.Now()
	}).WithTimeout(time.Until(first.NotAfter) + Timeout).Should(BeTemporally(">", first.NotAfter.Add(time.Second)))
	s.Expect(handshake().Equal(first)).To(BeFalse())
	s.Hold(data)
}
