package history

import (
	"encoding/csv"
	"io"
	"strings"
	"time"

	"interlock.dev/interlock/internal/text"
)

// WriteCSV writes one row for each decision, with its run's columns repeated.
func WriteCSV(out io.Writer, entries []Entry) error {
	rows := [][]string{{
		"time", "namespace", "run", "event", "kind", "name", "request", "requester", "requestReason",
		"decidedAt", "action", "hook", "decidedBy", "reason", "decidedInRun", "outcome", "written", "writtenBy", "writtenAt",
	}}
	for _, e := range entries {
		for _, d := range e.Rows() {
			row := []string{
				stamp(e.Time), e.Namespace, e.Run, string(e.Event), e.Object.Kind, e.Object.Name, e.Request, e.Requester, e.Reason,
				stamp(d.Time), d.Action, d.Hook, d.User, d.Reason, d.InRun, e.Outcome, string(e.Written), e.WrittenBy, stamp(e.WrittenAt),
			}
			for i, cell := range row {
				row[i] = asText(cell)
			}
			rows = append(rows, row)
		}
	}
	return csv.NewWriter(out).WriteAll(rows)
}

// Rows returns the decisions of e, or one that is empty, so that a table leaves out no run.
func (e Entry) Rows() []Decision {
	if len(e.Decisions) == 0 {
		return []Decision{{}}
	}
	return e.Decisions
}

func stamp(t time.Time) string {
	if t.IsZero() {
		return ""
	}
	return t.Format(time.RFC3339)
}

// asText keeps a spreadsheet from taking a cell for a formula. One that splits at semicolons also begins a cell after each.
func asText(cell string) string {
	parts := strings.Split(text.Line(cell), ";")
	for i, part := range parts {
		if strings.IndexAny(strings.TrimLeft(part, ` "`), "=+-@＝＋－＠") == 0 {
			parts[i] = "'" + part
		}
	}
	return strings.Join(parts, ";")
}
