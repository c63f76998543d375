package integration

import (
	"context"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/sandbox/kwokdriver"
	"interlock.dev/interlock/pkg/machine"
	. "interlock.dev/interlock/test/harness"
)

func TestMachineHasItsDriverFinishWhatWasLeftHalfDone(t *testing.T) {
	s := shared(t)
	f := s.Cloud("cloud", OwnDriver)
	m := f.Machine("half", Aloof)
	s.AwaitLinked(m)
	leave := func(state machine.State) {
		instance := f.Instances()[0]
		instance.State = state
		f.Put(instance)
	}

	leave(machine.Pending)
	s.Eventually(f.Instances).Should(ConsistOf(HaveField("State", machine.Running)))
	s.Expect(f.Created()).To(HaveLen(1))

	leave(machine.Deleting)
	s.Remove(m)
	s.AwaitGone(m)
	s.Expect(f.Instances()).To(BeEmpty())
}

func TestFinishingAnInstanceThatHasJustVanishedLeavesNoOther(t *testing.T) {
	s := shared(t)
	f := s.Cloud("cloud", OwnDriver)
	m := f.Machine("half", Aloof)
	s.AwaitLinked(m)
	instance := f.Instances()[0]
	f.Intercept(func(_ context.Context, at kwokdriver.Point) error {
		if at == kwokdriver.BeforeCreate {
			f.Vanish(instance.ProviderID)
		}
		return nil
	})
	instance.State = machine.Pending
	f.Put(instance)

	s.AwaitCondition(m, "Ready", "InstanceGone")
	s.Expect(ProviderIDOf(m)).To(Equal(instance.ProviderID))
	s.Expect(f.Instances()).To(BeEmpty())
}
