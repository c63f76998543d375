package expr

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/google/cel-go/common/overloads"
)

func takesTimeZone(function string) bool {
	switch function {
	case overloads.TimeGetFullYear, overloads.TimeGetMonth, overloads.TimeGetDayOfYear, overloads.TimeGetDate,
		overloads.TimeGetDayOfMonth, overloads.TimeGetDayOfWeek, overloads.TimeGetHours, overloads.TimeGetMinutes,
		overloads.TimeGetSeconds, overloads.TimeGetMilliseconds:
		return true
	}
	return false
}

// checkTimeZone accepts what cel-go does: a zone's name, or an offset from UTC.
func checkTimeZone(zone string) error {
	_, err := time.LoadLocation(zone)
	if hours, minutes, isOffset := strings.Cut(zone, ":"); isOffset {
		if _, err = strconv.Atoi(hours); err == nil {
			_, err = strconv.Atoi(minutes)
		}
	}
	if err != nil {
		return fmt.Errorf(`unknown time zone %q; use a name such as "Europe/Berlin", or an offset such as "+02:00"`, zone)
	}
	return nil
}
