package readiness

import "interlock.dev/interlock/internal/expr"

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

	var findings []finding
	for _, fields := range s.list("conditions") {
		c := condition{fields}
		topic := meaningOf(c.kind())
		f := finding{c.meaning(topic), s.path + ".conditions[?@.type==" + expr.QuoteInQuery(c.kind()) + "]", c.String()}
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

// meaning interprets a condition. topic is what its type would mean if the condition were true.
func (c condition) meaning(topic meaning) meaning {
	cause := meaningOf(c.reason())
	switch {
	case c.kind() == "Progressing":
		return c.progress(cause)
	case c.holds() && topic.good() && cause == wrong:
		return wrong // complete, but not well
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
	case topic == sound && c.fails() && cause != unfinished && cause != paused:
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
	case c.holds() && !cause.good():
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
