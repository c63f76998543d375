package integration

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
	. "interlock.dev/interlock/test/harness"
)

// closedBetween is a window with one freeze.
func closedBetween(from, to time.Time) string {
	return fmt.Sprintf(`window: {closed: [{from: %q, to: %q, reason: stocktaking}]}`, from.UTC().Format(time.RFC3339), to.UTC().Format(time.RFC3339))
}

func closedNow() string {
	return closedBetween(time.Now().Add(-time.Hour), time.Now().Add(48*time.Hour))
}

func TestAWindowRefusesAPersonAndWakesAController(t *testing.T) {
	s, clock := alone(t)
	closes, opens := time.Now().Add(time.Hour), time.Now().Add(2*time.Hour)
	early, late, owner := s.Guarded("early"), s.Guarded("late"), s.Unguarded("owner")
	child := s.Guarded("child", owner)
	hook := s.Hook("freeze", ConfigMaps, closedBetween(closes, opens))
	s.Expect(s.Admin.Kubectl("get hook " + hook.GetName())).To(Mention("open until " + closes.UTC().Format("Mon 2006-01-02 15:04")))
	s.Expect(s.Robot.Delete(early)).To(ExitZero(), "a controller passes at its first try")

	clock.set(closes)
	s.Expect(s.Bob.Delete(late)).To(BeRefused("the window is closed until " + opens.UTC().Format("Mon 2006-01-02 15:04") + " UTC (stocktaking)"))
	s.Expect(s.RequestRuns()).To(BeEmpty())
	s.Remove(owner)
	s.AwaitRun(child, Running(), Saying("(stocktaking)"))

	clock.set(opens)
	s.AwaitGone(child)
	s.Expect(s.Bob.Delete(late)).To(ExitZero())
}

func TestAWindowIsJudgedAtTheWrite(t *testing.T) {
	s, clock := alone(t)
	closes := time.Now().Add(10 * time.Minute)
	approved, slow, backup := s.Guarded("approved"), s.Guarded("slow"), s.Subscriber(Working)
	s.Hook("freeze", ConfigMaps, closedBetween(closes, closes.Add(time.Hour)))
	s.Hook("sign-off", "target: {kind: ConfigMap, namespace: $NS, name: approved}", Approval)
	s.Hook("backup", "target: {kind: ConfigMap, namespace: $NS, name: slow}", backup.Spec(), "timeout: 1h")
	s.Hold(approved)
	s.Approve(approved)
	deletion := s.Bob.Background("delete cm/slow")
	backup.AwaitCalls(1)

	clock.set(closes)
	backup.Answer(Done)
	s.Eventually(deletion).Should(Receive(BeRefused("the window is closed")))
	s.Expect(s.Bob.Delete(approved)).To(BeRefused("the window is closed"))
	s.Expect(s.Robot.Delete(approved)).To(BeHeld())
	s.Expect([]string{s.Fate(approved), s.Fate(slow)}).To(HaveEach(Intact))
}

func TestAWindowKeepsAStoredEventWaitingUntilItIsEdited(t *testing.T) {
	s := shared(t)
	s.AllowPatching("", "configmaps")
	hook := s.StoredHook("freeze", "Finalize", ConfigMaps, closedNow())
	data := s.Guarded("data")
	s.Expect(s.Bob.Delete(data)).To(ExitZero())
	s.AwaitStoredRun(data, v1alpha1.Finalize, Running(), Saying("the window is closed"))
	s.Patch(hook, `{spec: {window: {closed: []}}}`)
	s.AwaitGone(data)
}

func TestAWindowThatCanNeverMatchIsRefused(t *testing.T) {
	s := shared(t)
	write := func(window string) Result {
		return s.Admin.KubectlWithInput(HookManifest("$NS-window", ConfigMaps, "window: "+window), "apply --dry-run=server -f -")
	}
	for window, want := range map[string]string{
		`{}`: "set open, closed or both",
		`{timeZone: Europe/Atlantis, open: [{}]}`:                       "must be an IANA time zone",
		`{open: [{days: [Mo]}]}`:                                        "must be a day",
		`{open: [{from: "8:00", to: "08:00"}]}`:                         "never open",
		`{open: [{to: "24:30"}]}`:                                       "from 0:00 to 24:00",
		`{closed: [{from: "2027-02-29", to: "2027-03-01"}]}`:            "must be a date or a time",
		`{closed: [{from: "2027-12-20", to: "2027-01-04"}]}`:            "to must be later than from",
		`{closed: [{from: "2027-12-20 10:00", to: "2027-12-20 9:00"}]}`: "to must be later than from",
	} {
		s.Expect(write(window)).To(FailWith(want), window)
	}
	s.Expect(write(`{timeZone: America/Port-au-Prince, open: [{days: [mon, Tuesday, thurs, Fri-SUN], from: "22:00", to: "4:00"}],
		closed: [{from: "2027-12-20", to: "2027-12-20"}, {from: "2027-12-20 9:00", to: "2027-12-20T10:00"}, {from: "2027-12-20 9:00", to: "2027-12-20"}]}`)).To(ExitZero())

	hook := s.ApplyHook("skipped", ConfigMaps, `window: {timeZone: Europe/Berlin, closed: [{from: "2027-03-28 2:00", to: "2027-03-28 2:30"}]}`)
	s.Expect(s.AwaitNotReady(hook, "InvalidSubscriber")).To(ContainSubstring("never closed"))
	s.Eventually(s.metrics).Should(ContainElement(`interlock_hook_ready{hook="$NS-skipped"} 0`))
	s.Expect(s.Bob.Delete(s.Guarded("data"))).To(BeRefused("the window is closed (it is invalid"))
}
