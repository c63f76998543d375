package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	. "interlock.dev/interlock/test/harness"
)

func TestMachinesThroughACrashAndADisarm(t *testing.T) {
	s := exclusive(t)
	f := s.Cloud("kwok", OwnDriver)
	f.Intercept(kwokdriver.Hang(kwokdriver.AfterCreate))
	kept, deleted, restored := f.Machine("kept", Aloof), f.Machine("deleted", Aloof), f.Machine("restored", Aloof)
	s.Eventually(f.Created).Should(HaveLen(3))
	s.operator.Kill()
	s.Expect(s.Refresh(kept)).To(Succeed())
	s.Expect(ProviderIDOf(kept)).To(BeEmpty())
	s.Remove(deleted)
	restored = s.Restore(restored)

	s.startOperator() // any further create would hang
	s.AwaitLinked(kept)
	node := s.AwaitLinked(restored)
	s.AwaitGone(deleted)
	s.Expect(f.Instances()).To(ConsistOf(HaveField("ProviderID", ProviderIDOf(kept)), HaveField("ProviderID", ProviderIDOf(restored))))

	s.Expect(s.Admin.Interlock("pause interlockmachine/restored")).To(ExitZero())
	s.Remove(restored)
	s.disarm()
	s.AwaitGone(restored)
	s.AwaitCondition(f.Object, "Ready", "Disarmed")
	// An operator that has yet to see the disarm adds the finalizer again, and then takes it back.
	finalizers := func() ([]string, error) { err := s.Refresh(kept); return kept.GetFinalizers(), err }
	s.Eventually(finalizers).Should(BeEmpty())
	s.Expect(kept.GetAnnotations()).NotTo(HaveKey(BlockMove))

	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	f.AwaitUnclaimed(ProviderIDOf(restored))
	s.Eventually(finalizers).Should(HaveLen(1))
	s.Expect(s.Fate(node)).To(Equal(Intact))

	// With its driver gone, it waits rather than leak.
	s.Remove(f.Object)
	s.AwaitCondition(kept, "Ready", "NoSuchDriver")
	s.Remove(kept)
	s.Expect(s.AwaitCondition(kept, "Ready", "NoSuchDriver")).To(ContainSubstring("remove finalizer"))
	s.Expect(f.Created()).To(HaveLen(3))
	s.Expect(f.Deleted()).To(HaveLen(1))
}
