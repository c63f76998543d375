package lifecycle

import "strings"

// unpaused lists the descendants that one pass has left unpaused, by cause.
type unpaused struct {
	awaited, switchless, elsewhere, unserved []string
	failed                                   []error
}

func (t unpaused) progress() Progress {
	var notes []string
	note := func(lead string, names []string) {
		if len(names) > 0 {
			notes = append(notes, lead+some(names))
		}
	}
	note("waiting for the controller of ", t.awaited)
	note("not paused, for want of a switch: ", t.switchless)
	note("not paused, being outside the namespace: children of ", t.elsewhere)
	note("the cluster has no kind ", t.unserved)
	return Progress{Pending: len(t.awaited) > 0, Message: strings.Join(notes, "; ")}
}
