package controller

import (
	"testing"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
)

func TestWhatIsWatchedWhole(t *testing.T) {
	g := NewWithT(t)
	p := newWorld(g).view.plan
	pauses := []v1alpha1.Pause{
		{Spec: v1alpha1.PauseSpec{Target: v1alpha1.Target{Group: "example.com", Kind: "Link", When: "true"}}},
		{Spec: v1alpha1.PauseSpec{Target: v1alpha1.Target{Kind: "Secret"}}, Status: v1alpha1.PauseStatus{HeldKinds: []string{"Disk.example.com", "Secret"}}},
	}
	g.Expect(p.watchesFor(t.Context(), pauses, []schema.GroupKind{exampleKind("App"), exampleKind("Part"), kube.ConfigMapKind})).To(Equal(map[schema.GroupKind]bool{
		exampleKind("App"): true, exampleKind("Link"): true, exampleKind("Part"): false, exampleKind("Disk"): false, kube.ConfigMapKind: false, kube.NamespaceKind: false,
	}))
}
