package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/sandbox"
)

// The claims of docs/security.md, tried by bob, who may do anything in his own namespace and nothing outside it.

// write applies a manifest as u, and returns the object.
func (u user) write(manifest string) object {
	u.stage.t.Helper()
	u.stage.Expect(u.kubectlWithInput(manifest, "apply --server-side -f -")).To(succeed())
	return u.stage.live(u.stage.parse(manifest))
}

func (s *stage) letBobWriteHisKinds() {
	s.t.Helper()
	s.grant(s.ns, `{apiGroups: [$NS.example.com], resources: ["*"], verbs: ["*"]}`, "bob")
}

// callWebhook posts straight to the operator, and returns the status code.
func (s *stage) callWebhook(path, body string) int {
	s.t.Helper()
	caller := http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, DisableKeepAlives: true}}
	response, err := caller.Post(s.operator.WebhookURL+path, "application/json", strings.NewReader(body))
	s.Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	return response.StatusCode
}

// withRecord is the metadata of a paused object whose record says whatever the arguments do.
func withRecord(name, about, heldSwitch, holder string) string {
	return fmt.Sprintf(`metadata: {name: %s, namespace: $NS, labels: {%s: "true"}, annotations: {%s: '{"version":1,"object":%s,
		"switches":[{%s,"unowned":true,"holders":[{"holder":"%s","root":%[4]s,"since":null}]}]}'}}`, name, claim.Label, claim.Annotation, about, heldSwitch, holder)
}

func recordID(kind, namespace, name string) string {
	return fmt.Sprintf(`{"group":"$NS.example.com","kind":%q,"namespace":%q,"name":%q}`, kind, namespace, name)
}

func TestWhatATenantWritesTakesTheOperatorNowhereElse(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})
	s.expectOperatorIsNoAdministrator()
	s.pausable()
	s.letBobWriteHisKinds()
	s.grant("", `{apiGroups: [""], resources: [configmaps], verbs: [patch]}`, operatorName)
	neighbour := s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: victims}}`)
	victims := []object{
		neighbour,
		s.apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: victim, namespace: victims}, spec: {paused: true}}`),
		s.apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: victim, namespace: victims}}`),
	}
	pause := s.pause("p", "target: {group: $NS.example.com, kind: App, namespace: $NS, name: shop}")

	// An inventory that lists the neighbour's objects.
	own := s.bob.write(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: own, namespace: $NS}}`)
	s.bob.write(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: shop, namespace: $NS}, status: {paused: true}, spec: {parts: [
		{group: $NS.example.com, kind: Part, name: own}, {group: $NS.example.com, kind: Part, name: victim, namespace: victims}]}}`)
	s.Expect(s.awaitPause(pause, "Paused", s.tally("Set", own))).To(ContainSubstring("were not followed"))

	// A hold record that is about the neighbour's object, and then one that the operator does release.
	const app, paused = `{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, %s}`, `"path":["spec","paused"],"value":true,"before":false`
	s.bob.write(fmt.Sprintf(app, withRecord("lie", recordID("App", "victims", "victim"), paused, "pause/gone")))
	stray := s.bob.write(fmt.Sprintf(app, withRecord("stray", recordID("App", "$NS", "stray"), paused, "pause/gone")))
	s.Eventually(s.held).WithArguments(stray).Should(BeFalse())

	// A controlling owner outside the namespace, which the operator would annotate to wake a controller.
	signOff := s.hook("sign-off", configMaps, approval)
	owned := s.bob.write(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: $NS, labels: %s,
		ownerReferences: [{apiVersion: v1, kind: Namespace, name: victims, uid: %q, controller: true}]}}`, guardedLabel, neighbour.GetUID()))
	s.Expect(s.robot.delete(owned)).To(beHeld())
	s.approve(owned)
	s.awaitRun(owned, woken())

	// Cluster API's discovery, which takes no token, for a Hook that the operator's cache does not have.
	listsOfHooks := func() (n int) {
		events, err := s.AuditEvents()
		s.Expect(err).NotTo(HaveOccurred())
		for _, e := range events {
			if e.User.Username == operatorName && e.Verb == "list" && e.ObjectRef.Resource == "hooks" {
				n++
			}
		}
		return n
	}
	before := listsOfHooks()
	for _, hook := range []string{"none/1/1", s.expand("$NS-sign-off/1/1"), fmt.Sprintf("%s/%s/99", signOff.GetName(), signOff.GetUID())} {
		s.Expect(s.callWebhook("/extension/"+hook+"/hooks.runtime.cluster.x-k8s.io/v1alpha1/discovery", "{}")).To(Equal(http.StatusOK))
	}

	s.remove(pause)
	s.awaitGone(pause)
	s.Expect(listsOfHooks()).To(Equal(before))
	for _, victim := range victims {
		s.Expect(s.live(victim).GetResourceVersion()).To(Equal(victim.GetResourceVersion()), victim.GetKind())
	}
	events, err := s.AuditEvents()
	s.Expect(err).NotTo(HaveOccurred())
	asking := func(uri string) OmegaMatcher {
		return ContainElement(Satisfy(func(e auditv1.Event) bool {
			return e.User.Username == operatorName && strings.Contains(e.RequestURI, uri)
		}))
	}
	s.Expect(events).To(And(asking(s.expand("/namespaces/$NS/parts/own")), Not(asking("victim"))))
}

func TestAForgedClaimDoesNotKeepAPauseFromGoing(t *testing.T) {
	s := shared(t)
	s.pausable()
	s.letBobWriteHisKinds()
	s.Expect(s.admin.kubectl("patch crd apps.$NS.example.com --type json -p",
		`[{"op": "add", "path": "/spec/versions/0/schema/openAPIV3Schema/properties", "value": {"size": {"type": "integer"}}}]`)).To(succeed())
	s.Eventually(func() result {
		return s.bob.kubectlWithInput(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: probe}, size: large}`, "create --dry-run=server -f -")
	}).Should(failWith("must be of type integer"))
	app, pause := s.app("shop"), s.pause("p", "target: {group: $NS.example.com, kind: App, name: shop}")
	s.awaitHeld(app)

	s.bob.write(`{apiVersion: $NS.example.com/v1, kind: App, size: 1, ` +
		withRecord("stuck", recordID("App", "$NS", "stuck"), `"path":["size"],"value":1,"before":"large"`, "pause/$NS-p") + `}`)
	s.remove(pause)
	s.awaitGone(pause)
	s.awaitFree(app)
}

func TestAGreedyRuleCostsOnlyItsOwnVerdict(t *testing.T) {
	s := shared(t)
	s.reportingOnGadgets("Annotated")
	s.letBobWriteHisKinds()
	for name, tc := range map[string]struct{ rule, cause string }{
		"memory": {scriptRule(`return [str(i) * 100000000 for i in range(100)]`), "memory"},
		"steps":  {scriptRule(`for i in range(1 << 30):`, `  pass`), "steps"},
		"result": {scriptRule(`return {"done": True, "successful": True, "message": "a" * 2000000}`), "limit"},
	} {
		s.awaitReport(s.bob.write(gadgetManifest(name, tc.rule, "")), "ongoing", tc.cause)
	}
	s.awaitReport(s.bob.write(gadgetManifest("modest", scriptRule(`return {"done": True, "successful": True}`), "")), "ok", "")
}

func TestAFloodOfHeldRequestsMakesOneRunEachAndStopsNobodyElse(t *testing.T) {
	const objects, repeats = 20, 3 // more than the open calls that a replica keeps
	s := exclusive(t)
	s.hook("slow", configMaps, s.subscriber(hang).spec(), failPolicy)
	s.hook("quick", "target: {kind: ConfigMap, namespace: default, name: $NS}", s.subscriber(done).spec(), failPolicy)
	neighbour := s.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default}}`)
	var flooded []object
	for i := range objects {
		flooded = append(flooded, s.guarded(fmt.Sprint("data-", i)))
	}

	var flood sync.WaitGroup
	answers := make([]answer, objects*repeats)
	for i := range answers {
		flood.Go(func() { answers[i] = s.bob.deleteOnce(flooded[i%objects], "") })
	}
	s.awaitRun(flooded[0], running())
	s.Expect(s.admin.delete(neighbour)).To(succeed())
	flood.Wait()
	s.Expect(answers).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))
	for _, o := range flooded {
		s.Expect(s.runs(o)).To(HaveLen(1))
	}
}

func TestOnlyTheAPIServerCanCallTheWebhook(t *testing.T) {
	s := shared(t)
	s.hook("sign-off", configMaps, approval)
	data := s.guarded("data")
	s.Expect(s.bob.kubectl("get validatingwebhookconfiguration interlock")).To(failWith("Forbidden"))

	configuration := webhookConfiguration()
	s.Expect(s.refresh(configuration)).To(Succeed())
	var sealed *url.URL
	for _, w := range configuration.Webhooks {
		if strings.Contains(*w.ClientConfig.URL, "/hooks/delete/fail/") {
			sealed, _ = url.Parse(*w.ClientConfig.URL)
		}
	}
	s.Expect(sealed).NotTo(BeNil())
	content, err := data.MarshalJSON()
	s.Expect(err).NotTo(HaveOccurred())
	review := s.expand(`{"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {"uid": "1", "operation": "DELETE",
		"kind": {"version": "v1", "kind": "ConfigMap"}, "resource": {"version": "v1", "resource": "configmaps"},
		"namespace": "$NS", "name": "data", "userInfo": {"username": "alice"}, "oldObject": ` + string(content) + `}}`)
	call := func(path string) int { return s.callWebhook(path, review) }

	parts := strings.SplitN(sealed.Path, "/", 4) // "", "as", the seal, the rest
	s.Expect(call("/" + parts[3])).To(Equal(http.StatusNotFound))
	for _, guess := range []string{"/as/9999999999-00/" + parts[3], "/as/" + parts[2] + "/pause"} {
		s.Expect(call(guess)).To(Equal(http.StatusForbidden), guess)
	}
	s.Expect(s.runs(data)).To(BeEmpty())
	s.Expect(call(sealed.Path)).To(Equal(http.StatusOK), "it is the seal that the guesses lack")
	s.awaitRun(data, running())
}

func TestARightToAdoptFromOneDriverKeepsNoInstanceOfAnother(t *testing.T) {
	s := shared(t)
	s.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: $NS-tenant}}`)
	prod, lab := s.cloud("prod", ownDriver), s.cloud("lab", "namespaces: [$NS-tenant], adoptNamespaces: [$NS-tenant]")
	m := prod.machine("worker", aloof)
	s.awaitLinked(m)
	s.awaitCondition(lab.object, "Ready", "Answering")
	s.awaitCondition(lab.machineIn("$NS-tenant", "squatter", "providerID: "+idOf(m)), "Ready", "InstanceNotFound")
	s.remove(m)
	s.awaitGone(m)
	s.Expect(prod.Instances()).To(BeEmpty())
}
