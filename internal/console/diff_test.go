package console

import (
	"fmt"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/hooks/describe"
)

func TestDiffLinesAreNumberedAndNothingIsHidden(t *testing.T) {
	for name, tc := range map[string]struct {
		text string
		want []string
	}{
		"two hunks": {"@@ -4,2 +4,3 @@\n a\n-b\n+c\n+d\n@@ -7 +8 @@\n-e\n+f\n... the rest is cut\n", []string{
			"folded , 3 unchanged lines", "unchanged 4,4  a", "removed 5, -b", "added ,5 +c", "added ,6 +d",
			"folded , 1 unchanged line", "removed 7, -e", "added ,8 +f", "unchanged , ... the rest is cut",
		}},
		"a new object":              {"@@ -0,0 +1 @@\n+a\n", []string{"added ,1 +a"}},
		"a merge patch with a list": {"args:\n- a\n", []string{"unchanged , args:", "unchanged , - a"}},
		"text that looks like ours": {"@@ -1 +1 @@\n+@@ -9 +9 @@\u202e\r\n", []string{`added ,1 +@@ -9 +9 @@\u202e\r`}},
	} {
		t.Run(name, func(t *testing.T) {
			var got []string
			for _, line := range parseDiff(describe.Part{Text: tc.text}).lines {
				got = append(got, fmt.Sprintf("%s %s,%s %s", line.kind, line.old, line.next, line.text))
			}
			NewWithT(t).Expect(got).To(Equal(tc.want))
		})
	}
}
