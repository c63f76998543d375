package pending

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

func pausedFor(g Gomega, events ...Event) *unstructured.Unstructured {
	object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "apps/v1", "kind": "Deployment", "metadata": map[string]any{"name": "web"}}}
	sw := &profile.Switch{Setting: profile.Setting{Path: []string{"spec", "paused"}, Value: true}}
	g.Expect(Record{Events: events}.Store(object, sw, claim.PauseOnly(sw), time.Now())).To(Succeed())
	return object
}

func TestPendingDropsARevertThatIsTooLarge(t *testing.T) {
	g := NewWithT(t)
	revert := `{"data":"` + strings.Repeat("x", maxRevert) + `"}`
	p, err := Read(pausedFor(g, Event{Event: v1alpha1.BeforeUpdate, Hooks: []string{"review"}, Edited: true, Revert: []byte(revert)}))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(p.Events).To(ConsistOf(And(HaveField("Edited", true), HaveField("Revert", BeEmpty()))))
}

func TestPendingCopiedToAChildIsNotItsOwn(t *testing.T) {
	g := NewWithT(t)
	child := pausedFor(g, Event{Event: v1alpha1.BeforeCreate, Hooks: []string{"review"}})
	g.Expect(Paused(child)).To(BeTrue())
	child.SetKind("ReplicaSet")
	g.Expect(Paused(child)).To(BeFalse())
	g.Expect(Read(child)).To(BeZero())
}

func TestPendingFinalizerGoesDespiteADamagedHold(t *testing.T) {
	g := NewWithT(t)
	object := pausedFor(g, Event{Event: v1alpha1.BeforeDelete, Hooks: []string{"review"}})
	g.Expect(object.GetFinalizers()).To(ConsistOf(Key))
	kube.Annotate(object, claim.Annotation, "damaged")
	g.Expect(Record{}.Store(object, nil, claim.Switches{}, time.Now())).To(MatchError(ContainSubstring("it is damaged")))
	g.Expect(object.GetFinalizers()).To(BeEmpty())
}
