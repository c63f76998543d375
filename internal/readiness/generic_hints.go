package readiness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// This file reads the fields of a status that follow no convention, and so give only hints.

var (
	lastAttempt = regexp.MustCompile(`^last(Operation|Sync|Reconcile|Reconciliation|Apply)(Status|State|Phase|Result)?$`)
	// settingName matches a field that repeats a setting or a name, in which a word such as Error says nothing of the object.
	settingName = regexp.MustCompile(`(?i)(policy|level|severity|action|mode|type|strategy|name|message|reason)$`)
	// failureWords mean a failure in any field. The vocabulary has more, such as red, which could also be a name.
	failureWords = strings.Fields("failed error errored faulted degraded unhealthy")
)

// troubleFindings keep an object from being Ready, whatever else its status says. They come from a field of any name that
// holds just a word such as Updating or Faulted, and from a field such as lastOperationStatus that shows a failure.
func (s section) troubleFindings() []finding {
	var findings []finding
	for _, key := range s.presentKeys() {
		word := strings.ToLower(s.text(key))
		namesWork := strings.HasSuffix(word, "ing") && vocabulary[word] == unfinished
		if (namesWork || slices.Contains(failureWords, word)) && !settingName.MatchString(key) {
			findings = append(findings, s.quote(key, vocabulary[word]))
		}
	}
	// A last attempt that has succeeded proves nothing, as it may have been one step.
	for _, key := range slices.Sorted(maps.Keys(s.node)) {
		if lastAttempt.MatchString(key) {
			attempt := append(section{s.child(key), expr.Child(s.path, key), s.object}.fieldFindings(), s.quote(key, meaningOf(s.text(key))))
			findings = append(findings, slices.DeleteFunc(attempt, func(f finding) bool { return f.meaning != wrong })...)
		}
	}
	return findings
}

// fallbackFindings count only if nothing else in a status gives a verdict. One is an error in message, reason or lastError,
// which controllers often leave behind. The other is a field such as `validation: Success`, in a status with no conditions.
// Few words will do for that, since `upgrade: Available` proves nothing.
func (s section) fallbackFindings() []finding {
	var findings []finding
	for _, key := range append(s.presentKeys(), "lastError") {
		switch word := strings.ToLower(s.text(key)); {
		case key == "lastError" && word != "", (key == "message" || key == "reason") && meaningOf(s.text(key)) == wrong:
			findings = append(findings, s.quote(key, wrong))
		case (word == "ready" || word == "healthy" || slices.Contains(endWords, word)) && !s.has("conditions"):
			findings = append(findings, s.quote(key, done))
		}
	}
	return findings
}

// quote is a finding that shows the text of a field.
func (s section) quote(key string, m meaning) finding {
	field := expr.Child(s.path, key)
	return finding{meaning: m, field: field, message: fmt.Sprintf("%s is %q", shown(field), s.text(key))}
}
