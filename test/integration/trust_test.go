package integration

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestAForgedClaimDoesNotKeepAPauseFromGoing(t *testing.T) {
	s := shared(t)
	s.Pausable()
	s.LetBobWriteHisKinds()
	s.Expect(s.Admin.Kubectl("patch crd apps.$NS.example.com --type json -p",
		`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties", "value": {"size": {"type": "integer"}}}]`)).To(ExitZero())
	s.Eventually(func() Result {
		return s.Bob.KubectlWithInput(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: probe}, size: large}`, "create --dry-run=server -f -")
	}).Should(FailWith("must be of type integer"))
	app, pause := s.App("shop"), s.Pause("p", "target: {group: $NS.example.com, kind: App, name: shop}")
	s.AwaitHeld(app)

	s.Bob.Write(`{apiVersion: $NS.example.com/v1, kind: App, size: 1, ` +
		WithRecord("stuck", RecordID("App", "$NS", "stuck"), `"path":["size"],"value":1,"before":"large"`, "pause/$NS-p") + `}`)
	s.Remove(pause)
	s.AwaitGone(pause)
	s.AwaitFree(app)
}

func TestAGreedyRuleCostsOnlyItsOwnVerdict(t *testing.T) {
	s := shared(t)
	s.ReportingOnGadgets("Annotated")
	s.LetBobWriteHisKinds()
	for name, tc := range map[string]struct{ rule, cause string }{
		"memory": {ScriptRule(`return [str(i) * 100000000 for i in range(100)]`), "memory"},
		"steps":  {ScriptRule(`for i in range(1 << 30):`, `  pass`), "steps"},
		"result": {ScriptRule(`return {"done": True, "successful": True, "message": "a" * 2000000}`), "limit"},
	} {
		s.AwaitReport(s.Bob.Write(GadgetManifest(name, tc.rule, "")), "ongoing", tc.cause)
	}
	s.AwaitReport(s.Bob.Write(GadgetManifest("modest", ScriptRule(`return {"done": True, "successful": True}`), "")), "ok", "")
}

func TestOnlyTheAPIServerCanCallTheWebhook(t *testing.T) {
	s := shared(t)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")
	s.Expect(s.Bob.Kubectl("get validatingwebhookconfiguration interlock")).To(FailWith("Forbidden"))

	configuration := WebhookConfiguration()
	s.Expect(s.Refresh(configuration)).To(Succeed())
	var signed *url.URL
	for _, w := range configuration.Webhooks {
		if strings.Contains(*w.ClientConfig.URL, "/hooks/delete/fail/") {
			signed, _ = url.Parse(*w.ClientConfig.URL)
		}
	}
	s.Expect(signed).NotTo(BeNil())
	content, err := data.MarshalJSON()
	s.Expect(err).NotTo(HaveOccurred())
	review := s.Expand(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "DELETE",
		"kind": {"version": "v1", "kind": "ConfigMap"}, "resource": {"version": "v1", "resource": "configmaps"},
		"namespace": "$NS", "name": "data", "userInfo": {"username": "alice"}, "oldObject": ` + string(content) + `}}`)
	call := func(path string) int { return s.CallWebhook(s.operator.WebhookURL+path, review) }

	parts := strings.SplitN(signed.Path, "/", 4) // "", "as", the signature, the rest
	s.Expect(call("/" + parts[3])).To(Equal(http.StatusNotFound))
	for _, guess := range []string{"/as/9999999999-00/" + parts[3], "/as/" + parts[2] + "/pause"} {
		s.Expect(call(guess)).To(Equal(http.StatusForbidden), guess)
	}
	s.Expect(s.Runs(data)).To(BeEmpty())
	s.Expect(call(signed.Path)).To(Equal(http.StatusOK), "it is the signature that the guesses lack")
	s.AwaitRun(data, Running())
}

func TestARightToAdoptFromOneDriverKeepsNoInstanceOfAnother(t *testing.T) {
	s := shared(t)
	s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}`)
	prod, lab := s.Cloud("prod", OwnDriver), s.Cloud("lab", "namespaces: [$NS-tenant], adoptNamespaces: [$NS-tenant]")
	m := prod.Machine("worker", Aloof)
	s.AwaitLinked(m)
	s.AwaitCondition(lab.Object, "Ready", "Answering")
	s.AwaitCondition(lab.MachineIn("$NS-tenant", "squatter", "providerID: "+ProviderIDOf(m)), "Ready", "InstanceNotFound")
	s.Remove(m)
	s.AwaitGone(m)
	s.Expect(prod.Instances()).To(BeEmpty())
}
