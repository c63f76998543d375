package cli

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestDisarmAndRearm(t *testing.T) {
	s := newStage(t, "disarm")
	s.guard("ConfigMap", "disarm")
	run := s.hold("data")
	letGo := "let go of ConfigMap disarm/data (run " + run + ")"

	s.Expect(s.exits(exitDone, "disarm --dry-run").stdout).To(ContainSubstring(letGo + " (dry run)\n"))
	s.bob.exits(exitCluster, "disarm --yes")
	s.Expect(s.exits(exitDone, "rearm").stderr).To(ContainSubstring("Interlock is not disarmed"))

	sharedOperator.Kill()
	s.Expect(s.exits(exitDone, "disarm --yes").stdout).To(And(
		ContainSubstring("removed ValidatingWebhookConfiguration interlock\n"),
		ContainSubstring(letGo+"\n"),
		ContainSubstring("disarmed Hook disarm\n"),
	))
	s.Eventually(func() int { return s.bob.tryKubectl("delete cm/data -n disarm", "").code }).Should(BeZero())
	s.Expect(s.exits(exitDone, "runs").stderr).To(MatchRegexp(`Warning: Interlock was disarmed by \S+ at \d{4}-\S+Z`))

	again := s.exits(exitDone, "disarm --yes")
	s.Expect(again.stdout).NotTo(ContainSubstring("removed"))
	s.Expect(again.stderr).To(ContainSubstring("already disarmed"))

	s.Expect(sharedOperator.Start(t.Context())).To(Succeed())
	s.Expect(s.exits(exitDone, "rearm --dry-run").stdout).To(HaveSuffix("(dry run)\n"))
	rearmed := s.exits(exitDone, "rearm")
	s.Expect(rearmed.stdout).To(HavePrefix("rearmed Interlock"))
	s.Expect(rearmed.stderr).To(ContainSubstring("The webhooks are in place"))
	s.awaitReady("disarm")
	s.hold("guarded-again")
}
