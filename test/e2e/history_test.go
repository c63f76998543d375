package e2e

import (
	"encoding/base64"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"

	"interlock.dev/interlock/internal/sandbox"
	. "interlock.dev/interlock/test/harness"
)

func TestTheHistorySurvivesKillsAndTheAuditLogNamesTheRun(t *testing.T) {
	history, stop := NewInbox()
	t.Cleanup(stop)
	s := onOwnCluster(t, sandbox.Options{Controllers: true, Audit: true}, "--history-url", history.URL)
	s.Hook("sign-off", ConfigMaps, Approval)
	data := s.Guarded("data")

	// Each kill comes between a transition's write and the end of its delivery.
	history.Fail(Hang)
	run := s.Hold(data)
	s.AwaitLocalRun(run, Running())
	s.Eventually(history.Attempts).Should(BeNumerically(">", 0))
	s.operator.Kill()
	s.Expect(s.Alice.Interlock("approve configmap/data")).To(ExitZero())
	s.startOperator()
	s.AwaitRun(data, Passed())
	s.AwaitDeleted(s.Bob, data)
	s.operator.Kill()
	history.Fail(nil)
	s.startOperator()
	s.Eventually(history.Transitions).WithArguments(run.Name).Should(HaveExactElements("Started bob", "Waiting", "Decided alice", "Passed", "Admitted bob", "Written bob"))
	s.Expect(s.operator.Log()).NotTo(ContainSubstring(InboxToken))

	s.Expect(s.AuditEvents()).To(ContainElement(Satisfy(func(e auditv1.Event) bool {
		for key, value := range e.Annotations {
			if strings.HasSuffix(key, ".interlock.dev/run") && value == run.Name {
				return e.Verb == "delete" && e.User.Username == "bob"
			}
		}
		return false
	})))
}

func TestTheChartKeepsTheHistorysURLInASecret(t *testing.T) {
	s, url := shared(t), "https://archive.example.com/"+InboxToken
	rendered := s.Admin.Run(s.Helm, "", []string{"template", "interlock", chart, "--set", "history.url=" + url + ",history.days=400,alerts.enabled=true"})
	s.Expect(rendered).To(And(ExitZero(), Not(Mention(InboxToken)), Mention("INTERLOCK_HISTORY_URL: \""+base64.StdEncoding.EncodeToString([]byte(url))),
		Mention("- --history-url=$(INTERLOCK_HISTORY_URL)\n          envFrom:\n            - secretRef: {name: interlock-history}"), Mention("--history-days=400")))
	for _, alert := range []string{"InterlockHookIsNotReady", "InterlockRunWaitsLong", "InterlockNotificationFails"} {
		s.Expect(rendered).To(Mention("alert: " + alert))
	}
}
