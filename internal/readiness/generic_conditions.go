package readiness

import (
	"cmp"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// currentConditions leaves out the past. Some controllers append a true condition for each state that they enter, and
// never take one back. That shows in a type that is true twice, and in a state that names the newest entry.
func (s section) currentConditions() []condition {
	var all []condition
	seen, repeats := map[string]bool{}, false
	for _, fields := range s.list("conditions") {
		c := condition{fields}
		all = append(all, c)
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

// summary is the condition in which a controller sums up the others.
func (s section) summary() condition {
	for _, c := range s.list("conditions") {
		if c.text("type") == "Ready" {
			return condition{c}
		}
	}
	return condition{}
}

// conditionFindings has a finding for each condition that the verdict depends on, even for one that says nothing.
func (s section) conditionFindings() []finding {
	generation := s.object.count("metadata", "generation")
	current := func(n node) bool { return generation != 0 && n.count("observedGeneration") == generation }
	summary := s.summary()

	all := s.currentConditions()
	// A condition of a type that is not known may be the one that matters, so a guess counts only while all such are true.
	guessable := !slices.ContainsFunc(all, func(c condition) bool { return !c.holds() && meaningOf(c.kind()) <= alive })

	var findings []finding
	for _, c := range all {
		topic := meaningOf(c.kind())
		f := finding{meaning: c.meaning(topic), field: s.path + ".conditions[?@.type==" + expr.QuoteInQuery(c.kind()) + "]", message: c.String()}
		if guessable && c.affirms(topic) {
			f.meaning = done
		}
		observed, stamped := c.number("observedGeneration")
		switch stale := stamped && generation != 0 && observed != generation; {
		case stale && current(summary.node):
			continue // left behind by a controller that has since summed up
		case stale && max(topic, f.meaning) != silent:
			f.meaning, f.message = outdated, staleVerdict("condition "+c.kind(), f.field, observed, generation).Message
		case c.kind() == "Stalled" && c.holds() && (current(c.node) || current(s.node)):
			f.meaning = stalled
		case summary.holds() && f.meaning == unfinished && topic.good() && len(words(c.kind())) > 1:
			continue // the controller has weighed this part, and does without it
		case summary.holds() && f.meaning.good() && c.kind() != summary.kind():
			f.meaning = milestone // so that the message is the summary's
		}
		if s.path != "$.status" {
			f.message = shown(s.path) + ": " + f.message
		}
		findings = append(findings, f)
	}
	return findings
}

// affirms reports whether a condition whose type proves nothing has a reason that does, as in Running=True (Successful).
func (c condition) affirms(topic meaning) bool {
	if !c.holds() || topic != silent && topic != alive {
		return false
	}
	reason := words(c.reason())
	return meaningOf(c.reason()) == done && slices.Contains(endWords, reason[len(reason)-1]) &&
		(len(reason) == 1 || strings.HasPrefix(reason[0], "reconcil"))
}

// meaning interprets a condition. topic is what its type would mean if the condition were true.
func (c condition) meaning(topic meaning) meaning {
	cause := meaningOf(c.reason())
	switch {
	case c.kind() == "Progressing":
		return c.progress(cause)
	case c.holds() && topic.good() && (cause == wrong || cause == paused):
		return cause // complete, but not well; or as it should be, which is stopped
	case c.holds() && c.kind() == "Synced" && c.reason() == "ReconcileSuccess":
		return milestone // all of Crossplane's providers write it before they know whether the resource is Ready
	case c.holds() && topic == unfinished:
		return c.delay(cause)
	case c.holds(), topic == wrong && !c.has("status"):
		return topic
	case topic > sound:
		return silent // a negative condition that is not true
	case topic == silent || topic == alive:
		if c.fails() && (cause == wrong || cause == paused) {
			return cause
		}
		return silent
	// Succeeded is Unknown while a run goes on, by the convention of Knative and Tekton.
	case (topic == sound || c.kind() == "Succeeded" && c.reason() != "" && cause != alive) && c.fails() && cause != unfinished && cause != paused:
		return wrong
	case c.fails():
		return c.delay(cause)
	}
	return unfinished
}

// progress follows the Deployment, whose Progressing stays true after a rollout, with a reason that says so.
func (c condition) progress(cause meaning) meaning {
	switch {
	case cause == wrong || cause == paused:
		return cause
	case c.holds() && cause != done && cause != sound:
		return unfinished
	}
	return silent
}

// delay says why an object is not done. It reads the message only if the reason does not say.
func (c condition) delay(cause meaning) meaning {
	switch {
	case cause == wrong || cause == paused:
		return cause
	case c.text("severity") == "Error", cause != unfinished && meaningOf(c.text("message")) == wrong:
		return wrong
	}
	return unfinished
}
