package hookrun

import (
	"fmt"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"interlock.dev/interlock/api/v1alpha1"
)

const day = 24 * time.Hour

// endedAgo is a run that ended so long before epoch + 2 days.
func endedAgo(ago time.Duration, how State) story {
	s := begin(backup)
	s.now = s.now.Add(2*day - ago)
	return s.hear(backup, how)
}

func expiredNames(stories map[string]story, limit int) (got []string) {
	var runs []v1alpha1.HookRun
	for name, s := range stories {
		s.run.Name = name
		runs = append(runs, *s.run)
	}
	for _, run := range Expired(runs, epoch.Add(2*day), limit) {
		got = append(got, run.Name)
	}
	return got
}

func TestWhatIsInForceIsNeverCollected(t *testing.T) {
	lasting := signOff
	lasting.ValidFor.Duration, lasting.Timeout.Duration = day, 3*day
	thisHour := endedAgo(0, Refused)
	thisHour.run.CreationTimestamp, thisHour.run.Status.ValidUntil = metav1.NewTime(thisHour.now), new(metav1.NewTime(epoch))
	stories := map[string]story{
		"running":                       begin(backup),
		"old":                           endedAgo(day, Done),
		"reopened":                      endedAgo(day, Refused).unseen(v1alpha1.ActionRetry, backup),
		"lapsed":                        endedAgo(time.Hour, Done),
		"standing":                      endedAgo(20*time.Minute, Done),
		"refused":                       endedAgo(2*time.Minute, Refused),
		"denied":                        begin(lasting).wait(day+time.Hour).decide(v1alpha1.ActionDeny, lasting),
		"approved, with a lapsed pass":  begin(backup, lasting).hear(backup, Done).wait(day+time.Hour).decide(v1alpha1.ActionApprove, lasting),
		"its name could be given again": thisHour,
	}
	for limit, want := range map[int][]string{
		9: {"old"},
		1: {"old", "lapsed"},
		0: {"old", "lapsed", "refused"},
	} {
		NewWithT(t).Expect(expiredNames(stories, limit)).To(ConsistOf(want), "with room for %d", limit)
	}
}

func TestABusyNamespaceCostsOthersNoRecord(t *testing.T) {
	in := func(namespace string, s story) story {
		s.run.Spec.Object.Namespace = namespace
		return s
	}
	bypass := in("busy", endedAgo(20*time.Hour, Done))
	bypass.run.Spec.Bypass = v1alpha1.BypassMove
	stories := map[string]story{"quiet": in("quiet", endedAgo(20*time.Hour, Done)), "bypass": bypass}
	for i := range 100 {
		stories[fmt.Sprint("busy-", i)] = in("busy", endedAgo(time.Hour, Done))
	}
	NewWithT(t).Expect(expiredNames(stories, 10)).To(And(HaveLen(92), HaveEach(HavePrefix("busy-"))))
}

func TestALargeChangeIsNotKeptAsARecord(t *testing.T) {
	g := NewWithT(t)
	both := func() (runs []v1alpha1.HookRun) {
		for _, size := range []int64{1 << 20, largeChange} {
			run := begin(backup).hear(backup, Done).run
			run.Spec.Change = &v1alpha1.RunChange{Size: size}
			runs = append(runs, *run)
		}
		return runs
	}
	g.Expect(Expired(both(), epoch, 10)).To(BeEmpty())
	g.Expect(Expired(both(), epoch.Add(time.Hour), 10)).To(ConsistOf(HaveField("Spec.Change.Size", int64(1<<20))))
}
