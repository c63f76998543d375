package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
)

func TestMachinesThroughACrashAndADisarm(t *testing.T) {
	s := exclusive(t)
	f := s.cloud("kwok", ownDriver)
	f.Intercept(kwokdriver.Hang(kwokdriver.AfterCreate))
	kept, deleted, restored := f.machine("kept", aloof), f.machine("deleted", aloof), f.machine("restored", aloof)
	s.Eventually(f.Created).Should(HaveLen(3))
	s.operator.Kill()
	s.Expect(s.refresh(kept)).To(Succeed())
	s.Expect(idOf(kept)).To(BeEmpty())
	s.remove(deleted)
	restored = s.restore(restored)

	s.startOperator() // any further create would hang
	s.awaitLinked(kept)
	node := s.awaitLinked(restored)
	s.awaitGone(deleted)
	s.Expect(f.Instances()).To(ConsistOf(HaveField("ProviderID", idOf(kept)), HaveField("ProviderID", idOf(restored))))

	s.Expect(s.admin.interlock("pause interlockmachine/restored")).To(succeed())
	s.remove(restored)
	s.disarm()
	s.awaitGone(restored)
	s.awaitCondition(f.object, "Ready", "Disarmed")
	// An operator that has yet to see the disarm adds the finalizer again, and then takes it back.
	finalizers := func() ([]string, error) { err := s.refresh(kept); return kept.GetFinalizers(), err }
	s.Eventually(finalizers).Should(BeEmpty())
	s.Expect(kept.GetAnnotations()).NotTo(HaveKey(blockMove))

	s.Expect(s.admin.interlock("rearm")).To(succeed())
	f.awaitUnclaimed(idOf(restored))
	s.Eventually(finalizers).Should(HaveLen(1))
	s.Expect(s.fate(node)).To(Equal(intact))

	// With its driver gone, it waits rather than leak.
	s.remove(f.object)
	s.awaitCondition(kept, "Ready", "NoSuchDriver")
	s.remove(kept)
	s.Expect(s.awaitCondition(kept, "Ready", "NoSuchDriver")).To(ContainSubstring("remove finalizer"))
	s.Expect(f.Created()).To(HaveLen(3))
	s.Expect(f.Deleted()).To(HaveLen(1))
}
