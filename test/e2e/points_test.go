package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestAProfilesPointHoldsEachTimeItIsReached(t *testing.T) {
	const mark, theirs = "pre-shutdown.example.com/interlock", "pre-shutdown.example.com/theirs"
	s := shared(t)
	s.installKind("$NS.example.com", "Server")
	s.allow(allVerbs, "servers")
	server := func(name, labels string) object {
		return s.apply(`{apiVersion: $NS.example.com/v1, kind: Server, metadata: {name: ` + name + `, namespace: $NS, labels: ` + labels + `, annotations: {` + theirs + `: x}}}`)
	}
	early, other := server("early", guardedLabel), server("other", "{}")
	hook := s.applyStoredHook("flush", "PreShutdown", "target: {group: $NS.example.com, kind: Server, selector: {matchLabels: "+guardedLabel+"}}", approval)
	s.Expect(s.awaitNotReady(hook, "UnknownEvent")).To(ContainSubstring("add it to the kind's Profile"))

	s.applyProfile("kinds: [{group: $NS.example.com, kind: Server}]",
		`points: [{name: PreShutdown, annotationPrefix: pre-shutdown.example.com, reached: 'object.status.phase == "Stopping"'}]`)
	s.awaitReady(hook)
	s.Expect(s.annotationsOf(early)).To(HaveKey(mark))
	s.Expect(s.annotationsOf(other)).NotTo(HaveKey(mark))
	o := server("late", guardedLabel)
	s.Expect(o.GetAnnotations()).To(HaveKey(mark), "in the write that creates it")

	s.patch(o, "status: {phase: Stopping}")
	s.settleStored("approve", o, "PreShutdown", storedSequence(1))
	s.Eventually(s.annotationsOf).WithArguments(o).Should(Equal(map[string]string{theirs: "x"}))
	s.patch(o, "status: {phase: Running}")
	s.Eventually(s.annotationsOf).WithArguments(o).Should(HaveKey(mark))

	// A run for a shutdown that was called off is no pass for the next.
	s.patch(o, "status: {phase: Stopping}")
	s.awaitRun(o, running(), storedSequence(2))
	s.patch(o, "status: {phase: Running}")
	s.awaitRun(o, cancelled("Released"))
	s.patch(o, "status: {phase: Stopping}")
	s.settleStored("deny", o, "PreShutdown", storedSequence(3))
	s.awaitRun(o, refused())
	s.Expect(s.annotationsOf(o)).To(HaveKey(mark))

	s.remove(hook)
	for _, o := range []object{o, early} {
		s.Eventually(s.annotationsOf).WithArguments(o).Should(Equal(map[string]string{theirs: "x"}))
	}
}
