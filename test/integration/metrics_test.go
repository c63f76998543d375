package integration

import (
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	. "interlock.dev/interlock/test/harness"
)

func (s *scenario) metricsText() (string, error) {
	response, err := http.Get("http://" + s.operator.MetricsAddress + "/metrics")
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	return string(body), err
}

// metrics returns the operator's series of hooks, one a line.
func (s *scenario) metrics() (series []string, err error) {
	text, err := s.metricsText()
	for line := range strings.SplitSeq(text, "\n") {
		if strings.HasPrefix(line, "interlock_hook_") && !strings.Contains(line, "_bucket{") {
			series = append(series, strings.ReplaceAll(line, s.NS, "$NS"))
		}
	}
	return series, err
}

func TestMetricsFollowRunsAndGoWithTheirHook(t *testing.T) {
	s := shared(t)
	s.WidgetCRD("Namespaced")
	s.Grant("", WidgetRights, OperatorName)
	backup, signOff := s.Hook("backup", Widgets, s.Subscriber(Done).Spec()), s.Hook("sign-off", Widgets, Approval, "order: 1")
	approved, denied, open := s.Widget("approved"), s.Widget("denied"), s.Widget("open")
	for _, o := range []Object{approved, denied, open} {
		s.Expect(s.Admin.Delete(o)).To(BeHeld())
		s.AwaitRun(o, Step(signOff, "Waiting"))
	}
	const held = `interlock_hook_held_objects{group="$NS.example.com",kind="Widget"} `
	s.Eventually(s.metrics).Should(ContainElement(held + "3"))

	s.Approve(approved)
	s.Expect(s.Alice.Interlock("deny " + s.Runs(denied)[0].Name)).To(ExitZero())
	s.Eventually(s.metrics).Should(ContainElements(
		held+"2",
		`interlock_hook_runs_total{event="BeforeDelete",hook="$NS-backup",outcome="Done"} 3`,
		`interlock_hook_runs_total{event="BeforeDelete",hook="$NS-sign-off",outcome="Approved"} 1`,
		`interlock_hook_runs_total{event="BeforeDelete",hook="$NS-sign-off",outcome="Denied"} 1`,
		`interlock_hook_subscriber_duration_seconds_count{hook="$NS-backup"} 3`,
		`interlock_hook_subscriber_duration_seconds_count{hook="$NS-sign-off"} 2`,
		HavePrefix(`interlock_hook_hold_duration_seconds_count{event="BeforeDelete",outcome="Passed"}`),
		HavePrefix(`interlock_hook_hold_duration_seconds_count{event="BeforeDelete",outcome="Refused"}`),
	))

	s.Remove(backup)
	s.Remove(signOff)
	s.AwaitRun(open, Passed()) // it ends after its Hook has gone, and must not bring the series back
	s.Eventually(s.metrics).ShouldNot(ContainElement(ContainSubstring(`hook="$NS-`)))
}
