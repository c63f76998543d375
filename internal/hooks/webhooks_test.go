package hooks

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/admission"
)

func TestOnlyTheDoorsThatAKindHasGetWebhooks(t *testing.T) {
	labelled := &metav1.LabelSelector{MatchLabels: map[string]string{"tier": "db"}}
	for name, tc := range map[string]struct {
		resource v1alpha1.TargetResource
		target   v1alpha1.Target
		policy   v1alpha1.FailurePolicy
		want     []door
		// fit is how many such Hooks the manual promises room for.
		fit int
	}{
		"a cluster-scoped kind": {resource: v1alpha1.TargetResource{Kind: "Node"}, want: []door{deleteDoor}},
		"a namespaced kind":     {resource: v1alpha1.TargetResource{Group: "apps", Kind: "Deployment", Namespaced: true}, want: []door{deleteDoor, namespaceDoor}, fit: 160},
		"Pods":                  {resource: v1alpha1.TargetResource{Kind: "Pod", Namespaced: true}, want: []door{deleteDoor, evictionDoor, namespaceDoor}},
		"labels under Ignore":   {resource: v1alpha1.TargetResource{Kind: "Node"}, target: v1alpha1.Target{Selector: labelled}, policy: v1alpha1.FailurePolicyIgnore, want: []door{deleteDoor}},
		"a Namespace is in itself": {
			resource: v1alpha1.TargetResource{Kind: "Namespace"}, target: v1alpha1.Target{NamespaceSelector: labelled},
			policy: v1alpha1.FailurePolicyFail, want: []door{deleteDoor, selectionDoor},
		},
		"a custom kind, by labels, under Fail": {
			resource: v1alpha1.TargetResource{Group: "example.com", Kind: "Database", Namespaced: true},
			target:   v1alpha1.Target{Selector: labelled, NamespaceSelector: labelled}, policy: v1alpha1.FailurePolicyFail,
			want: []door{deleteDoor, namespaceDoor, crdDoor, selectionDoor, namespaceSelectionDoor}, fit: 60,
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			tc.target.Group, tc.target.Kind, tc.resource.Name = tc.resource.Group, tc.resource.Kind, strings.ToLower(tc.resource.Kind)+"s"
			hook := &v1alpha1.Hook{
				ObjectMeta: metav1.ObjectMeta{Name: "backup", UID: "5f0c2a1e-8d7b-4c3a-9e6f-1b2d3c4e5f60"},
				Spec:       v1alpha1.HookSpec{Target: tc.target, FailurePolicy: tc.policy, Events: []v1alpha1.Event{v1alpha1.BeforeDelete}},
			}
			endpoint := admission.Endpoint{URL: "https://localhost:9443"}
			webhooks := webhooksFor(compile(hook), tc.resource, true, Config{ExemptNamespaces: []string{"interlock-system", "kube-node-lease", "kube-system"}}, endpoint)
			var got []door
			for _, w := range webhooks.validating {
				got = append(got, door(strings.TrimSuffix(w.Name, ".backup.interlock.dev")))
			}
			g.Expect(got).To(Equal(tc.want))
			g.Expect(configurationBudget / webhooks.storedSize(endpoint)).To(BeNumerically(">=", tc.fit))
		})
	}
}
