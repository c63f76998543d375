package e2e

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	. "interlock.dev/interlock/test/harness"
)

// playAKS does once to configuration what AKS's admissions enforcer does after each change, and returns its generation.
func (s *scenario) playAKS(configuration Object) int64 {
	s.T.Helper()
	live := s.Live(configuration)
	if live.GetAnnotations()["admissions.enforcer/disabled"] != "true" {
		webhooks, _, _ := unstructured.NestedSlice(live.Object, "webhooks")
		for _, w := range webhooks {
			system := []any{map[string]any{"key": "control-plane", "operator": "DoesNotExist"}}
			s.Expect(unstructured.SetNestedSlice(w.(map[string]any), system, "namespaceSelector", "matchExpressions")).To(Succeed())
		}
		live.Object["webhooks"] = webhooks
		s.Expect(s.Client.Update(s.T.Context(), live)).To(Succeed())
	}
	return live.GetGeneration()
}

func TestTheOperatorAndAKSDoNotRewriteTheWebhooksInTurn(t *testing.T) {
	s := exclusive(t)
	// So that the operator makes them itself, as it does after a rearm or without the chart.
	s.Expect(s.Admin.Kubectl("delete validatingwebhookconfiguration,mutatingwebhookconfiguration interlock")).To(ExitZero())
	s.Hook("sign-off", ConfigMaps, Approval)
	for _, kind := range []string{"Validating", "Mutating"} {
		configuration := s.Parse(`{apiVersion: admissionregistration.k8s.io/v1, kind: ` + kind + `WebhookConfiguration, metadata: {name: interlock}}`)
		s.Eventually(func() (any, error) {
			err := s.Refresh(configuration)
			return configuration.Object["webhooks"], err
		}).ShouldNot(BeNil())
		s.Consistently(s.playAKS, time.Second/2).WithArguments(configuration).Should(Equal(configuration.GetGeneration()), kind)
	}
}
