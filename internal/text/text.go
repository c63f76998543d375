// Package text makes outside text, and durations, fit for messages and terminals.
package text

import (
	"regexp"
	"strings"
	"time"
	"unicode"
)

const ellipsis = "..."

// Line returns s as one line of printable characters. Whatever could move a cursor or split a header becomes a space.
func Line(s string) string {
	separates := func(r rune) bool { return unicode.IsSpace(r) || !unicode.IsGraphic(r) }
	return strings.Join(strings.FieldsFunc(strings.ToValidUTF8(s, "?"), separates), " ")
}

// Clip returns Line(s) in at most limit bytes, and marks a cut.
func Clip(s string, limit int) string {
	s = Line(s)
	if len(s) <= limit {
		return s
	}
	return strings.ToValidUTF8(s[:limit-len(ellipsis)], "") + ellipsis
}

// Duration spells d as people write it in a manifest: 10m, not 10m0s.
func Duration(d time.Duration) string {
	s := d.String()
	if strings.HasSuffix(s, "m0s") {
		s = strings.TrimSuffix(s, "0s")
	}
	if strings.HasSuffix(s, "h0m") {
		s = strings.TrimSuffix(s, "0m")
	}
	return s
}

var plainWord = regexp.MustCompile(`^[\w@%+:,./-]+$`)

// ShellWord returns s as one word of a POSIX shell, in quotes only if it needs them.
func ShellWord(s string) string {
	if plainWord.MatchString(s) {
		return s
	}
	return "'" + strings.ReplaceAll(s, "'", `'\''`) + "'"
}
