package readiness

import (
	"cmp"
	"slices"
	"strings"
	"time"
)

// setupWords name work that is done once, before an object is ready for the first time.
var setupWords = strings.Fields("creating provisioning initializing installing bootstrapping starting connecting")

// currentConditions leaves out the past, since some controllers only ever append conditions.
func (s section) currentConditions() []condition {
	var all []condition
	for _, fields := range s.list("conditions") {
		// An entry such as {status: Pending} is from a history of states.
		if c := (condition{fields}); c.kind() != "" || c.holds() || c.fails() {
			all = append(all, c)
		}
	}
	return s.withoutOvertaken(s.withoutEarlierStates(all))
}

// withoutEarlierStates reads conditions that are a log, with a true entry for each state that the object has entered.
// That shows in a type that is true twice, and in a state that names the newest entry.
func (s section) withoutEarlierStates(all []condition) []condition {
	seen, repeats := map[string]bool{}, false
	for _, c := range all {
		repeats = repeats || c.holds() && seen[c.kind()]
		seen[c.kind()] = c.holds()
	}
	if !repeats {
		return all
	}
	last := all[len(all)-1]
	if !last.holds() || last.kind() != cmp.Or(s.text("state"), s.text("phase")) {
		return all
	}
	return slices.DeleteFunc(all, func(c condition) bool { return c.holds() && c.kind() != last.kind() })
}

// withoutOvertaken drops a condition if there is a later one of its type, and one such as Creating=True if the object
// has become ready since. Only times show that: some controllers put the newest entry first, and some last.
//
// If there is no condition Ready, another can stand for it: Connected=True does in an object whose phase is Connected.
// If that one says that the object has ended, as Succeeded=True does, then any earlier work such as Restarting=True is dropped too.
func (s section) withoutOvertaken(all []condition) []condition {
	newest := map[string]condition{}
	for _, c := range all {
		if other, ok := newest[c.kind()]; !ok || other.before(c) {
			newest[c.kind()] = c
		}
	}
	ready := newest["Ready"]
	if named := newest[cmp.Or(s.text("phase"), s.text("state"))]; !ready.exists() && named.exists() && meaningOf(named.kind()).provesReady() {
		ready = named
	}
	ended := slices.Contains(endWords, strings.ToLower(ready.kind()))
	isOver := func(c condition) bool {
		return c.holds() && ready.holds() && c.before(ready) && (ended || c.tellsOfSetup()) && meaningOf(c.kind()) == unfinished
	}
	return slices.DeleteFunc(all, func(c condition) bool { return c.before(newest[c.kind()]) || isOver(c) })
}

func (c condition) tellsOfSetup() bool {
	return slices.ContainsFunc(setupWords, func(word string) bool { return strings.HasPrefix(strings.ToLower(c.kind()), word) })
}

// before is false unless both conditions have a time.
func (c condition) before(other condition) bool {
	mine, theirs := c.text("lastTransitionTime"), other.text("lastTransitionTime")
	if mine == theirs {
		return false
	}
	earlier, err := time.Parse(time.RFC3339, mine)
	later, otherErr := time.Parse(time.RFC3339, theirs)
	return err == nil && otherErr == nil && earlier.Before(later)
}
