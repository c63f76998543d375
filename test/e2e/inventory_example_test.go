package e2e

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestInventoryExample(t *testing.T) {
	s := shared(t)
	s.AllowPatching("apps", "deployments")
	inventory := s.Subscriber(Done)
	s.Apply(`{apiVersion: v1, kind: Secret, metadata: {name: inventory, namespace: interlock-system}, stringData: {secret: whsec_` + strings.Repeat("A", 43) + `=}}`)
	s.hookExample("inventory.yaml", "https://inventory.example.com", inventory.URL, "env: prod", "env: $NS")
	web := s.Workload("Deployment", "web", 1)
	s.Patch(s.Namespace(), "{metadata: {labels: {env: $NS}}}")
	// The mark raises the generation, and the controller copies it to the ReplicaSet.
	announced := func(n int) {
		s.AwaitRun(web, Passed(), StoredSequence(n))
		s.Eventually(s.AnnotationsOf).WithArguments(web).Should(HaveKey("interlock.dev/after-ready-deployment"))
		s.Expect(s.Bob.Interlock("wait deployment/web")).To(ExitZero())
	}
	announced(1)
	s.Expect(s.Bob.Kubectl("set image deployment/web c=new")).To(ExitZero())
	announced(2)
	s.Expect(s.Bob.Kubectl("rollout undo deployment/web")).To(ExitZero())
	announced(3)

	var images []any
	for _, c := range inventory.Calls() {
		s.Expect(c.Header.Get("webhook-signature")).NotTo(BeEmpty())
		s.Expect(StoredField(c.Object, "status.readyReplicas")).To(BeEquivalentTo(1))
		images = append(images, StoredField(c.Object, "spec.template.spec.containers").([]any)[0].(map[string]any)["image"])
	}
	s.Expect(images).To(HaveExactElements("none", "new", "none"))
}
