package expr

import (
	"go/build"
	"testing"
	"time"

	. "github.com/onsi/gomega"
)

// A machine that runs tests has zone files, which would hide that the program lacks its own.
func TestTimeZonesAreBuiltIn(t *testing.T) {
	g := NewWithT(t)
	self, err := build.ImportDir(".", 0)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(self.Imports).To(ContainElement("time/tzdata"))

	condition, err := CompileCondition(`now.getHours("Europe/Berlin") == 14 && now.getHours("-03:30") == 8 && now.getHours("UTC") == 12`, "now")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(condition.Eval(t.Context(), Variables{"now": time.Date(2026, 7, 1, 12, 0, 0, 0, time.UTC)})).To(BeTrue())
}

func TestAnUnknownTimeZoneDoesNotCompile(t *testing.T) {
	for source, want := range map[string]string{
		`now.getHours("Europe/Berln") > 8`:                    `line 1, column 14: unknown time zone "Europe/Berln"`,
		`[1].all(d, now.getDayOfWeek("CEST") == d)`:           `unknown time zone "CEST"`,
		`now.getDate(true ? "Asia/Tokyo" : "Asia/Osaka") > 1`: `unknown time zone "Asia/Osaka"`,
		`now.getMinutes("UTC+2:00") > 1`:                      `unknown time zone "UTC+2:00"`,
		`{"a": 1, "b": now.getFullYear("Mars") > 1}.b`:        `unknown time zone "Mars"`,
	} {
		g := NewWithT(t)
		_, err := CompileCondition(source, "now")
		g.Expect(err).To(MatchError(ContainSubstring(want)))
		_, err = ParseCondition(source)
		g.Expect(err).To(MatchError(ContainSubstring(want)))
	}
}
