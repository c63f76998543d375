package window

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"interlock.dev/interlock/api/v1alpha1"
)

func parse(t *testing.T, spec string) (*Window, error) {
	t.Helper()
	var w v1alpha1.WindowSubscriber
	NewWithT(t).Expect(yaml.UnmarshalStrict([]byte(spec), &w)).To(Succeed())
	return Parse(&w)
}

func TestStates(t *testing.T) {
	const (
		office  = `{timeZone: Europe/Berlin, open: [{days: [mon, Tues, WEDNESDAY, Thu], from: "8:00", to: "18:00"}], closed: [{from: 2026-12-20, to: 2027-01-04, reason: holiday freeze}]}`
		friday  = `{open: [{days: [Fri], from: "22:00", to: "4:00"}]}`
		skipped = `{timeZone: Europe/Berlin, open: [{days: [Sun], from: "2:00", to: "2:30"}]}`
	)
	for _, c := range []struct{ spec, at, want string }{
		{office, "2026-12-17T07:00:00Z", "open until Thu 2026-12-17 18:00 CET"},
		{office, "2026-12-17T06:59:59Z", "closed until Thu 2026-12-17 08:00 CET (outside its hours)"},
		{office, "2026-12-17T17:00:00Z", "closed until Tue 2027-01-05 08:00 CET (outside its hours)"},
		{office, "2027-01-04T12:00:00Z", "closed until Tue 2027-01-05 08:00 CET (holiday freeze)"},
		{friday, "2027-01-01T03:00:00Z", "closed until Fri 2027-01-01 22:00 UTC (outside its hours)"},
		{friday, "2027-01-02T03:00:00Z", "open until Sat 2027-01-02 04:00 UTC"},
		{skipped, "2027-03-27T12:00:00Z", "closed until Sun 2027-04-04 02:00 CEST (outside its hours)"},
		{skipped, "2027-10-31T00:10:00Z", "open until Sun 2027-10-31 02:30 CEST"},
		{skipped, "2027-10-31T01:10:00Z", "closed until Sun 2027-11-07 02:00 CET (outside its hours)"},
		{`{open: [{days: [Sat - mon]}]}`, "2027-01-02T00:00:00Z", "open until Tue 2027-01-05 00:00 UTC"},
		{`{open: [{to: "12:00"}, {from: "12:00", to: "0:00"}]}`, "2027-01-02T00:00:00Z", "open"},
		{`{closed: [{from: "2027-01-02 8:00", to: "2027-01-02T12:00:00+02:00"}]}`, "2027-01-02T07:00:00Z", "open until Sat 2027-01-02 08:00 UTC"},
		{`{closed: [{from: "2027-01-02 8:00", to: "2027-01-02T12:00:00+02:00"}]}`, "2027-01-02T08:00:00Z", "closed until Sat 2027-01-02 10:00 UTC (a freeze)"},
		{`{closed: [{from: 2027-01-02, to: 2027-01-02}]}`, "2027-01-03T00:00:00Z", "open"},
	} {
		g := NewWithT(t)
		w, err := parse(t, c.spec)
		g.Expect(err).NotTo(HaveOccurred())
		at, err := time.Parse(time.RFC3339, c.at)
		g.Expect(w.At(at).String(), err).To(Equal(c.want), "%s at %s", c.spec, c.at)
	}
}

func TestWhatCanNeverMatchIsRefused(t *testing.T) {
	for spec, want := range map[string]string{
		`{timeZone: Europe/Atlantis}`:                    "is not known",
		`{timeZone: Local}`:                              "is not known",
		`{open: [{days: [Mo]}]}`:                         `open[0]: "Mo" is no day`,
		`{open: [{days: [Mon-]}]}`:                       "is no day",
		`{open: [{}, {from: "8:00", to: "08:00"}]}`:      "open[1]: from and to are the same time",
		`{open: [{to: "0:00"}]}`:                         "the same time",
		`{open: [{from: "24:00", to: "1:00"}]}`:          "write 0:00",
		`{open: [{to: "24:01"}]}`:                        "no time of day",
		`{open: [{from: "8"}]}`:                          "no time of day",
		`{closed: [{from: 2027-02-29, to: 2027-03-01}]}`: "no date or time",
		`{closed: [{from: 2027-12-20, to: 2027-01-04}]}`: "closed[0]: 2027-01-04 is not later",
		`{timeZone: Europe/Berlin, closed: [{from: "2027-03-28 2:00", to: "2027-03-28 2:30"}]}`: "is not later",
	} {
		_, err := parse(t, spec)
		NewWithT(t).Expect(err).To(MatchError(ContainSubstring(want)), spec)
	}
}

// step divides every offset and every time that the model uses.
const step = 15 * time.Minute

// model is a window that is judged from the wall clock alone, one step at a time.
type model struct {
	spec   v1alpha1.WindowSubscriber
	open   []modelHours
	closed [][2]time.Time
}

type modelHours struct {
	days     []time.Weekday
	from, to time.Duration
}

func (m *model) isOpen(wall time.Time) bool {
	if slices.ContainsFunc(m.closed, func(c [2]time.Time) bool { return !wall.Before(c[0]) && wall.Before(c[1]) }) {
		return false
	}
	clock := wall.Sub(wall.Truncate(day))
	return len(m.open) == 0 || slices.ContainsFunc(m.open, func(h modelHours) bool {
		today, yesterday := slices.Contains(h.days, wall.Weekday()), slices.Contains(h.days, (wall.Weekday()+6)%7)
		if h.from < h.to {
			return today && h.from <= clock && clock < h.to
		}
		return today && h.from <= clock || yesterday && clock < h.to
	})
}

func randomModel(r *rand.Rand, zone string, around time.Time) *model {
	m := &model{spec: v1alpha1.WindowSubscriber{TimeZone: zone}}
	// Half of all times are in the hours in which clocks change.
	clock := func() time.Duration { return time.Duration(r.IntN([]int{16, 96}[r.IntN(2)])) * step }
	spell := func(d time.Duration) string { return fmt.Sprintf("%d:%02d", d/time.Hour, d%time.Hour/time.Minute) }
	for range r.IntN(5) {
		h := modelHours{from: clock(), to: clock()}
		spec := v1alpha1.OpenHours{From: spell(h.from), To: spell(h.to)}
		for range 1 + r.IntN(7) {
			weekday := time.Weekday(r.IntN(7))
			h.days, spec.Days = append(h.days, weekday), append(spec.Days, weekday.String())
		}
		if h.from != h.to {
			m.open, m.spec.Open = append(m.open, h), append(m.spec.Open, spec)
		}
	}
	for range r.IntN(4) {
		from := around.AddDate(0, 0, r.IntN(7)-3)
		to := from.AddDate(0, 0, 1+r.IntN(2))
		spec := v1alpha1.ClosedPeriod{From: v1alpha1.DateOrTime(from.Format(time.DateOnly)), To: v1alpha1.DateOrTime(to.Add(-day).Format(time.DateOnly))}
		if r.IntN(2) == 0 {
			from, to = from.Add(clock()), to.Add(2*time.Hour+clock())
			spec = v1alpha1.ClosedPeriod{From: v1alpha1.DateOrTime(from.Format("2006-01-02 15:04")), To: v1alpha1.DateOrTime(to.Format("2006-01-02T15:04:05"))}
		}
		m.closed, m.spec.Closed = append(m.closed, [2]time.Time{from, to}), append(m.spec.Closed, spec)
	}
	return m
}

func TestAgreesWithTheWallClock(t *testing.T) {
	const steps, judged = int(30 * day / step), int(8 * day / step)
	for i, c := range []struct{ zone, date string }{
		{"Europe/Berlin", "2027-03-28"}, {"Europe/Berlin", "2027-10-31"}, {"America/New_York", "2041-03-10"}, {"America/New_York", "2041-11-03"},
		{"America/Santiago", "2027-04-04"}, {"America/Santiago", "2027-09-05"}, // at midnight
		{"Australia/Lord_Howe", "2027-04-04"}, {"Australia/Lord_Howe", "2027-10-03"}, // by half an hour
		{"Pacific/Kiritimati", "2027-12-31"}, {"Asia/Kathmandu", "2028-12-31"}, {"UTC", "2028-02-29"},
	} {
		g := NewWithT(t)
		around, err := time.Parse(time.DateOnly, c.date)
		g.Expect(err).NotTo(HaveOccurred())
		for seed := range uint64(25) {
			r := rand.New(rand.NewPCG(uint64(i), seed))
			m := randomModel(r, c.zone, around)
			w, err := Parse(&m.spec)
			g.Expect(err).NotTo(HaveOccurred())

			at := func(i int) time.Time { return around.Add(-4*day + time.Duration(i)*step) }
			open, reached := make([]bool, steps), time.Time{}
			for i := range open {
				// While an hour repeats, the clock counts as standing just before the change.
				_, offset := at(i).In(w.zone).Zone()
				if wall := at(i).Add(time.Duration(offset) * time.Second); wall.After(reached) {
					reached = wall
				}
				open[i] = m.isOpen(reached)
			}
			for i := r.IntN(3); i < judged; i += 1 + r.IntN(5) {
				now, want := at(i).Add(time.Duration(r.Int64N(int64(step)))*time.Duration(r.IntN(2))), time.Time{}
				if change := slices.Index(open[i:], !open[i]); change >= 0 {
					want = at(i + change)
				}
				if got := w.At(now); got.Open != open[i] || !got.Until.Equal(want) {
					t.Fatalf("seed %d, %+v at %s: got %s, want open=%t until %s", seed, m.spec, now.In(w.zone), got, open[i], want.In(w.zone))
				}
			}
		}
	}
}
