package below

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/readiness"
)

func listable(group, kind string, namespaced bool) kube.Resource {
	return kube.Resource{GroupVersionResource: schema.GroupVersionResource{Group: group}, Kind: kind, Namespaced: namespaced, Verbs: []string{"list"}}
}

func TestKindsThatAreSearchedForDescendants(t *testing.T) {
	served := []kube.Resource{
		listable("", "Namespace", false), listable("", "Pod", true), listable("apps", "ReplicaSet", true), listable("example.com", "Widget", true),
		listable("", "Secret", true), listable("", "Event", true), listable("events.k8s.io", "Event", true),
		{Kind: "Binding", Namespaced: true, Verbs: []string{"create"}},
	}
	deployment := &unstructured.Unstructured{}
	deployment.SetGroupVersionKind(deploymentKind.WithVersion("v1"))
	deployment.SetNamespace("shop")
	for scope, want := range map[readiness.Scope][]string{
		readiness.ReplicaSets: {"ReplicaSet"},
		readiness.Pods:        {"Pod", "ReplicaSet"},
		readiness.Everything:  {"Pod", "ReplicaSet", "Widget"},
	} {
		var got []string
		for _, r := range served {
			if inScope(r, deployment, scope) {
				got = append(got, r.Kind)
			}
		}
		NewWithT(t).Expect(got).To(Equal(want))
	}
}
