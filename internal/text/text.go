// Package text makes outside text, counts and times fit for messages and terminals.
package text

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"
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

// Visible escapes control characters. Unlike Line it drops nothing, and keeps indentation.
func Visible(line string) string {
	var b strings.Builder
	for _, r := range line {
		if r == '\t' || unicode.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}

// Count gives "1 run" or "2 runs".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// Relative says how far t is from now: "in 9m", "3s ago", or nothing if t is zero.
func Relative(t, now time.Time) string {
	switch {
	case t.IsZero():
		return ""
	case t.After(now):
		return "in " + duration.HumanDuration(t.Sub(now))
	}
	return duration.HumanDuration(now.Sub(t)) + " ago"
}

// Timestamp gives t in UTC, as Kubernetes does.
func Timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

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
