package window

import (
	"cmp"
	"time"
)

// Day is one day of a window's calendar. Its times are in the window's zone.
type Day struct {
	Start, End time.Time
	Open       []Period
	// Freezes has the reason of each freeze that touches the day.
	Freezes []string
}

// Period includes From, and not To.
type Period struct{ From, To time.Time }

// Weeks returns the days of n weeks, from the Monday of the week that has now.
func (w *Window) Weeks(now time.Time, n int) []Day {
	now = now.In(w.zone)
	monday := time.Date(now.Year(), now.Month(), now.Day()-(int(now.Weekday())+6)%7, 0, 0, 0, 0, time.UTC)
	days := make([]Day, 7*n)
	for i := range days {
		days[i] = w.between(w.firstReaching(monday.AddDate(0, 0, i)).In(w.zone), w.firstReaching(monday.AddDate(0, 0, i+1)).In(w.zone))
	}
	return days
}

// between asks At, so that a calendar cannot differ from what a write meets.
func (w *Window) between(start, end time.Time) Day {
	d := Day{Start: start, End: end}
	for t := start; t.Before(end); {
		state := w.At(t)
		if state.Until.IsZero() || state.Until.After(end) {
			state.Until = end
		}
		if state.Open {
			d.Open = append(d.Open, Period{t, state.Until})
		}
		t = state.Until
	}
	for _, f := range w.closed {
		if f.from.Before(end) && f.to.After(start) {
			d.Freezes = append(d.Freezes, cmp.Or(f.reason, "a freeze"))
		}
	}
	return d
}
