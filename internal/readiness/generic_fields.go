package readiness

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"interlock.dev/interlock/internal/expr"
)

var (
	// stateNames end the name of a field that holds a state, such as phase or syncStatus.
	stateNames = []string{"phase", "state", "status", "health"}
	// outcomeNames are fields that hold a state in some kinds. Only a word that is known counts in them.
	outcomeNames = []string{"result", "verdict", "stage"}
	// readyFlags say that the whole object is done. A flag such as bootstrapReady is about a part.
	readyFlags = strings.Fields("ready isReady readyToUse available healthy valid synced reconciled upToDate compliant succeeded success successful")
	// resultFlags say how a run went, and are false before it has ended too.
	resultFlags = strings.Fields("succeeded success successful pass passed")
	// endFlags say that the work is done. Beside Ready=True, one that is false is about something optional.
	endFlags     = strings.Fields("complete completed done finished provisioned deployed installed applied established bound")
	troubleFlags = strings.Fields("failed degraded stalled invalid unhealthy")
	pauseFlags   = strings.Fields("paused suspended stopped hibernated")
	errorName    = regexp.MustCompile(`^(err|error|failure|problem)(s|Message|Msg|Reason)?$|^[a-z]+Errors?$`)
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
		if flag || len(list) > 0 || key == "errors" && s.count(key) > 0 || value != "" && !slices.Contains([]string{"none", "false", "0"}, strings.ToLower(value)) {
			return finding{meaning: wrong, message: joined(": ", "set", value)}
		}
	case isFlag:
		return finding{meaning: s.flagMeaning(key, flag), message: strconv.FormatBool(flag)}
	case (slices.Contains(readyFlags, key) || strings.HasSuffix(key, "Replicas") || strings.HasSuffix(key, "Ready") && !s.summary().holds()) && spellsUnready(value):
		return finding{meaning: unfinished, message: fmt.Sprintf("%q", value)}
	case slices.Contains(readyFlags, key) && strings.EqualFold(value, "true"):
		return finding{meaning: done, message: fmt.Sprintf("%q", value)}
	case value != "" && (namesState(key) || slices.Contains(outcomeNames, key) || slices.Contains(readyFlags, key)):
		return s.stateFinding(key, value)
	}
	return finding{}
}

func (s section) flagMeaning(key string, on bool) meaning {
	if name, ok := strings.CutPrefix(key, "is"); ok && name != "" && unicode.IsUpper(rune(name[0])) {
		key = lowerFirst(name)
	}
	switch {
	case on && slices.Contains(pauseFlags, key):
		return paused
	case on && slices.Contains(troubleFlags, key), !on && (key == "healthy" || key == "valid"), !on && slices.Contains(resultFlags, key) && s.hasEnded():
		return wrong
	case on && (slices.Contains(readyFlags, key) || slices.Contains(endFlags, key) || key == "active" && s.path == "$.status"):
		return done
	case on && (strings.HasSuffix(key, "ing") && vocabulary[key] == unfinished || key == "inProgress" || key == "rollingUpdate" || strings.HasSuffix(key, "InProgress")):
		return unfinished
	case !on && slices.Contains(readyFlags, key),
		!on && (strings.HasSuffix(key, "Ready") || slices.Contains(endFlags, key) || key == "initialized") && !s.summary().holds():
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

// namesOwnState reports whether a field holds the state of the whole section, unlike backupState.
func namesOwnState(key string) bool {
	return slices.Contains(stateNames, strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(key, "current"), "overall")))
}

func (s section) stateFinding(key, value string) finding {
	f := finding{meaning: meaningOf(value), message: fmt.Sprintf("%q", value)}
	if f.meaning == silent && namesOwnState(key) && s.path == "$.status" {
		f.meaning = wholeStates[strings.Join(words(value), "")]
	}
	if strings.EqualFold(value, "warning") {
		f.meaning = wrong // as a condition it is a remark, but here it stands in the place of a good state
	}
	switch {
	case f.meaning > sound:
		why := cmp.Or(s.text("message"), s.text("reason"))
		f.message = joined(": ", f.message, why)
		if (f.meaning == unfinished || f.meaning == paused) && namesOwnState(key) && tellsOfError(value, why) {
			f.meaning = wrong
		}
	case s.summary().holds():
		f.meaning = milestone
	case f.meaning == alive && (s.has("startTime") || s.has("startedAt") || s.has("startTimestamp")):
		f.meaning = unfinished // an object with a start time is meant to finish, like a Job
	case f.meaning >= alive:
		f.meaning = done
	case namesOwnState(key):
		// The object's own state takes precedence over positive states of its parts.
		f.meaning, f.vague, f.message = unfinished, true, f.message+", which is not known to mean ready"
	}
	return f
}
