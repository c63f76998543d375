package history

import (
	"bytes"
	"encoding/csv"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

func FuzzSinceIsADateOrAnAge(f *testing.F) {
	for _, value := range []string{"30d", "99999d", "1h30m", "-1h", "2027-01-31", "2027-01-31T12:00:00.5+01:00", "01/02/2027"} {
		f.Add(value)
	}
	f.Fuzz(func(t *testing.T, value string) {
		g, now := NewWithT(t), time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)
		since, err := ParseSince(value, now)
		if err != nil || value == "" {
			return
		}
		anHourOn, err := ParseSince(value, now.Add(time.Hour))
		g.Expect(err).NotTo(HaveOccurred())
		if anHourOn.Equal(since) {
			g.Expect(value).To(HavePrefix(since.Format(time.DateOnly)))
		} else {
			g.Expect(anHourOn).To(BeTemporally("==", since.Add(time.Hour)))
			g.Expect(since.After(now)).To(BeFalse(), "an age leads to %s", since)
		}
	})
}

func FuzzNoCellOfTheCSVIsAFormula(f *testing.F) {
	for _, reason := range []string{"=1+1", " \t@SUM(A1)", `a;"-2`, "a,\r\n+b", "＝1", "\xff"} {
		f.Add(reason)
	}
	f.Fuzz(func(t *testing.T, reason string) {
		g := NewWithT(t)
		var out bytes.Buffer
		g.Expect(WriteCSV(&out, []Entry{{Reason: reason, Decisions: []Decision{{User: reason}}}})).To(Succeed())
		g.Expect(strings.Count(out.String(), "\n")).To(Equal(2))
		rows, err := csv.NewReader(&out).ReadAll() // which fails if the rows differ in length
		g.Expect(err).NotTo(HaveOccurred())
		for _, cell := range rows[1] {
			g.Expect(cell).NotTo(MatchRegexp(`(^|;)[\s"]*[-=+@＝＋－＠]`))
		}
	})
}
