package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/claim"
)

func TestPauseSurvivesKillsInMidHoldAndMidRelease(t *testing.T) {
	s := exclusive(t)
	s.pausable()
	app := s.app("shop")
	s.patch(app, "status: {paused: false}")
	link := s.child("Link", "link", app)
	part := s.child("Part", "part", link)
	p := s.pause("p", apps)
	s.awaitPause(p, "Pausing")
	s.operator.Kill()

	// With the webhook down, a writer gets through.
	s.Expect(s.admin.kubectl("patch apps.$NS.example.com shop --field-manager git --type merge -p", `{"spec": {"paused": false}, "status": {"paused": true}}`)).To(succeed())
	s.Expect(s.switchOf(app)).To(BeFalse())
	s.startOperator()
	s.awaitPause(p, "Paused", s.tally("Set", part), HaveField("Confirmed.Items", ConsistOf(HaveField("Message", ContainSubstring("by field manager git")))))
	s.awaitEvent(app, "Warning", "PauseUndone", "spec.paused was set to false by field manager git")
	s.awaitHeld(app, part)

	// Without its Link, the Part seems to have left the tree.
	s.operator.Kill()
	s.allow("get", "links")
	s.startOperator()
	s.Expect(s.awaitPause(p, "MissingRights", s.tally("Set", part))).To(ContainSubstring(`resources: ["links"]`))
	s.Expect(s.held(part)).To(BeTrue())
	s.allow(allVerbs, "links")

	s.allow("get, list, watch", "apps")
	s.remove(p)
	s.Expect(s.awaitPause(p, "ReleaseFailed", s.tally("Set"))).To(ContainSubstring(`resources: ["apps"]`))
	s.awaitFree(part)
	s.operator.Kill()
	s.Expect(s.held(app)).To(BeTrue())

	s.allow(allVerbs, "apps")
	s.startOperator()
	s.awaitGone(p)
	s.Expect(s.held(app)).To(BeFalse())
	s.Expect(s.switchOf(app)).To(BeFalse(), "the writer's value")
}

func TestPauseBacksOffFromAWriterThatTheWebhookMisses(t *testing.T) {
	s := shared(t)
	s.pausable()
	app := s.app("shop")
	p := s.pause("p", apps)
	s.awaitPause(p, "Paused")

	// It undoes the pause whenever it finds it, as a controller would, until the operator waits and says so.
	s.Eventually(func() string {
		s.Expect(s.admin.kubectl("patch apps.$NS.example.com shop --type merge --field-manager "+claim.FieldManager+" -p", `{"spec": {"paused": false}}`)).To(succeed())
		return s.admin.kubectl("get pause $NS-p -o", "jsonpath={.status.confirmed.count} {.status.failed.count} {.status.conditions[0].message}").Output
	}).Should(And(HavePrefix("0 1 "), ContainSubstring("undone again"), ContainSubstring("by field manager "+claim.FieldManager)))
	s.awaitHeld(app)
	s.awaitPause(p, "Paused", s.tally("Confirmed", app))
}

func TestDisarmReleasesPausesUntilRearm(t *testing.T) {
	s := exclusive(t)
	s.pausable()
	app, idle, manual := s.app("shop"), s.app("idle"), s.child("Part", "manual")
	part := s.child("Part", "part", app)
	p := s.pause("p", "blockMove: true", `target: {group: $NS.example.com, kind: App, when: 'object.metadata.name == "shop"'}`)
	s.Expect(s.admin.interlock("pause parts.$NS.example.com/manual")).To(succeed())
	expectInForce := func() {
		t.Helper()
		s.awaitPause(p, "Paused", s.tally("Set", part))
		s.awaitHeld(app, part)
		s.Expect(s.annotationsOf(idle)).To(HaveKey(blockMove))
		s.Expect(s.live(p).GetFinalizers()).To(HaveLen(1))
	}
	expectDisarmed := func() {
		t.Helper()
		s.awaitPause(p, "Disarmed", s.tally("Set"))
		s.awaitFree(app, part, manual)
		s.Eventually(s.annotationsOf).WithArguments(idle).Should(BeEmpty())
		s.Expect(s.live(p).GetFinalizers()).To(BeEmpty())
	}
	expectInForce()

	s.operator.Kill()
	s.Expect(s.admin.interlock("disarm --dry-run")).To(And(succeed(),
		mention(s.expand("released Part $NS/part (dry run)\n")), mention(s.expand("released Part $NS/manual (dry run)\n")),
		mention(s.expand("removed the block-move of Pause $NS-p from App $NS/idle (dry run)\n")), mention(s.expand("disarmed Pause $NS-p (dry run)\n"))))
	expectInForce()
	s.disarm()
	expectDisarmed()

	s.startOperator()
	s.awaitPause(p, "Disarmed", HaveField("HeldKinds", BeEmpty()))
	s.expectNoWebhooks()
	s.Expect(s.admin.interlock("rearm")).To(succeed())
	expectInForce()

	s.disarm()
	expectDisarmed()
}
