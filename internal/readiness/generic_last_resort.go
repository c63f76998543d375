package readiness

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// This file has what is read only if nothing else in a status gives a verdict.

var lastAttempt = regexp.MustCompile(`^last(Operation|Sync|Reconcile|Reconciliation|Apply)(Status|State|Phase|Result)?$`)

// bareWords reads fields of any name that hold just one word, such as Faulted. Of the good words only the plainest count,
// since `upgrade: Available` proves nothing, and none counts beside conditions.
func (s section) bareWords() []finding {
	var findings []finding
	for _, key := range s.presentKeys() {
		value := s.text(key)
		word := strings.ToLower(value)
		plainlyGood := (word == "ready" || word == "healthy" || slices.Contains(endWords, word)) && !s.has("conditions")
		if m := vocabulary[word]; m == wrong || m == unfinished || plainlyGood {
			field := expr.Child(s.path, key)
			findings = append(findings, finding{meaning: m, field: field, message: fmt.Sprintf("%s is %q", shown(field), value)})
		}
	}
	return findings
}

// lastErrors reads what controllers often leave behind: an error in prose, and a last attempt that failed.
// A last attempt that succeeded proves nothing, as it may have been one step.
func (s section) lastErrors() []finding {
	var findings []finding
	for _, key := range slices.Sorted(maps.Keys(s.node)) {
		field, value := expr.Child(s.path, key), s.text(key)
		if key == "lastError" && value != "" || (key == "message" || key == "reason" || lastAttempt.MatchString(key)) && meaningOf(value) == wrong {
			findings = append(findings, finding{meaning: wrong, field: field, message: fmt.Sprintf("%s is %q", shown(field), value)})
		} else if lastAttempt.MatchString(key) {
			findings = append(findings, section{s.child(key), field, s.object}.fieldFindings()...)
		}
	}
	return slices.DeleteFunc(findings, func(f finding) bool { return f.meaning != wrong })
}
