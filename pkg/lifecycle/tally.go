package lifecycle

import "strings"

// tally is what one pass over an object's descendants left unpaused.
type tally struct {
	awaited, switchless, elsewhere, unserved []string
	failed                                   []error
}

func (t tally) progress() Progress {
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
