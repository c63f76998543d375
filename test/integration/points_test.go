package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestAProfilesPointHoldsEachTimeItIsReached(t *testing.T) {
	const mark, theirs = "pre-shutdown.example.com/interlock", "pre-shutdown.example.com/theirs"
	s := shared(t)
	s.InstallKind("$NS.example.com", "Server")
	s.Allow(AllVerbs, "servers")
	server := func(name, labels string) Object {
		return s.Apply(`{apiVersion: $NS.example.com/v1, kind: Server, metadata: {name: ` + name + `, namespace: $NS, labels: ` + labels + `, annotations: {` + theirs + `: x}}}`)
	}
	early, other := server("early", GuardedLabel), server("other", "{}")
	hook := s.ApplyStoredHook("flush", "PreShutdown", "target: {group: $NS.example.com, kind: Server, selector: {matchLabels: "+GuardedLabel+"}}", Approval)
	s.Expect(s.AwaitNotReady(hook, "UnknownEvent")).To(ContainSubstring("add it to the kind's Profile"))

	s.ApplyProfile("kinds: [{group: $NS.example.com, kind: Server}]",
		`points: [{name: PreShutdown, annotationPrefix: pre-shutdown.example.com, reached: 'object.status.phase == "Stopping"'}]`)
	s.AwaitReady(hook)
	s.Expect(s.AnnotationsOf(early)).To(HaveKey(mark))
	s.Expect(s.AnnotationsOf(other)).NotTo(HaveKey(mark))
	o := server("late", GuardedLabel)
	s.Expect(o.GetAnnotations()).To(HaveKey(mark), "in the write that creates it")

	s.Patch(o, "status: {phase: Stopping}")
	s.SettleStored("approve", o, "PreShutdown", StoredSequence(1))
	s.Eventually(s.AnnotationsOf).WithArguments(o).Should(Equal(map[string]string{theirs: "x"}))
	s.Patch(o, "status: {phase: Running}")
	s.Eventually(s.AnnotationsOf).WithArguments(o).Should(HaveKey(mark))

	// A run for a shutdown that was called off is no pass for the next.
	s.Patch(o, "status: {phase: Stopping}")
	s.AwaitRun(o, Running(), StoredSequence(2))
	s.Patch(o, "status: {phase: Running}")
	s.AwaitRun(o, Cancelled("Released"))
	s.Patch(o, "status: {phase: Stopping}")
	s.SettleStored("deny", o, "PreShutdown", StoredSequence(3))
	s.AwaitRun(o, Refused())
	s.Expect(s.AnnotationsOf(o)).To(HaveKey(mark))

	s.Remove(hook)
	for _, o := range []Object{o, early} {
		s.Eventually(s.AnnotationsOf).WithArguments(o).Should(Equal(map[string]string{theirs: "x"}))
	}
}
