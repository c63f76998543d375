package readiness

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

var (
	// stateNames end the name of a field that holds a state, such as phase or syncStatus.
	stateNames = []string{"phase", "state", "status", "health"}
	readyFlags = []string{"ready", "readyToUse", "available", "healthy"}
	pauseFlags = []string{"paused", "suspended"}
	errorNames = []string{"error", "errors", "errorMessage", "errorReason", "failureMessage", "failureReason"}
)

// fieldFindings reads the states, flags and errors of a section.
func (s section) fieldFindings() []finding {
	var findings []finding
	for _, key := range s.presentKeys() {
		if f := s.fieldFinding(key); f.meaning != silent {
			f.field = expr.Child(s.path, key)
			f.message = shown(f.field) + " is " + f.message
			findings = append(findings, f)
		}
	}
	return findings
}

func (s section) fieldFinding(key string) finding {
	flag, isFlag := s.node[key].(bool)
	value, _ := s.node[key].(string)
	switch {
	case slices.Contains(errorNames, key):
		list, _ := s.node[key].([]any)
		value = cmp.Or(value, s.text(key, "message"))
		if value != "" || flag || len(list) > 0 {
			return finding{meaning: wrong, message: joined(": ", "set", value)}
		}
	case flag && slices.Contains(pauseFlags, key):
		return finding{meaning: paused, message: "true"}
	case flag && slices.Contains(readyFlags, key):
		return finding{meaning: done, message: "true"}
	case isFlag && slices.Contains(readyFlags, key):
		return finding{meaning: unfinished, message: "false"}
	case slices.Contains(readyFlags, key) && spellsUnready(value):
		return finding{meaning: unfinished, message: fmt.Sprintf("%q", value)}
	case value != "" && namesState(key):
		return s.stateFinding(key, value)
	}
	return finding{}
}

// spellsUnready reads a flag that is text, for a printer column's sake: "False", or a count such as "1/3".
func spellsUnready(value string) bool {
	var have, want int
	_, err := fmt.Sscanf(value, "%d/%d", &have, &want)
	return strings.EqualFold(value, "false") || err == nil && have < want
}

func namesState(key string) bool {
	key = strings.ToLower(key)
	return slices.ContainsFunc(stateNames, func(name string) bool { return strings.HasSuffix(key, name) })
}

func (s section) stateFinding(key, value string) finding {
	f := finding{meaning: meaningOf(value), message: fmt.Sprintf("%q", value)}
	switch {
	case f.meaning > sound:
		f.message = joined(": ", f.message, cmp.Or(s.text("message"), s.text("reason")))
	case s.summary().holds():
		f.meaning = milestone
	case f.meaning == alive && (s.has("startTime") || s.has("startedAt") || s.has("startTimestamp")):
		f.meaning = unfinished // an object with a start time is meant to finish, like a Job
	case f.meaning >= alive:
		f.meaning = done
	case slices.Contains(stateNames, key):
		// The object's own state takes precedence over positive states of its parts.
		f.meaning, f.message = unfinished, f.message+", which is not known to mean ready"
	}
	return f
}

// replicaFindings compares the counts that workloads share with the number that was asked for.
func replicaFindings(object node) []finding {
	want, ok := object.number("spec", "replicas")
	if !ok {
		return nil
	}
	want *= max(1, object.count("spec", "shards")) // the counts in status are those of all shards
	var findings []finding
	if have := object.count("status", "replicas"); have > want {
		findings = append(findings, finding{unfinished, "$.status.replicas", fmt.Sprintf("status.replicas is %d of %d", have, want)})
	}
	for _, key := range []string{"readyReplicas", "availableReplicas", "updatedReplicas"} {
		got, ok := object.number("status", key)
		if !ok {
			continue
		}
		f := finding{done, "$.status." + key, fmt.Sprintf("status.%s is %d of %d", key, got, want)}
		if got != want {
			f.meaning = unfinished
		} else if key == "updatedReplicas" {
			f.meaning = milestone
		}
		findings = append(findings, f)
	}
	return findings
}
