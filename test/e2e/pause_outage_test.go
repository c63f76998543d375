package e2e

import (
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestPauseSurvivesKillsInMidHoldAndMidRelease(t *testing.T) {
	s := exclusive(t)
	s.Pausable()
	app := s.App("shop")
	s.Patch(app, "status: {paused: false}")
	link := s.Child("Link", "link", app)
	part := s.Child("Part", "part", link)
	p := s.Pause("p", Apps)
	s.AwaitPause(p, "Pausing")
	s.operator.Kill()

	// With the webhook down, a writer gets through.
	s.Expect(s.Admin.Kubectl("patch apps.$NS.example.com shop --field-manager git --type merge -p", `{"spec": {"paused": false}, "status": {"paused": true}}`)).To(ExitZero())
	s.Expect(s.SwitchOf(app)).To(BeFalse())
	s.startOperator()
	s.AwaitPause(p, "Paused", s.Tally("Set", part), HaveField("Confirmed.Items", ConsistOf(HaveField("Message", ContainSubstring("by field manager git")))))
	s.AwaitEvent(app, "Warning", "PauseUndone", "spec.paused was set to false by field manager git")
	s.AwaitHeld(app, part)

	// Without its Link, the Part seems to have left the tree.
	s.operator.Kill()
	s.Allow("get", "links")
	s.startOperator()
	s.Expect(s.AwaitPause(p, "MissingRights", s.Tally("Set", part))).To(ContainSubstring(`resources: ["links"]`))
	s.Expect(s.Held(part)).To(BeTrue())
	s.Allow(AllVerbs, "links")

	s.Allow("get, list, watch", "apps")
	s.Remove(p)
	s.Expect(s.AwaitPause(p, "ReleaseFailed", s.Tally("Set"))).To(ContainSubstring(`resources: ["apps"]`))
	s.AwaitFree(part)
	s.operator.Kill()
	s.Expect(s.Held(app)).To(BeTrue())

	s.Allow(AllVerbs, "apps")
	s.startOperator()
	s.AwaitGone(p)
	s.Expect(s.Held(app)).To(BeFalse())
	s.Expect(s.SwitchOf(app)).To(BeFalse(), "the writer's value")
}

func TestDisarmReleasesPausesUntilRearm(t *testing.T) {
	s := exclusive(t)
	s.Pausable()
	app, idle, manual := s.App("shop"), s.App("idle"), s.Child("Part", "manual")
	part := s.Child("Part", "part", app)
	p := s.Pause("p", "blockMove: true", `target: {group: $NS.example.com, kind: App, when: 'object.metadata.name == "shop"'}`)
	s.Expect(s.Admin.Interlock("pause parts.$NS.example.com/manual")).To(ExitZero())
	expectInForce := func() {
		t.Helper()
		s.AwaitPause(p, "Paused", s.Tally("Set", part))
		s.AwaitHeld(app, part)
		s.Expect(s.AnnotationsOf(idle)).To(HaveKey(BlockMove))
		s.Expect(s.Live(p).GetFinalizers()).To(HaveLen(1))
	}
	expectDisarmed := func() {
		t.Helper()
		s.AwaitPause(p, "Disarmed", s.Tally("Set"))
		s.AwaitFree(app, part, manual)
		s.Eventually(s.AnnotationsOf).WithArguments(idle).Should(BeEmpty())
		s.Expect(s.Live(p).GetFinalizers()).To(BeEmpty())
	}
	expectInForce()

	s.operator.Kill()
	s.Expect(s.Admin.Interlock("disarm --dry-run")).To(And(ExitZero(),
		Mention(s.Expand("released Part $NS/part (dry run)\n")), Mention(s.Expand("released Part $NS/manual (dry run)\n")),
		Mention(s.Expand("removed the block-move of Pause $NS-p from App $NS/idle (dry run)\n")), Mention(s.Expand("disarmed Pause $NS-p (dry run)\n"))))
	expectInForce()
	s.disarm()
	expectDisarmed()

	s.startOperator()
	s.AwaitPause(p, "Disarmed", HaveField("HeldKinds", BeEmpty()))
	s.expectNoWebhooks()
	s.Expect(s.Admin.Interlock("rearm")).To(ExitZero())
	expectInForce()

	s.disarm()
	expectDisarmed()
}
