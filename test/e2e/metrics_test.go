package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

// metrics returns the operator's series of hooks, one a line.
func (s *stage) metrics() (series []string, err error) {
	response, err := http.Get("http://" + s.operator.MetricsAddress + "/metrics")
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	for line := range strings.SplitSeq(string(body), "\n") {
		if strings.HasPrefix(line, "interlock_hook_") && !strings.Contains(line, "_bucket{") {
			series = append(series, strings.ReplaceAll(line, s.ns, "$NS"))
		}
	}
	return series, err
}

func TestMetricsFollowRunsAndGoWithTheirHook(t *testing.T) {
	s := shared(t)
	s.widgetCRD("Namespaced")
	s.grant("", widgetRights, operatorName)
	backup, signOff := s.hook("backup", widgets, s.subscriber(done).spec()), s.hook("sign-off", widgets, approval, "order: 1")
	approved, denied, open := s.widget("approved"), s.widget("denied"), s.widget("open")
	for _, o := range []object{approved, denied, open} {
		s.Expect(s.admin.delete(o)).To(beHeld())
		s.awaitRun(o, step(signOff, "Waiting"))
	}
	const held = `interlock_hook_held_objects{group="$NS.example.com",kind="Widget"} `
	s.Eventually(s.metrics).Should(ContainElement(held + "3"))

	s.approve(approved)
	s.Expect(s.alice.interlock("deny " + s.runs(denied)[0].Name)).To(succeed())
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

	s.remove(backup)
	s.remove(signOff)
	s.awaitRun(open, passed()) // it ends after its Hook has gone, and must not bring the series back
	s.Eventually(s.metrics).ShouldNot(ContainElement(ContainSubstring(`hook="$NS-`)))
}
