package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"golang.org/x/sync/errgroup"

	. "interlock.dev/interlock/test/harness"
)

// messageInterval is how long a chat's message is held back after a few others.
const messageInterval = 15 * time.Second

func (s *scenario) notifying(hook Object) func() string {
	return func() string {
		return s.Admin.Kubectl("get "+hook.GetKind()+" "+hook.GetName()+" -o", `jsonpath={.status.conditions[?(@.type=="Notifying")]['status','message']}`).Output
	}
}

func TestATargetThatIsDownLosesNothingAndDelaysNothing(t *testing.T) {
	s := shared(t)
	chat, events, stuck := s.Inbox("interlock-system", "chat"), s.Inbox("interlock-system", "events"), s.Inbox("interlock-system", "stuck")
	events.Fail(Reply(http.StatusTooManyRequests, "slow down, /"+InboxToken))
	stuck.Fail(Hang)
	hook := s.Hook("sign-off", ConfigMaps, Approval,
		"notify: [{teams: {secretRef: {name: $NS-stuck}}}, {slack: {secretRef: {name: $NS-chat}}}, {cloudEvents: {secretRef: {name: $NS-events}}}]")
	data := s.Guarded("data")
	run := s.Hold(data)
	s.Eventually(chat.Text).Should(And(ContainSubstring("Needs approval: deleting ConfigMap "+s.NS+"/data"), ContainSubstring("interlock approve "+run.Name+" -n "+s.NS),
		ContainSubstring("https://console.example.com/runs/"+s.NS+"/"+run.Name)))
	s.Eventually(s.metrics).Should(ContainElement(HavePrefix(`interlock_hook_longest_wait_seconds{hook="$NS-sign-off"}`)))
	s.Approve(data)
	s.AwaitDeleted(s.Bob, data)
	s.Eventually(chat.Text).Should(ContainSubstring("approved by alice"))

	s.Eventually(s.notifying(hook)).Should(Equal("False target cloudEvents: it answered 429"))
	s.AwaitReady(hook)
	s.Expect(s.Admin.Interlock("doctor")).To(Mention("target cloudEvents: it answered 429"))
	s.Expect(s.metricsText()).To(ContainSubstring(`interlock_notifications_failing{of="hook/%s"} 1`, hook.GetName()))
	events.Fail(nil)
	s.AfterDelay(30*time.Second, func() { // the longest pause between two tries
		s.Eventually(events.Transitions).WithArguments(run.Name).Should(HaveExactElements("Waiting", "Decided alice", "Passed"))
	})
	s.Eventually(s.notifying(hook)).Should(Not(ContainSubstring("cloudEvents")))
	s.Eventually(s.operator.history.Transitions).WithArguments(run.Name).Should(HaveExactElements("Started bob", "Waiting", "Decided alice", "Passed", "Admitted bob", "Written bob"))
	s.Expect(s.operator.Log()).NotTo(ContainSubstring(InboxToken))
}

func TestACorrectedTargetGetsWhatItIsOwed(t *testing.T) {
	s := shared(t)
	gone, chat := s.Inbox("interlock-system", "gone"), s.Inbox("interlock-system", "chat")
	gone.Fail(Reply(http.StatusGone, ""))
	hook := s.Hook("sign-off", ConfigMaps, Approval, "notify: [{discord: {secretRef: {name: $NS-gone}}}]")
	run := s.Hold(s.Guarded("data"))
	s.Eventually(s.notifying(hook)).Should(ContainSubstring("it answered 410"))
	s.Expect(s.Admin.Interlock("notify --test " + hook.GetName())).To(FailWith("target discord: it answered 410"))
	s.Patch(hook, "{spec: {notify: [{discord: {secretRef: {name: $NS-chat}}}]}}")
	s.AfterDelay(30*time.Second, func() { s.Eventually(chat.Text).Should(ContainSubstring(run.Name)) }) // the longest pause between two tries
	s.Expect(gone.Attempts()).To(Equal(2), "one message, and the sample")
}

func TestTwoHundredRunsMakeAFewMessages(t *testing.T) {
	s, _ := alone(t)
	chat := s.Inbox("interlock-system", "chat")
	const notify = "notify: [{slack: {secretRef: {name: $NS-chat}}}]"
	var group errgroup.Group
	group.SetLimit(8)
	for i := range 200 {
		object := s.Parse(fmt.Sprintf(`{apiVersion: v1, kind: ConfigMap, metadata: {name: data-%d, namespace: $NS, labels: %s}}`, i, GuardedLabel))
		group.Go(func() error { return s.Client.Create(t.Context(), object) })
	}
	s.Expect(group.Wait()).To(Succeed())
	s.Hook("first", ConfigMaps, Approval, notify)
	s.Hook("second", ConfigMaps, Approval, notify)
	s.Expect(s.Admin.Kubectl("delete --wait=false namespace $NS")).To(Mention("waits for 200 objects"))
	s.AfterDelay(messageInterval, func() {
		s.Eventually(s.RequestRuns).WithPolling(time.Second).Should(And(HaveLen(200), HaveEach(HaveField("Status.Delivered", HaveKey(s.NS+"-second/slack")))))
	})
	told := strings.Count(chat.Text(), "interlock approve")
	for _, message := range chat.Messages() {
		var more int
		_, rest, _ := strings.Cut(message, "And ")
		_, _ = fmt.Sscanf(rest, "%d more", &more) // a short message has none
		told += more
	}
	s.Expect(told).To(Equal(200))
	s.Expect(len(chat.Messages())).To(BeNumerically("<=", 6))
}

func TestALocalHooksTargetsKeepToItsRules(t *testing.T) {
	s, _ := alone(t) // since a parallel test lets the operator read all Secrets
	s.MakeTeam()
	chat := s.Inbox(s.NS, "chat")
	const notify = "notify: [{slack: {secretRef: {name: $NS-chat}}}]"
	s.Grant(s.NS, `{apiGroups: [interlock.dev], resources: [localhooks, localruns], verbs: [create, get]}`, "dave")
	s.Grant(s.NS, `{apiGroups: [""], resources: [configmaps], verbs: [get]}`, "dave")
	s.Eventually(func() Result { return s.As("dave").WriteLocalHook("own", ownConfigMaps, Approval, notify) }).Should(FailWith("it would get secrets/" + s.NS + "-chat, and you may not"))
	s.Expect(s.Bob.WriteLocalHook("own", ownConfigMaps, Approval, "notify: [{}]")).To(FailWith("must set one of slack"))

	hook := s.LocalHook("own", ownConfigMaps, Approval, notify)
	s.Expect(s.Bob.Interlock("notify --test own")).To(FailWith("bind the ClusterRole interlock-localhook-runner"))
	s.Bind("interlock-localhook-runner", OperatorName)
	s.Eventually(s.Bob.Interlock).WithArguments("notify --test own").Should(ExitZero())
	s.Expect(s.Alice.Delete(s.Guarded("data"))).To(BeHeld())
	s.Eventually(chat.Text).Should(ContainSubstring("Needs approval"))

	// The same server, by a name that the administrator has not allowed.
	attempts := chat.Attempts()
	s.Apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: $NS-chat, namespace: $NS}, stringData: {url: %q}}`, strings.Replace(chat.URL, "127.0.0.1", "localhost", 1)))
	s.Expect(s.Bob.Interlock("approve cm/data")).To(ExitZero())
	s.Eventually(s.notifying(hook)).Should(And(ContainSubstring("may not call its host"), Not(ContainSubstring("localhost"))))
	s.Expect(chat.Attempts()).To(Equal(attempts))
}
