package window

import (
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/api/v1alpha1"
)

func TestCalendarAcrossMidnightSummerTimeAndAFreeze(t *testing.T) {
	g := NewWithT(t)
	w, err := Parse(&v1alpha1.WindowSubscriber{
		TimeZone: "Europe/Berlin",
		Open:     []v1alpha1.OpenHours{{Days: []string{"Sat"}, From: "22:00", To: "4:00"}, {Days: []string{"Tue-Wed"}, From: "8:00", To: "18:00"}},
		Closed:   []v1alpha1.ClosedPeriod{{From: "2027-03-23 12:00", To: "2027-03-24", Reason: "launch"}},
	})
	g.Expect(err).NotTo(HaveOccurred())
	var got []string
	for _, day := range w.Weeks(time.Date(2027, 3, 21, 23, 30, 0, 0, time.UTC), 1) { // which is Monday in Berlin
		line := day.Start.Format("Mon 2 ") + day.End.Sub(day.Start).String()
		for _, open := range day.Open {
			line += open.From.Format(" 15:04") + open.To.Format("-15:04")
		}
		for _, reason := range day.Freezes {
			line += " " + reason
		}
		got = append(got, line)
	}
	g.Expect(got).To(Equal([]string{
		"Mon 22 24h0m0s", "Tue 23 24h0m0s 08:00-12:00 launch", "Wed 24 24h0m0s launch", "Thu 25 24h0m0s", "Fri 26 24h0m0s",
		"Sat 27 24h0m0s 22:00-00:00", "Sun 28 23h0m0s 00:00-04:00",
	}))
}
