package readiness

import (
	"slices"
	"strings"
	"unicode"
)

// meaning is what a piece of status says about readiness. Where two disagree, the later constant wins.
type meaning int

const (
	silent     meaning = iota
	milestone          // a step on the way: needed, but no proof
	alive              // done if it is a phase; as a condition it says only that there is work or traffic
	done               // finished, or in service
	sound              // done, and its negation is a refusal rather than a delay
	unknown            // the controller cannot tell
	unfinished         // not done yet
	wrong              // an error, which may heal
	paused             // stopped on purpose
	stalled            // an error that the controller has given up on
	outdated           // about another generation
)

// vocabulary is plain English and Kubernetes' own usage. What only one project says belongs in the catalogue.
var vocabulary = bySense(map[meaning]string{
	milestone: "initialized scheduled configured created approved admitted bootstrapped",
	alive:     "running active online green ok exists operational connected serving stable steady normal passed issued",
	done: `ready available succeeded success successful successfully complete completed synced synchronized reconciled
		applied deployed installed provisioned established programmed bound uptodate insync
		finished done compliant`,
	sound:   "healthy valid accepted",
	unknown: "unknown inconclusive",
	unfinished: `pending waiting queued progressing progress inprogress reconciling initializing starting creating provisioning
		installing deploying applying configuring syncing updating upgrading scaling resizing rolling restarting migrating
		restoring recovering issuing stopping pausing deleting terminating unavailable unready outofsync partially yellow
		preparing processing building validating scheduling launching bootstrapping importing cloning downloading uploading
		rebalancing draining finalizing resuming suspending hibernating incomplete outdated`,
	wrong: `failed failure failures failing fail error errors errored err fatal terminal invalid degraded unhealthy broken red
		rejected denied refused forbidden unauthorized unsupported unreachable unable cannot missing conflict lost expired
		aborted canceled cancelled crash crashed backoff timeout exceeded stalled unsuccessful unrecoverable abnormal faulted critical
		exception dead killed evicted offline disconnected unschedulable insufficient exhausted stuck revoked corrupt corrupted
		misconfigured malformed incorrect incompatible illegal mismatch unresolved orphan orphaned noncompliant retry retrying`,
	paused: "paused suspended stopped hibernated halted",
})

func bySense(lists map[meaning]string) map[string]meaning {
	senses := map[string]meaning{}
	for meaning, list := range lists {
		for word := range strings.FieldsSeq(list) {
			senses[word] = meaning
		}
	}
	return senses
}

var idioms = strings.NewReplacer("up to date", "uptodate", "out of sync", "outofsync", "not found", "missing",
	"timed out", "timeout", "back off", "backoff", "could not", "cannot", "can not", "cannot", "in sync", "insync",
	"does not exist", "missing", "not allowed", "forbidden", "not supported", "unsupported", "non compliant", "noncompliant",
	"rolled back", "failed", "ready to use", "ready", "healthy state", "healthy", "update available", "", "upgrade available", "")

// words splits prose, camelCase and SNAKE_CASE alike. Only whole words count: "Installed" has "stalled" in it.
func words(phrase string) []string {
	var spaced strings.Builder
	letters := []rune(phrase[:min(len(phrase), maxValue)])
	for i, r := range letters {
		if !unicode.IsLetter(r) {
			r = ' '
		} else if unicode.IsUpper(r) && i > 0 && (unicode.IsLower(letters[i-1]) || i+1 < len(letters) && unicode.IsLower(letters[i+1])) {
			spaced.WriteByte(' ')
		}
		spaced.WriteRune(unicode.ToLower(r))
	}
	return strings.Fields(idioms.Replace(strings.Join(strings.Fields(spaced.String()), " ")))
}

var negations = []string{"not", "no", "never", "without"}

// meaningOf is the worst meaning of any word in a phrase. A positive word counts only at the end, so "ReadyToStart" is not ready.
func meaningOf(phrase string) meaning {
	gravest, negated := silent, false
	all := words(phrase)
	for i, word := range all {
		s, denied := vocabulary[word], i > 0 && slices.Contains(negations, all[i-1])
		negated = negated || denied
		switch {
		case s == sound && denied:
			s = wrong
		case s == unfinished && i == len(all)-2 && strings.HasSuffix(word, "ing") && slices.Contains(endWords, all[i+1]):
			return max(gravest, milestone) // ProvisioningSucceeded: that step is over
		case s.good() && negated:
			s = unfinished
		case s.good() && i < len(all)-1, denied:
			s = silent
		}
		gravest = max(gravest, s)
	}
	return gravest
}

func (s meaning) good() bool { return milestone <= s && s <= sound }
