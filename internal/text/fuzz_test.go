package text

import (
	"strings"
	"testing"
	"unicode/utf8"

	. "github.com/onsi/gomega"
)

func FuzzNoTextMovesACursor(f *testing.F) {
	for _, s := range []string{"plain words", "a\r\n\x1b[2J\tb", "\xff\u202e\u0085語語語", "it's $(a) `b`", ""} {
		f.Add(s, uint8(8))
	}
	f.Fuzz(func(t *testing.T, s string, room uint8) {
		g, limit := NewWithT(t), len(ellipsis)+int(room)
		line, clipped, visible := Line(s), Clip(s, limit), Visible(s)
		for _, shown := range []string{line, clipped, strings.ReplaceAll(visible, "\t", " ")} {
			g.Expect(utf8.ValidString(shown)).To(BeTrue(), "%q", shown)
			g.Expect(shown).NotTo(MatchRegexp(`[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]`))
		}
		g.Expect(Line(line)).To(Equal(line))
		g.Expect(len(clipped)).To(BeNumerically("<=", limit))
		g.Expect(line).To(HavePrefix(strings.TrimSuffix(clipped, ellipsis)))
		g.Expect(len(visible)).To(BeNumerically(">=", len(s)), "Visible drops nothing")
	})
}

func FuzzAShellWordIsOneWord(f *testing.F) {
	for _, s := range []string{"shop/web", "it's $(a) `b`", "a\n", `\'`, ""} {
		f.Add(s)
	}
	f.Fuzz(func(t *testing.T, s string) {
		// This reads a word as a POSIX shell does.
		g, word := NewWithT(t), ShellWord(s)
		g.Expect(word).NotTo(BeEmpty())
		read, quoted := []byte{}, false
		for i := 0; i < len(word); i++ {
			switch c := word[i]; {
			case c == '\'':
				quoted = !quoted
			case c == '\\' && !quoted:
				i++
				read = append(read, word[i])
			default:
				g.Expect(!quoted && strings.IndexByte("|&;<>()$`\" \t\n*?[#~=!{", c) >= 0).To(BeFalse(), "%s leaves %q to the shell", word, c)
				read = append(read, c)
			}
		}
		g.Expect(quoted).To(BeFalse())
		g.Expect(string(read)).To(Equal(s))
	})
}
