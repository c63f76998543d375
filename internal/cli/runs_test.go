package cli

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestRunsShowsWhatIsHeldHere(t *testing.T) {
	t.Parallel()
	s := newStage(t, "listing")
	s.guard("ConfigMap", "listing")
	running, refused, passed := s.hold("running"), s.hold("refused"), s.hold("passed")
	s.alice.exits(exitDone, "deny "+refused+" --reason \x1b[2Jneeded")
	s.alice.exits(exitDone, "approve "+passed)
	s.await(refused, v1alpha1.PhaseRefused)
	s.await(passed, v1alpha1.PhasePassed)

	held := s.bob.exits(exitDone, "runs -n listing")
	s.Expect(held.stdout).To(And(
		MatchRegexp(`^RUN +EVENT +OBJECT +PHASE +HELD BY +REQUESTER +SINCE +UNTIL\n`),
		MatchRegexp(running+` +BeforeDelete +configmap/running +Running +listing +bob +\d+s ago +in 2[34]h\n`),
		MatchRegexp(refused+` .* Refused +listing .* in (29|30)m\n`),
		Not(ContainSubstring(passed)),
	))
	s.Expect(held.stderr).To(BeEmpty(), "bob may not read CRDs, and needs no warning about it")
	s.Expect(s.bob.items("runs -n listing --all")).To(HaveLen(3))
	s.Expect(s.exits(exitDone, "runs -A").stdout).To(MatchRegexp(`\nlisting +` + running))

	elsewhere := s.exits(exitDone, "runs")
	s.Expect(elsewhere.stdout).To(BeEmpty())
	s.Expect(elsewhere.stderr).To(MatchRegexp(`^Nothing is held in namespace default; -A shows \d+ runs in other namespaces`))
	s.Expect(s.exits(exitDone, "runs -o json").stdout).To(MatchJSON(`{"items": []}`))
	s.Expect(s.exits(exitDone, "runs -o yaml").stdout).To(MatchYAML(`items: []`))
	s.Expect(s.bob.items("runs " + passed)).To(ConsistOf(HaveField("Kind", "HookRun")))

	s.Expect(s.bob.exits(exitDone, "runs cm refused -n listing").stdout).To(And(
		MatchRegexp(`\nlisting +approval +Denied +- +denied by alice: \[2Jneeded\n`),
		MatchRegexp(`\nDeny +listing +alice +\S+Z +\[2Jneeded\n`),
	))
	s.Expect(s.bob.exits(exitDone, "runs cm/other -n listing")).To(Equal(result{stderr: "ConfigMap listing/other has no runs.\n"}))
	s.bob.exits(exitFailed, "runs no-such-run")

	s.Expect(s.bob.exits(exitDone, "__complete retry -n listing "+refused[:2]).stdout).To(Equal(refused + "\tConfigMap listing/refused\n:4\n"))
	s.Expect(s.bob.exits(exitDone, "__complete approve -n listing cm/").stdout).To(Equal("cm/running\n:4\n"))
	s.Expect(s.exits(exitDone, "__complete runs -n list").stdout).To(Equal("listing\n:4\n"))
}
