package readiness

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

var (
	// stateNames end the name of a field that holds a state, such as phase or syncStatus.
	stateNames = []string{"phase", "state", "status", "health"}
	// readyFlags say that the whole object is done. A flag such as bootstrapReady is about a part.
	readyFlags = strings.Fields("ready isReady readyToUse available healthy valid synced reconciled compliant succeeded success successful")
	// resultFlags say how a run went, and are false before it has ended too.
	resultFlags = strings.Fields("succeeded success successful pass passed")
	pauseFlags  = []string{"paused", "suspended"}
	errorName   = regexp.MustCompile(`^(err|error|failure)(s|Message|Msg|Reason)?$|^[a-z]+Errors?$`)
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
	case errorName.MatchString(key):
		list, _ := s.node[key].([]any)
		value = cmp.Or(value, s.text(key, "message"))
		if flag || len(list) > 0 || value != "" && !slices.Contains([]string{"none", "false", "0"}, strings.ToLower(value)) {
			return finding{meaning: wrong, message: joined(": ", "set", value)}
		}
	case isFlag:
		return finding{meaning: s.flagMeaning(key, flag), message: strconv.FormatBool(flag)}
	case (slices.Contains(readyFlags, key) || strings.HasSuffix(key, "Ready") && !s.summary().holds()) && spellsUnready(value):
		return finding{meaning: unfinished, message: fmt.Sprintf("%q", value)}
	case slices.Contains(readyFlags, key) && strings.EqualFold(value, "true"):
		return finding{meaning: done, message: fmt.Sprintf("%q", value)}
	case value != "" && (namesState(key) || key == "result" || slices.Contains(readyFlags, key)):
		return s.stateFinding(key, value)
	}
	return finding{}
}

func (s section) flagMeaning(key string, on bool) meaning {
	switch {
	case on && slices.Contains(pauseFlags, key):
		return paused
	case on && key == "failed", !on && (key == "healthy" || key == "valid"), !on && slices.Contains(resultFlags, key) && s.hasEnded():
		return wrong
	case on && slices.Contains(readyFlags, key):
		return done
	case !on && slices.Contains(readyFlags, key), !on && strings.HasSuffix(key, "Ready") && !s.summary().holds():
		return unfinished
	}
	return silent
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
	if strings.EqualFold(value, "warning") {
		f.meaning = wrong // as a condition it is a remark, but here it stands in the place of a good state
	}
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
		f.meaning, f.vague, f.message = unfinished, true, f.message+", which is not known to mean ready"
	}
	return f
}
