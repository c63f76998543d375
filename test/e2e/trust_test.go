package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

func TestWhatATenantWritesTakesTheOperatorNowhereElse(t *testing.T) {
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true})
	s.expectOperatorIsNoAdministrator()
	s.Pausable()
	s.LetBobWriteHisKinds()
	s.Grant("", `{apiGroups: [""], resources: [configmaps], verbs: [patch]}`, OperatorName)
	neighbour := s.Apply(`{apiVersion: v1, kind: Namespace, metadata: {name: victims}}`)
	victims := []Object{
		neighbour,
		s.Apply(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: victim, namespace: victims}, spec: {paused: true}}`),
		s.Apply(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: victim, namespace: victims}}`),
	}
	pause := s.Pause("p", "target: {group: $NS.example.com, kind: App, namespace: $NS, name: shop}")

	// An inventory that lists the neighbour's objects.
	own := s.Bob.Write(`{apiVersion: $NS.example.com/v1, kind: Part, metadata: {name: own, namespace: $NS}}`)
	s.Bob.Write(`{apiVersion: $NS.example.com/v1, kind: App, metadata: {name: shop, namespace: $NS}, status: {paused: true}, spec: {parts: [
		{group: $NS.example.com, kind: Part, name: own}, {group: $NS.example.com, kind: Part, name: victim, namespace: victims}]}}`)
	s.Expect(s.AwaitPause(pause, "Paused", s.Tally("Set", own))).To(ContainSubstring("were not followed"))

	// A hold record that is about the neighbour's object, and then one that the operator does release.
	const app, paused = `{apiVersion: $NS.example.com/v1, kind: App, spec: {paused: true}, %s}`, `"path":["spec","paused"],"value":true,"before":false`
	s.Bob.Write(fmt.Sprintf(app, WithRecord("lie", RecordID("App", "victims", "victim"), paused, "pause/gone")))
	stray := s.Bob.Write(fmt.Sprintf(app, WithRecord("stray", RecordID("App", "$NS", "stray"), paused, "pause/gone")))
	s.Eventually(s.Held).WithArguments(stray).Should(BeFalse())

	// A controlling owner outside the namespace, which the operator would annotate to wake a controller.
	signOff := s.Hook("sign-off", ConfigMaps, Approval)
	owned := s.Bob.Write(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: owned, namespace: $NS, labels: %s,
		ownerReferences: [{apiVersion: v1, kind: Namespace, name: victims, uid: %q, controller: true}]}}`, GuardedLabel, neighbour.GetUID()))
	s.Expect(s.Robot.Delete(owned)).To(BeHeld())
	s.Approve(owned)
	s.AwaitRun(owned, Woken())

	// Cluster API's discovery, which takes no token, for a Hook that the operator's cache does not have.
	listsOfHooks := func() (n int) {
		events, err := s.AuditEvents()
		s.Expect(err).NotTo(HaveOccurred())
		for _, e := range events {
			if e.User.Username == OperatorName && e.Verb == "list" && e.ObjectRef.Resource == "hooks" {
				n++
			}
		}
		return n
	}
	before := listsOfHooks()
	for _, hook := range []string{"none/1/1", s.Expand("$NS-sign-off/1/1"), fmt.Sprintf("%s/%s/99", signOff.GetName(), signOff.GetUID())} {
		s.Expect(s.CallWebhook(s.operator.WebhookURL+"/extension/"+hook+"/hooks.runtime.cluster.x-k8s.io/v1alpha1/discovery", "{}")).To(Equal(http.StatusOK))
	}

	s.Remove(pause)
	s.AwaitGone(pause)
	s.Expect(listsOfHooks()).To(Equal(before))
	for _, victim := range victims {
		s.Expect(s.Live(victim).GetResourceVersion()).To(Equal(victim.GetResourceVersion()), victim.GetKind())
	}
	events, err := s.AuditEvents()
	s.Expect(err).NotTo(HaveOccurred())
	asking := func(uri string) OmegaMatcher {
		return ContainElement(Satisfy(func(e auditv1.Event) bool {
			return e.User.Username == OperatorName && strings.Contains(e.RequestURI, uri)
		}))
	}
	s.Expect(events).To(And(asking(s.Expand("/namespaces/$NS/parts/own")), Not(asking("victim"))))
}

func TestAFloodOfHeldRequestsMakesOneRunEachAndStopsNobodyElse(t *testing.T) {
	const objects, repeats = 20, 3 // more than the open calls that a replica keeps
	s := exclusive(t)
	s.Hook("slow", ConfigMaps, s.Subscriber(Hang).Spec(), FailPolicy)
	s.Hook("quick", "target: {kind: ConfigMap, namespace: default, name: $NS}", s.Subscriber(Done).Spec(), FailPolicy)
	neighbour := s.Apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: $NS, namespace: default}}`)
	var flooded []Object
	for i := range objects {
		flooded = append(flooded, s.Guarded(fmt.Sprint("data-", i)))
	}

	var flood sync.WaitGroup
	answers := make([]Answer, objects*repeats)
	for i := range answers {
		flood.Go(func() { answers[i] = s.Bob.DeleteOnce(flooded[i%objects], "") })
	}
	s.AwaitRun(flooded[0], Running())
	s.Expect(s.Admin.Delete(neighbour)).To(ExitZero())
	flood.Wait()
	s.Expect(answers).To(HaveEach(HaveField("Code", http.StatusTooManyRequests)))
	for _, o := range flooded {
		s.Expect(s.Runs(o)).To(HaveLen(1))
	}
}
