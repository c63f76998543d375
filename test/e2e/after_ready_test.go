package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestAfterReadyRunsOnceForEachContent(t *testing.T) {
	s := shared(t)
	controller, inventory := s.runFleets(), s.subscriber(done)
	hook := s.storedHook("inventory", "AfterReady", fleets, inventory.spec())
	fleet := s.apply(`{apiVersion: $NS.example.com/v1, kind: Fleet, spec: {size: 3, image: broken},
		metadata: {name: web, namespace: $NS, annotations: {interlock.dev/ready-cel: "true"}}}`)
	controller.awaitActs(fleet, "broken*3")
	mark := func() string { return s.annotationsOf(fleet)["interlock.dev/after-ready-fleet"] }
	announce := func(change string) {
		before := mark()
		s.patch(fleet, change)
		s.Eventually(mark).ShouldNot(Equal(before))
	}

	announce("{spec: {image: a}}")
	s.Expect(s.bob.interlock("pause fleets.$NS.example.com/web")).To(succeed())
	s.Expect(s.bob.interlock("resume fleets.$NS.example.com/web")).To(succeed())
	announce("{spec: {image: b}}")
	s.remove(s.awaitRun(fleet, passed(), storedSequence(2)))
	s.Expect(s.bob.interlock("wait fleets.$NS.example.com/web")).To(succeed())
	announce("{spec: {size: 4}}")

	var images []any
	for _, c := range inventory.calls() {
		images = append(images, storedField(c.Object, "status.image"))
	}
	s.Expect(images).To(HaveExactElements("a", "b", "b"))
	s.remove(hook)
	s.Eventually(mark).Should(BeEmpty())
}

func TestAuditOfStoredEventsHoldsAndCallsNothing(t *testing.T) {
	s := shared(t)
	controller, silent := s.runFleets(), s.subscriber(done)
	hook := s.storedHook("trial", "BeforeCreate, AfterReady, Finalize", fleets, byReconcile, "mode: Audit", silent.spec())
	fleet := s.fleet("web")
	s.Expect(fleet.GetFinalizers()).To(BeEmpty())
	controller.awaitActs(fleet, "a*3")
	s.awaitStoredRun(fleet, v1alpha1.AfterReady, passed(), step(hook, "Audited"))
	s.Expect(s.bob.delete(fleet)).To(succeed())
	s.Expect(s.fate(fleet)).To(Equal(gone))
	s.awaitStoredRun(fleet, v1alpha1.Finalize, passed(), step(hook, "Audited"))
	s.Expect(silent.calls()).To(BeEmpty())
}

func TestInventoryExample(t *testing.T) {
	s := shared(t)
	s.allowKeeping("apps", "deployments")
	inventory := s.subscriber(done)
	s.apply(`{apiVersion: v1, kind: Secret, metadata: {name: inventory, namespace: interlock-system}, stringData: {secret: whsec_` + strings.Repeat("A", 43) + `=}}`)
	s.hookExample("inventory.yaml", "https://inventory.example.com", inventory.URL, "env: prod", "env: $NS")
	web := s.workload("Deployment", "web", 1)
	s.patch(s.namespace(), "{metadata: {labels: {env: $NS}}}")
	// The mark raises the generation, and the controller copies it to the ReplicaSet.
	announced := func(n int) {
		s.awaitRun(web, passed(), storedSequence(n))
		s.Eventually(s.annotationsOf).WithArguments(web).Should(HaveKey("interlock.dev/after-ready-deployment"))
		s.Expect(s.bob.interlock("wait deployment/web")).To(succeed())
	}
	announced(1)
	s.Expect(s.bob.kubectl("set image deployment/web c=new")).To(succeed())
	announced(2)
	s.Expect(s.bob.kubectl("rollout undo deployment/web")).To(succeed())
	announced(3)

	var images []any
	for _, c := range inventory.calls() {
		s.Expect(c.header.Get("webhook-signature")).NotTo(BeEmpty())
		s.Expect(storedField(c.Object, "status.readyReplicas")).To(BeEquivalentTo(1))
		images = append(images, storedField(c.Object, "spec.template.spec.containers").([]any)[0].(map[string]any)["image"])
	}
	s.Expect(images).To(HaveExactElements("none", "new", "none"))
}
