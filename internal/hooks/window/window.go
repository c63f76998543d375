// Package window says whether a Hook's window is open at a time, why not, and until when. It has no client and no clock.
//
// A time on the wall is the first moment at which the zone's clocks reach it. So one that summer time skips is the
// moment of the change, and one that comes twice is the first: no window opens or closes twice in that night.
package window

import (
	"cmp"
	"slices"
	"time"
)

const (
	day = 24 * time.Hour
	// daysAhead covers two weeks, since a change to summer time can skip one week's hours.
	daysAhead = 16
)

// Window is a parsed window subscriber.
type Window struct {
	zone   *time.Location
	open   []hours
	closed []freeze
}

// hours begin on each of days. from and to count from that day's midnight, by the wall clock.
type hours struct {
	days     [7]bool
	from, to time.Duration
}

// span includes from, and not to.
type span struct{ from, to time.Time }

type freeze struct {
	span
	reason string
}

// State is how a window stands at one moment.
type State struct {
	Open bool
	// Reason says why it is closed.
	Reason string
	// Until is when it next opens or closes, in its time zone. It is zero for one that stays as it is.
	Until time.Time
}

// String gives "open", "open until Thu 2027-01-07 18:00 CET" or "closed until Tue 2027-01-05 08:00 CET (holiday freeze)".
func (s State) String() string {
	until := ""
	if !s.Until.IsZero() {
		until = " until " + s.Until.Format("Mon 2006-01-02 15:04 MST")
	}
	if !s.Open {
		return "closed" + until + " (" + s.Reason + ")"
	}
	return "open" + until
}

// At returns the window's state at now.
func (w *Window) At(now time.Time) State {
	var reason string
	// Each turn goes past a freeze or to the next hours, so there are at most two for each freeze.
	for t := now; ; {
		if i := slices.IndexFunc(w.closed, func(f freeze) bool { return !t.Before(f.from) && t.Before(f.to) }); i >= 0 {
			t, reason = w.closed[i].to, cmp.Or(reason, w.closed[i].reason, "a freeze")
			continue
		}
		switch next := w.nextHours(t); {
		case next.from.After(t):
			t, reason = next.from, cmp.Or(reason, "outside its hours")
		case reason != "":
			return State{Reason: reason, Until: t.In(w.zone)}
		default:
			return State{Open: true, Until: w.closing(now, next.to)}
		}
	}
}

// closing returns the start of the next freeze, if that is before the end of the hours.
func (w *Window) closing(now, end time.Time) time.Time {
	for _, f := range w.closed {
		if f.from.After(now) && (end.IsZero() || f.from.Before(end)) {
			end = f.from
		}
	}
	if end.IsZero() {
		return end
	}
	return end.In(w.zone)
}

// nextHours returns the first open hours that end after t, joined with all that they touch. Hours with no end have a zero to.
func (w *Window) nextHours(t time.Time) span {
	if len(w.open) == 0 {
		return span{from: t}
	}
	year, month, today := t.In(w.zone).Date()
	var spans []span
	for i := -1; i <= daysAhead; i++ {
		midnight := time.Date(year, month, today+i, 0, 0, 0, 0, time.UTC)
		for _, h := range w.open {
			if !h.days[midnight.Weekday()] {
				continue
			}
			if s := (span{w.firstReaching(midnight.Add(h.from)), w.firstReaching(midnight.Add(h.to))}); s.to.After(t) && s.to.After(s.from) {
				spans = append(spans, s)
			}
		}
	}
	slices.SortFunc(spans, func(a, b span) int { return a.from.Compare(b.from) })
	joined := spans[0]
	for _, s := range spans {
		if !s.from.After(joined.to) && s.to.After(joined.to) {
			joined.to = s.to
		}
	}
	if joined.to.Sub(t) > (daysAhead-1)*day {
		joined.to = time.Time{}
	}
	return joined
}

// firstReaching returns the first moment at which the zone's clocks show wall, which is given as if in UTC, or have passed it.
func (w *Window) firstReaching(wall time.Time) time.Time {
	offset := func(t time.Time) time.Duration {
		_, seconds := t.In(w.zone).Zone()
		return time.Duration(seconds) * time.Second
	}
	before, after := offset(wall.Add(-day)), offset(wall.Add(day))
	for _, o := range []time.Duration{before, after} {
		if offset(wall.Add(-o)) == o {
			return wall.Add(-o)
		}
	}
	change, _ := wall.Add(-before).In(w.zone).ZoneBounds()
	return change
}
