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
	milestone: `initialized scheduled configured created approved admitted bootstrapped resolved registered validated verified
		launched authenticated authorized`,
	alive: "running active online green ok exists operational connected serving stable steady normal passed issued",
	done: `ready available succeeded success successful successfully complete completed synced synchronized reconciled
		applied deployed installed provisioned established programmed bound uptodate insync
		finished done compliant succeed enforced propagated imported realized`,
	sound:   "healthy valid accepted",
	unknown: "unknown inconclusive",
	unfinished: `pending waiting queued progressing progress inprogress reconciling initializing starting creating provisioning
		installing deploying applying configuring syncing updating upgrading scaling resizing rolling restarting migrating
		restoring recovering issuing stopping pausing deleting terminating unavailable unready outofsync partially yellow
		preparing processing building validating scheduling launching bootstrapping importing cloning downloading uploading
		rebalancing draining finalizing resuming suspending hibernating incomplete outdated
		reconfiguring modifying expanding shrinking upscaling downscaling rebooting replacing recreating rebuilding repairing
		rotating renewing promoting switching joining registering connecting attaching detaching allocating activating
		verifying decommissioning deprovisioning uninstalling removing destroying awaiting unsynced
		executing inspecting synchronizing resyncing awaited`,
	wrong: `failed failure failures failing fail error errors errored err fatal terminal invalid degraded unhealthy broken red
		rejected denied refused forbidden unauthorized unsupported unreachable unable cannot missing conflict lost expired
		aborted canceled cancelled crash crashed backoff timeout exceeded stalled unsuccessful unrecoverable abnormal faulted critical
		exception dead killed evicted offline disconnected unschedulable insufficient exhausted stuck revoked corrupt corrupted
		misconfigured malformed incorrect incompatible illegal mismatch unresolved orphan orphaned noncompliant retry retrying
		recoverable conflicted conflicting duplicate bad fault faulty panic impaired inaccessible unresponsive unauthenticated
		untrusted unrecognized unexpected unsatisfiable violated timedout crashing crashloop crashloopbackoff oom blocked`,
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

// wholeStates have a meaning only as the whole of an object's own state. "ScaleDown" is no failure, and "TLSEnabled" no proof.
var wholeStates = bySense(map[meaning]string{
	alive:  "enabled activated published attached loaded inuse poweredon up live good okay current allocated",
	wrong:  "down warn healthwarn",
	paused: "disabled deactivated shutdown poweredoff poweroff sleeping cordoned scaledtozero pause suspend hibernate",
})

// idioms are phrases that mean something other than their words. Those that become nothing are names of things.
var idioms = wholeWordReplacer(
	"up to date", "uptodate", "in sync", "insync", "ready to use", "ready", "healthy state", "healthy", "resolved refs", "resolved",
	"out of sync", "outofsync", "out of date", "outdated", "shutting down", "stopping",
	"not found", "missing", "does not exist", "missing", "doesn t exist", "missing", "no such", "missing",
	"could not", "cannot", "can not", "cannot", "couldn t", "cannot", "can t", "cannot",
	"not allowed", "forbidden", "not permitted", "forbidden", "not authorized", "forbidden", "not supported", "unsupported",
	"timed out", "timeout", "back off", "backoff", "non compliant", "noncompliant", "rolled back", "failed",
	"too many", "exceeded", "limit reached", "exceeded", "out of memory", "exhausted", "not enough", "insufficient",
	"update available", "", "upgrade available", "", "dead letter", "", "failure domain", "", "failure domains", "",
	"retry policy", "", "red hat", "", "scaling active", "", "scaling limited", "")

func wholeWordReplacer(pairs ...string) *strings.Replacer {
	for i := range pairs {
		pairs[i] = padded(pairs[i])
	}
	return strings.NewReplacer(pairs...)
}

// padded gives each word a space of its own on both sides, so that "in sync" is not found in "domain synced".
func padded(phrase string) string { return " " + strings.Join(strings.Fields(phrase), "  ") + " " }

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
	return strings.Fields(idioms.Replace(padded(spaced.String())))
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
		case s == unfinished && i == len(all)-2 && endsStep(word, all[i+1]):
			return max(gravest, milestone)
		case s.good() && negated:
			s = unfinished
		case s.good() && i < len(all)-1, denied:
			s = silent
		}
		gravest = max(gravest, s)
	}
	return gravest
}

// endsStep reports whether two words say that a step is over or in order, as in ProvisioningSucceeded and SchedulingReady.
func endsStep(step, outcome string) bool {
	return strings.HasSuffix(step, "ing") && !slices.Contains([]string{"pending", "waiting", "awaiting"}, step) &&
		(slices.Contains(endWords, outcome) || outcome == "ready" || outcome == "healthy")
}

// provesReady is true of the good meanings that are enough in a state. A milestone is not.
func (s meaning) provesReady() bool { return alive <= s && s <= sound }

func (s meaning) good() bool { return milestone <= s && s <= sound }
