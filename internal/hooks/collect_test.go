package hooks

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestExpired(t *testing.T) {
	const day = 24 * time.Hour
	ended := func(ago time.Duration, how state) story {
		s := begin(backup)
		s.now = s.now.Add(2*day - ago)
		return s.hear(backup, how)
	}
	stories := map[string]story{
		"running":  begin(backup),
		"old":      ended(day, done),
		"reopened": ended(day, refused).unseen(v1alpha1.ActionRetry, backup),
		"lapsed":   ended(time.Hour, done),
		"standing": ended(20*time.Minute, done),
		"refused":  ended(2*time.Minute, refused),
	}
	for limit, want := range map[int][]string{
		9: {"old"},
		3: {"old"},
		1: {"old", "lapsed", "refused"},
		0: {"old", "lapsed", "refused", "standing"},
	} {
		var runs []v1alpha1.HookRun
		for name, s := range stories {
			s.run.Name = name
			runs = append(runs, *s.run)
		}
		var got []string
		for _, run := range expired(runs, epoch.Add(2*day), limit) {
			got = append(got, run.Name)
		}
		NewWithT(t).Expect(got).To(Equal(want), "with room for %d", limit)
	}
}
