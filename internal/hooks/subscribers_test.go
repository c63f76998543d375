package hooks

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	. "github.com/onsi/gomega"
)

func TestASubscriberIsAskedAgainBeforeItsDeadline(t *testing.T) {
	const second, minute = time.Second, time.Minute
	for timeout, want := range map[time.Duration][]time.Duration{
		25 * second: {0, 22 * second},
		12 * minute: {0, 5 * minute, 10 * minute, 12*minute - 3*second},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), timeout)
			defer cancel()
			began := time.Now()
			var calls []time.Duration
			subscriber{firstPause: second, lastPause: 15 * second, ask: func(context.Context) (report, time.Duration) {
				if calls = append(calls, time.Since(began)); len(calls) == len(want) {
					return report{state: done}, 0
				}
				return report{state: waiting}, time.Hour
			}}.poll(ctx, func(report) {})
			NewWithT(t).Expect(calls).To(Equal(want))
		})
	}
}

func TestCallsToOneSubscriberAreCappedForEachNamespaceAndInAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, slots := NewWithT(t), &callSlots{}
		var releases []func()
		take := func(url, namespace string) (n int) {
			for ; ; n++ {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				release, err := slots.acquire(ctx, url, namespace)
				if cancel(); err != nil {
					return n
				}
				releases = append(releases, release)
			}
		}
		g.Expect([]int{take("a", "one"), take("a", "two"), take("a", "three"), take("b", "one")}).To(Equal([]int{16, 16, 0, 16}))
		for _, release := range releases {
			release()
		}
		g.Expect(slots.inUse).To(BeEmpty())
	})
}
