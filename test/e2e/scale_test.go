package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestScalingFromZeroIsOneRunByEitherDoor(t *testing.T) {
	s := shared(t)
	web, sub := s.workload("Deployment", "web", 0), s.subscriber(working)
	s.requestHook("apps", "Deployment", "events: [BeforeScaleUp], "+sub.spec())
	s.Expect(s.robot.kubectl("scale deployment/web --replicas=1")).To(failWith("from 0 to 1 is held"))
	s.Expect(s.robot.kubectl(`patch deployment/web -p {"spec":{"replicas":1}}`)).To(failWith("from 0 to 1 is held"))
	first := sub.awaitCalls(1)[0]
	s.Expect(string(first.body)).To(ContainSubstring(`"replicas":{"from":0,"to":1}`))
	s.Expect(first.OldObject.Object["spec"]).To(HaveKeyWithValue("replicas", int64(0)))
	s.Expect(first.Object.Object["spec"]).To(HaveKeyWithValue("replicas", int64(1)))
	s.awaitPods(0)

	sub.answer(done)
	s.Eventually(func() result { return s.robot.kubectl("scale deployment/web --replicas=1") }).Should(succeed())
	s.awaitPods(1)
	s.Expect(s.runs(web)).To(ConsistOf(passed()))
}

func TestAnApprovalCoversOnlyItsCounts(t *testing.T) {
	s := shared(t)
	web := s.workload("ReplicaSet", "web", 3)
	s.requestHook("apps", "ReplicaSet", "events: [BeforeScaleDown], "+approval)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=2")).To(failWith("from 3 to 2 is held"))
	s.approve(web)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=0")).To(failWith("from 3 to 0 is held"))
	s.awaitPods(3)
	s.Expect(s.bob.kubectl("scale rs/web --replicas=2")).To(succeed())
	s.awaitPods(2)
}
