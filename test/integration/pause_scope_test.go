package integration

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestPauseOfTheTargetsAloneKeepsItsResumeWarnings(t *testing.T) {
	s := shared(t)
	s.Pausable()
	s.Apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS-part}, spec: {kinds: [{group: $NS.example.com, kind: Part}],
		pause: {annotation: {key: example.com/paused, value: "true"}, onResume: {message: restart its controller}}}}`)
	app := s.App("shop")
	part := s.Child("Part", "disk", app)

	p := s.Pause("p", Apps)
	s.Expect(s.AwaitPause(p, "Paused", HaveField("Set.Items", ConsistOf(HaveField("Message", "restart its controller"))), s.Tally("ResumeWarnings"))).
		To(ContainSubstring("disk: restart its controller"))

	s.Pause("p", Apps, "scope: Self")
	s.AwaitPause(p, "Paused", s.Tally("Confirmed", app), s.Tally("Set"), s.Tally("Unsearched"), s.Tally("ResumeWarnings", part))
	s.AwaitFree(part)
	s.AwaitHeld(app)

	other := s.Child("Part", "other")
	s.Pause("p", "target: {group: $NS.example.com, kind: Part}", "scope: Self")
	s.AwaitPause(p, "Paused", s.Tally("Set", part, other), s.Tally("ResumeWarnings", part))
	s.Pause("p", "target: {group: $NS.example.com, kind: Part}", "scope: Self", `expiresAt: "2000-01-01T00:00:00Z"`)
	s.AwaitPause(p, "Expired", HaveField("HeldKinds", BeEmpty()), s.Tally("ResumeWarnings", part, other))
}
