package console

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"

	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/text"
)

func FuzzAnApproverSeesEveryLineOfADiff(f *testing.F) {
	f.Add("@@ -3,2 +3,2 @@\n a\n-b\n+\x1b[2Kc\n\\ No newline at end of file\n@@ -20 +20 @@\n+@@ -1 +1 @@")
	f.Add("{\"spec\": null}\n-not a hunk\n")
	f.Fuzz(func(t *testing.T, content string) {
		var want, shown []string
		for line := range strings.Lines(content) {
			if !hunkHeader.MatchString(line) {
				want = append(want, text.Visible(strings.TrimSuffix(line, "\n")))
			}
		}
		g, d, counts := NewWithT(t), parseDiff(describe.Part{Text: content}), map[lineKind]int{}
		for _, line := range d.lines {
			counts[line.kind]++
			if line.kind != folded {
				shown = append(shown, line.text)
			}
		}
		g.Expect(shown).To(Equal(want))
		g.Expect([]int{d.added, d.removed}).To(Equal([]int{counts[added], counts[removed]}))
	})
}
