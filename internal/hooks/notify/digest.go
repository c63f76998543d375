package notify

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/text"
)

// These bound one entry, so that each service has room for at least one, however its text is escaped.
const (
	maxEntries = 10
	maxTitle   = 200
	maxLines   = 5
	maxLine    = 300
	maxLink    = 400
)

// digest is one message to people about any number of events. Its text is not escaped.
type digest struct {
	// entries has one for each run, the most urgent first. Those beyond shown are only counted.
	entries []entry
	shown   int
}

// entry is the news of one run.
type entry struct {
	state         state
	title         string
	lines         []string
	command, link string
	namespace     string
}

// state is where a run stands after its latest event. Lower is more urgent.
type state int

const (
	bypassed state = iota
	waiting
	refused
	decided
	passed
	cancelled
	tested
)

func (s state) String() string {
	return [...]string{"Bypassed", "Needs approval", "Refused", "Decided", "Passed", "Cancelled", "Test"}[s]
}

var states = map[v1alpha1.TransitionType]state{
	v1alpha1.TransitionBypassed: bypassed, v1alpha1.TransitionWaived: bypassed, v1alpha1.TransitionWaiting: waiting, v1alpha1.TransitionRefused: refused,
	v1alpha1.TransitionDecided: decided, v1alpha1.TransitionPassed: passed, v1alpha1.TransitionCancelled: cancelled, typeTest: tested,
}

var pastTense = map[v1alpha1.Action]string{
	v1alpha1.ActionApprove: "approved", v1alpha1.ActionDeny: "denied", v1alpha1.ActionSkip: "skipped", v1alpha1.ActionRetry: "retried",
}

// digestOf takes the events of each run in their order.
func digestOf(events []Event) digest {
	var runs []string
	byRun := map[string][]Event{}
	for _, e := range events {
		if byRun[e.Run] == nil {
			runs = append(runs, e.Run)
		}
		byRun[e.Run] = append(byRun[e.Run], e)
	}
	d := digest{shown: min(len(runs), maxEntries)}
	for _, run := range runs {
		d.entries = append(d.entries, entryOf(byRun[run]))
	}
	slices.SortStableFunc(d.entries, func(a, b entry) int { return cmp.Compare(a.state, b.state) })
	return d
}

func entryOf(events []Event) entry {
	last := events[len(events)-1]
	e := entry{state: decided, command: text.Clip(last.Command, maxLine), namespace: last.Namespace}
	if len(last.Link) <= maxLink {
		e.link = last.Link
	}
	for _, event := range events {
		// A decision leaves the run as it was, and a pass must not hide the Waiver that gave it.
		if s := states[event.Type]; s != decided && (s != passed || e.state != bypassed) {
			e.state = s
		}
		if line := lineOf(event); line != "" && (event.Type != v1alpha1.TransitionWaiting || event.ID == last.ID || last.Type == v1alpha1.TransitionDecided) {
			e.lines = append(e.lines, text.Clip(line, maxLine))
		}
	}
	e.lines = e.lines[max(len(e.lines)-maxLines+1, 0):]
	if last.Requester != "" {
		e.lines = slices.Insert(e.lines, 0, text.Clip("Asked by "+last.Requester, maxLine))
	}
	e.title = text.Clip(e.state.String()+": "+last.Summary, maxTitle)
	return e
}

func lineOf(e Event) string {
	switch {
	case e.Type == v1alpha1.TransitionWaived:
		return "Hook " + e.Hook + ": " + e.Message
	case e.Type != v1alpha1.TransitionDecided:
		return e.Message
	case e.Action == v1alpha1.ActionExplain:
		return "Reason: " + e.Message
	}
	return strings.TrimSuffix(fmt.Sprintf("Hook %s: %s by %s: %s", e.Hook, pastTense[e.Action], e.User, e.Message), ": ")
}

// headline is for a subject line, or a phone's lock screen.
func (d digest) headline() string {
	if len(d.entries) == 1 {
		return d.entries[0].title
	}
	return fmt.Sprintf("%d runs (%s)", len(d.entries), countStates(d.entries))
}

// all returns the entries to show, and one more that counts the rest.
func (d digest) all() []entry {
	rest := d.entries[d.shown:]
	if len(rest) == 0 {
		return d.entries
	}
	command := "interlock runs --all -n " + rest[0].namespace
	if slices.ContainsFunc(rest, func(e entry) bool { return e.namespace == "" || e.namespace != rest[0].namespace }) {
		command = "interlock runs --all -A"
	}
	return append(d.entries[:d.shown:d.shown], entry{title: fmt.Sprintf("And %d more (%s)", len(rest), countStates(rest)), command: command})
}

// countStates takes entries that are sorted by state.
func countStates(entries []entry) string {
	var parts []string
	for len(entries) > 0 {
		n := slices.IndexFunc(entries, func(e entry) bool { return e.state != entries[0].state })
		if n < 0 {
			n = len(entries)
		}
		parts, entries = append(parts, fmt.Sprintf("%s: %d", strings.ToLower(entries[0].state.String()), n)), entries[n:]
	}
	return strings.Join(parts, ", ")
}

// fit returns the body that shows the most entries within a service's limit.
func (d digest) fit(body func(digest) (content []byte, fits bool)) []byte {
	for ; ; d.shown-- {
		if content, fits := body(d); fits || d.shown == 1 {
			return content
		}
	}
}
