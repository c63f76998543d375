package console

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func TestATreeShowsItsVerdictsAndIsPausedAndResumed(t *testing.T) {
	s := shared(t)
	web := s.Workload("Deployment", "web", 1)
	s.Eventually(func() Result { return s.Admin.Kubectl("get pods") }).Should(Mention("Pending"))
	tab := s.open(s.Alice, "objects?namespace=$NS")
	tab.Follow("#tree a")
	s.await(tab, "#tree", "Deployment web", "ReplicaSet web-", "Pod web-", "Progressing")
	s.Expect(tab.Text("#tree ul ul .kind")).To(Equal("Pod"))

	tab.Fill("#pause [name=reason]", markup)
	tab.Follow("#pause button")
	s.await(tab, "#outcome", "It is paused", "Confirmed Deployment $NS/web")
	s.await(tab, "#tree", "Paused by alice")
	s.Expect(s.SwitchOf(web)).To(BeTrue())
	s.Expect(s.Admin.Interlock("paused")).To(And(Mention("alice"), Mention(markup)))

	s.Grant(s.NS, `{apiGroups: ["", apps], resources: ["*"], verbs: [list, get, watch]}`, "carol")
	reader := s.open(s.Carol, "objects?namespace=$NS&object=deploy/web")
	s.await(reader, "#pauses", "alice", markup)
	s.await(reader, "#pause", "you need the verb patch")
	s.Expect(reader.Text("aside button")).To(BeEmpty())

	tab.Follow("[name=resume]")
	s.await(tab, "#outcome", "Resumed Deployment $NS/web")
	s.Expect(s.Held(web)).To(BeFalse())

	s.Unguarded("plain")
	for object, want := range map[string]string{"deploy/nothing": "Missing", "deplyo/web": "deplyo", "a/b c": "is not TYPE/NAME", "jobs": "You may not see this", "cm/plain": "Ready"} {
		tab.Fill("[name=object]", object)
		tab.Enter()
		s.await(tab, "main", want)
		tab.Follow(`nav a[href*="/objects"]`)
	}
}

func TestPausingWhatHasNoSwitchIsNoSuccess(t *testing.T) {
	s := shared(t)
	s.Unguarded("plain")
	tab := s.open(s.Alice, "objects?namespace=$NS&object=cm/plain")
	tab.Follow("#pause button")
	s.await(tab, "#outcome.bad", "Not all of it was paused", "has no known switch")
}

func TestHooksShowWhatTheyGuardTheirWindowsAndWaivers(t *testing.T) {
	s := shared(t)
	s.MakeTeam()
	frozen := time.Now().UTC().AddDate(0, 0, 8).Format(time.DateOnly)
	freeze := s.Hook("freeze", ConfigMaps, `window: {open: [{from: "8:00", to: "18:00"}], closed: [{from: "`+frozen+`", to: "`+frozen+`", reason: launch}]}`)
	s.AwaitNotReady(s.ApplyHook("broken", "target: {kind: Nothing, namespace: $NS}", Approval), "NoSuchKind")
	s.LocalHook("ours", "target: {kind: ConfigMap}", Approval)
	s.Expect(s.Admin.Interlock("waive "+freeze.GetName()+" --for 2h --reason", "incident 12")).To(ExitZero())

	tab := s.open(s.Bob, "hooks?namespace=$NS")
	s.await(tab, "#waivers", "$NS-freeze in $NS, for everyone", "incident 12", "granted by admin")
	s.await(tab, ".hook", "$NS-freeze Ready", "guarded=true", "BeforeDelete", "$NS-broken Not ready", "does not serve", "ours Ready LocalHook")
	s.Expect(tab.Text(".calendar .frozen small")).To(Equal("launch"))
	s.Expect(tab.Eval(`() => document.querySelector(".frozen time").dateTime`)).To(Equal(frozen))
	s.Expect(tab.Eval(`() => document.querySelectorAll(".calendar rect[x='33.33%'][width='41.67%']").length`)).To(Equal("27"))

	approver := s.open(s.Carol, "hooks?namespace=$NS&name=FREEZE")
	s.await(approver, "main", "LocalHooks are not shown in $NS", "$NS-freeze Ready")
	s.Expect(approver.Text("main")).NotTo(ContainSubstring("broken"))
}
