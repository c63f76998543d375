package e2e

import (
	"testing"

	. "github.com/onsi/gomega"
)

func TestPauseOfTheTargetsAloneKeepsItsResumeWarnings(t *testing.T) {
	s := shared(t)
	s.pausable()
	s.apply(`{apiVersion: interlock.dev/v1alpha1, kind: Profile, metadata: {name: $NS-part}, spec: {kinds: [{group: $NS.example.com, kind: Part}],
		pause: {annotation: {key: example.com/paused, value: "true"}, onResume: {message: restart its controller}}}}`)
	app := s.app("shop")
	part := s.child("Part", "disk", app)

	p := s.pause("p", apps)
	s.Expect(s.awaitPause(p, "Paused", HaveField("Set.Items", ConsistOf(HaveField("Message", "restart its controller"))), s.tally("ResumeWarnings"))).
		To(ContainSubstring("disk: restart its controller"))

	s.pause("p", apps, "scope: Self")
	s.awaitPause(p, "Paused", s.tally("Confirmed", app), s.tally("Set"), s.tally("Unsearched"), s.tally("ResumeWarnings", part))
	s.awaitFree(part)
	s.awaitHeld(app)

	other := s.child("Part", "other")
	s.pause("p", "target: {group: $NS.example.com, kind: Part}", "scope: Self")
	s.awaitPause(p, "Paused", s.tally("Set", part, other), s.tally("ResumeWarnings", part))
	s.pause("p", "target: {group: $NS.example.com, kind: Part}", "scope: Self", `expiresAt: "2000-01-01T00:00:00Z"`)
	s.awaitPause(p, "Expired", HaveField("HeldKinds", BeEmpty()), s.tally("ResumeWarnings", part, other))
}
