package console

import (
	"regexp"
	"strconv"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/hooks/describe"
	"interlock.dev/interlock/internal/text"
)

// openLines is how many lines a page shows before it folds whole objects, so that a large release opens quickly.
const openLines = 400

// lineKind is also the line's class in the style sheet.
type lineKind string

const (
	unchanged lineKind = "unchanged"
	added     lineKind = "added"
	removed   lineKind = "removed"
	folded    lineKind = "folded"
)

type diffLine struct {
	kind lineKind
	// old and next are the line's numbers, or empty on the side that lacks it.
	old, next, text string
}

// diff is one object's part of a change.
type diff struct {
	describe.Part
	lines          []diffLine
	added, removed int
	open           bool
}

func diffsOf(run *v1alpha1.HookRun) (diffs []diff) {
	shown := 0
	for _, part := range describe.Change(run) {
		d := parseDiff(part)
		d.open = shown < openLines
		shown += len(d.lines)
		diffs = append(diffs, d)
	}
	return diffs
}

var hunkHeader = regexp.MustCompile(`^@@ -(\d+)(?:,\d+)? \+(\d+)(?:,\d+)? @@`)

// parseDiff takes a text that has no hunks, such as a merge patch, as lines that are unchanged.
func parseDiff(part describe.Part) diff {
	d, old, next, inHunk := diff{Part: part}, 1, 1, false
	number := func(n *int) string { *n++; return strconv.Itoa(*n - 1) }
	for line := range strings.Lines(part.Text) {
		line = text.Visible(strings.TrimSuffix(line, "\n"))
		switch header := hunkHeader.FindStringSubmatch(line); {
		case header != nil:
			from, _ := strconv.Atoi(header[1]) // they are digits
			if from > old {
				d.lines = append(d.lines, diffLine{kind: folded, text: text.Count(from-old, "unchanged line")})
			}
			next, _ = strconv.Atoi(header[2])
			old, inHunk = from, true
		case inHunk && strings.HasPrefix(line, "+"):
			d.lines, d.added = append(d.lines, diffLine{kind: added, next: number(&next), text: line}), d.added+1
		case inHunk && strings.HasPrefix(line, "-"):
			d.lines, d.removed = append(d.lines, diffLine{kind: removed, old: number(&old), text: line}), d.removed+1
		case inHunk && strings.HasPrefix(line, " "):
			d.lines = append(d.lines, diffLine{unchanged, number(&old), number(&next), line})
		default:
			d.lines = append(d.lines, diffLine{kind: unchanged, text: line})
		}
	}
	return d
}
