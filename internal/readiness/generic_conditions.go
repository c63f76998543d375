package readiness

import (
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// changeWords begin the reason of a good condition that holds for the old version, or for a part, while a change goes on.
// "Reconciling" is not among them: Kubebuilder's tutorial gives that reason for a success too.
var changeWords = strings.Fields("updating upgrading scaling restarting deleting partially")

// notReadyWords make a reason such as NotReady or Unavailable, which says that an object is not ready but not why.
var notReadyWords = strings.Fields("not unavailable unready")

// summary is the condition in which a controller sums up the others.
func (s section) summary() condition { return findCondition(s.currentConditions(), "Ready") }

func findCondition(all []condition, kind string) condition {
	if i := slices.IndexFunc(all, func(c condition) bool { return c.kind() == kind }); i >= 0 {
		return all[i]
	}
	return condition{}
}

// conditionFindings has a finding for each condition that the verdict depends on, even for one that says nothing.
func (s section) conditionFindings() []finding {
	generation := s.object.count("metadata", "generation")
	current := func(n node) bool { return generation != 0 && n.count("observedGeneration") == generation }
	all := s.currentConditions()
	summary := findCondition(all, "Ready")
	// By the convention of kstatus, conditions tell only of work and of trouble. An object with neither is done.
	atRest := !slices.ContainsFunc(all, func(c condition) bool { return !c.deniesTrouble() })

	// A condition of a type that is not known may be the one that matters, so a guess counts only while all such are true.
	guessable := !slices.ContainsFunc(all, func(c condition) bool { return !c.holds() && meaningOf(c.kind()) <= alive })

	var findings []finding
	for _, c := range all {
		topic := meaningOf(c.kind())
		f := finding{meaning: c.meaning(topic), field: s.path + ".conditions[?@.type==" + expr.QuoteInQuery(c.kind()) + "]", message: c.String()}
		if guessable && c.affirms(topic) || atRest && c.tellsOfWork() && (current(c.node) || current(s.node)) {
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
		case summary.holds() && f.meaning == unfinished && topic.good() && c.isAboutAPart():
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

// tellsOfWork reports whether a condition is the one that is true while its controller has anything left to do.
func (c condition) tellsOfWork() bool { return c.kind() == "Reconciling" || c.kind() == "Progressing" }

// isAboutAPart reports whether a condition's type has several words, as BackupReady has and Ready has not.
func (c condition) isAboutAPart() bool { return len(words(c.kind())) > 1 }

// deniesTrouble reports whether a condition about work or an error is false, with a reason that casts no doubt on that.
func (c condition) deniesTrouble() bool {
	cause := meaningOf(c.reason())
	return c.fails() && meaningOf(c.kind()) > unknown && (cause.good() || c.reason() == "" || c.reason() == "AsExpected" || cause == silent && !c.tellsOfWork())
}

// affirms reports whether a condition whose type proves nothing has a reason that does, as in Running=True (Successful).
func (c condition) affirms(topic meaning) bool {
	if !c.holds() || topic != silent && topic != alive {
		return false
	}
	reason := words(c.reason())
	return c.reason() == "Ready" || meaningOf(c.reason()) == done && slices.Contains(endWords, reason[len(reason)-1]) &&
		(len(reason) == 1 || strings.HasPrefix(reason[0], "reconcil"))
}

// meaning interprets a condition. topic is what its type would mean if the condition were true.
func (c condition) meaning(topic meaning) meaning {
	cause := meaningOf(c.reason())
	if cause == paused && c.fails() && c.isAboutAPart() {
		cause = silent // a controller also stops a part because another has failed
	}
	switch {
	case c.kind() == "Progressing":
		return c.progress(cause)
	case topic <= sound && (c.text("status") == "Failed" || c.text("status") == "Error"):
		return wrong // a word in the place of False
	case topic <= sound && meaningOf(c.text("status")) == unfinished:
		return unfinished
	case c.holds() && topic == paused && cause == wrong:
		return wrong // stopped, but not on purpose
	case c.holds() && topic.good() && (cause == wrong || cause == paused):
		return cause // complete, but not well; or as it should be, which is stopped
	case c.holds() && topic >= done && topic.good() && cause == unfinished && slices.Contains(changeWords, words(c.reason())[0]):
		return unfinished
	case c.holds() && c.kind() == "Synced" && c.reason() == "ReconcileSuccess":
		return milestone // all of Crossplane's providers write it before they know whether the resource is Ready
	case c.holds() && topic == unfinished:
		return c.delay(cause)
	case c.holds(), topic == wrong && (!c.has("status") || !c.fails() && meaningOf(c.text("message")) == wrong):
		return topic
	case topic == unfinished && c.fails() && cause == wrong:
		return wrong // the work has ended in an error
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
	case c.holds() && cause != done && cause != sound, c.text("status") == "Unknown" && (cause == unfinished || meaningOf(c.text("message")) == unfinished):
		return unfinished
	}
	return silent
}

// delay says why an object is not done.
func (c condition) delay(cause meaning) meaning {
	if cause == wrong || cause == paused {
		return cause
	}
	if c.text("severity") == "Error" || tellsOfError(c.reason(), c.text("message")) {
		return wrong
	}
	return unfinished
}

// tellsOfError reports whether the message beside a reason or a state describes an error. Beside a reason that names
// work under way, such as Waiting, "key not found" does not: there the message must open with the error, as "failed to" does.
func tellsOfError(reason, message string) bool {
	namesWork := meaningOf(reason) == unfinished && !slices.ContainsFunc(words(reason), func(word string) bool { return slices.Contains(notReadyWords, word) })
	said := words(message)
	return !namesWork && meaningOf(message) == wrong || len(said) > 0 && vocabulary[said[0]] == wrong
}
