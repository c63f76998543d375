package history

import (
	"fmt"
	"regexp"
	"strconv"
	"time"
)

var inDays = regexp.MustCompile(`^(\d{1,5})d$`)

// ParseSince reads an age, a date in UTC or a time. An empty value gives the zero time.
func ParseSince(value string, now time.Time) (time.Time, error) {
	if days := inDays.FindStringSubmatch(value); days != nil {
		n, _ := strconv.Atoi(days[1]) // they are digits
		return now.UTC().AddDate(0, 0, -n), nil
	}
	if age, err := time.ParseDuration(value); err == nil && age >= 0 {
		return now.Add(-age), nil
	}
	for _, layout := range []string{time.DateOnly, time.RFC3339} {
		if t, err := time.Parse(layout, value); err == nil || value == "" {
			return t, nil
		}
	}
	return time.Time{}, fmt.Errorf("%q must be an age such as 30d or 12h, a date such as 2027-01-31, or an RFC 3339 time", value)
}
