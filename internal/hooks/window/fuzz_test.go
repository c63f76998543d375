package window

import (
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func FuzzAWindowChangesJustWhenItSays(f *testing.F) {
	zones := []string{"UTC", "Europe/Berlin", "America/Santiago", "Australia/Lord_Howe", "Pacific/Apia", "Africa/Casablanca"}
	start := time.Date(2011, 1, 1, 0, 0, 0, 0, time.UTC)
	minutesTo := func(year int, month time.Month, day int) uint32 {
		return uint32(time.Date(year, month, day, 0, 0, 0, 0, time.UTC).Sub(start).Minutes())
	}
	f.Add(uint8(0), "Mon-Fri", "8:00", "18:00", "2026-12-20", "2027-01-04", minutesTo(2026, 12, 21))
	f.Add(uint8(1), "sun", "2:15", "2:45", "2027-03-01 18:00", "2027-03-02T17:00:00Z", minutesTo(2027, 3, 27))
	f.Add(uint8(2), "Sat-Sun,Wednesday", "22:00", "0:30:15", "", "", minutesTo(2027, 9, 4))
	f.Add(uint8(4), "Fri", "", "", "2011-12-30", "2011-12-31T00:00+14:00", minutesTo(2011, 12, 29)) // Samoa skipped that Friday
	f.Fuzz(func(t *testing.T, zone uint8, days, from, to, freezeFrom, freezeTo string, minutes uint32) {
		spec := v1alpha1.WindowSubscriber{TimeZone: zones[int(zone)%len(zones)], Open: []v1alpha1.OpenHours{{Days: strings.Split(days, ","), From: from, To: to}}}
		if freezeFrom != "" {
			spec.Closed = []v1alpha1.ClosedPeriod{{From: v1alpha1.DateOrTime(freezeFrom), To: v1alpha1.DateOrTime(freezeTo)}}
		}
		w, err := Parse(&spec)
		if err != nil {
			return
		}
		g, now := NewWithT(t), start.Add(time.Duration(minutes%minutesTo(2040, 1, 1))*time.Minute)
		state := w.At(now)
		if state.Until.IsZero() {
			g.Expect(state.Open).To(BeTrue(), "a window that is accepted must open some day")
			return
		}
		g.Expect(state.Until).To(BeTemporally(">", now))
		g.Expect(w.At(state.Until.Add(-time.Second)).Open).To(Equal(state.Open), "just before it is no longer %s", state)
		g.Expect(w.At(state.Until).Open).To(Equal(!state.Open), "once it is no longer %s", state)
	})
}
