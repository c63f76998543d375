package window

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// Parse reads a window, and fails for any part of it that could never match.
func Parse(spec *v1alpha1.WindowSubscriber) (*Window, error) {
	zone, err := time.LoadLocation(spec.TimeZone)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("timeZone %q is not known; use an IANA name, such as Europe/Berlin", spec.TimeZone)
	}
	w := &Window{zone: zone}
	for i, open := range spec.Open {
		h, err := parseHours(open)
		if err != nil {
			return nil, fmt.Errorf("open[%d]: %w", i, err)
		}
		w.open = append(w.open, h)
	}
	for i, closed := range spec.Closed {
		f, err := w.parseFreeze(closed)
		if err != nil {
			return nil, fmt.Errorf("closed[%d]: %w", i, err)
		}
		w.closed = append(w.closed, f)
	}
	return w, nil
}

func parseHours(spec v1alpha1.OpenHours) (h hours, err error) {
	days := spec.Days
	if len(days) == 0 {
		days = []string{"Mon-Sun"}
	}
	for _, entry := range days {
		from, to, isRange := strings.Cut(entry, "-")
		if !isRange {
			to = from
		}
		first, last := weekday(from), weekday(to)
		if first < 0 || last < 0 {
			return h, fmt.Errorf("%q is no day; write one as Mon or Monday, or several as Mon-Fri", entry)
		}
		for i := range (last-first+7)%7 + 1 {
			h.days[(first+i)%7] = true
		}
	}
	if h.from, err = parseTimeOfDay(cmp.Or(spec.From, "0:00")); err != nil {
		return h, err
	}
	if h.to, err = parseTimeOfDay(cmp.Or(spec.To, "24:00")); err != nil {
		return h, err
	}
	switch {
	case h.from == day:
		return h, errors.New("from is 24:00; write 0:00, and name the next day")
	case h.from == h.to:
		return h, errors.New("from and to are the same time, so this is never open; omit both for the whole day")
	case h.to < h.from:
		h.to += day
	}
	return h, nil
}

var dayNames = []string{"sunday", "monday", "tuesday", "wednesday", "thursday", "friday", "saturday"}

// weekday is negative for a word that is no day.
func weekday(word string) int {
	word = strings.ToLower(strings.TrimSpace(word))
	return slices.IndexFunc(dayNames, func(name string) bool { return len(word) >= 3 && strings.HasPrefix(name, word) })
}

var timeOfDay = regexp.MustCompile(`^(\d\d?):([0-5]\d)(?::([0-5]\d))?$`)

func parseTimeOfDay(s string) (d time.Duration, _ error) {
	parts := timeOfDay.FindStringSubmatch(s)
	for i, unit := range []time.Duration{time.Hour, time.Minute, time.Second} {
		if parts != nil {
			n, _ := strconv.Atoi(parts[i+1]) // absent seconds are zero
			d += time.Duration(n) * unit
		}
	}
	if parts == nil || d > day {
		return 0, fmt.Errorf("%q is no time of day; write one from 0:00 to 24:00", s)
	}
	return d, nil
}

func (w *Window) parseFreeze(spec v1alpha1.ClosedPeriod) (f freeze, err error) {
	f.reason = text.Line(spec.Reason)
	if f.from, err = w.parseInstant(spec.From, 0); err != nil {
		return f, err
	}
	if f.to, err = w.parseInstant(spec.To, day); err != nil {
		return f, err
	}
	if !f.to.After(f.from) {
		return f, fmt.Errorf("%s is not later than %s, so this is never closed; correct from or to", spec.To, spec.From)
	}
	return f, nil
}

var dateOrTime = regexp.MustCompile(`^(\d{4}-\d\d-\d\d)(?:[T ]([\d:]+)(Z|[-+]\d\d:\d\d)?)?$`)

// parseInstant gives a date without a time that time of day.
func (w *Window) parseInstant(s v1alpha1.DateOrTime, timeOfDay time.Duration) (time.Time, error) {
	invalid := fmt.Errorf("%q is no date or time; write one as 2026-12-20, '2026-12-20 18:00' or 2026-12-20T17:00:00Z", s)
	parts := dateOrTime.FindStringSubmatch(string(s))
	if parts == nil {
		return time.Time{}, invalid
	}
	date, clock, offset := parts[1], parts[2], parts[3]
	midnight, err := time.Parse(time.DateOnly+"Z07:00", date+cmp.Or(offset, "Z"))
	if err == nil && clock != "" {
		timeOfDay, err = parseTimeOfDay(clock)
	}
	switch {
	case err != nil:
		return time.Time{}, invalid
	case offset != "":
		return midnight.Add(timeOfDay), nil
	}
	return w.firstReaching(midnight.Add(timeOfDay)), nil
}
