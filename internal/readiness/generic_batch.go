package readiness

import (
	"slices"
	"strings"
)

var (
	// batchNouns end the names of kinds that run to an end, unless a schedule makes them run again.
	batchNouns = strings.Fields(`job run task workflow build backup restore migration import export test experiment execution scan analysis operation
		request upgrade promotion clone upload download transfer dump recovery repair rebalance restart switchover benchmark trial maintenance session snapshot`)
	scheduleWords = strings.Fields("cron scheduled schedule recurring periodic scaled")
	// batchFields are what such kinds copy from the spec of a Job.
	batchFields = strings.Fields("backoffLimit completions ttlSecondsAfterFinished activeDeadlineSeconds")
	endTimes    = strings.Fields("completionTime completionTimestamp completedAt finishTime finishTimestamp finishedAt")
	endWords    = strings.Fields("complete completed succeed succeeded success successful finished done passed")
)

// runsToAnEnd guesses whether an object is like a Job, which is not done merely because it is up.
func (s *subject) runsToAnEnd() bool {
	name := words(s.GetKind())
	if len(name) == 0 || s.has("spec", "schedule") || slices.ContainsFunc(name, func(word string) bool { return slices.Contains(scheduleWords, word) }) {
		return false
	}
	underWay := s.has("status", "progress") && !strings.HasPrefix(s.text("status", "progress"), "100")
	return slices.Contains(batchNouns, name[len(name)-1]) || underWay ||
		slices.ContainsFunc(batchFields, func(field string) bool { return s.has("spec", field) })
}

// said lists a section's states and true conditions, in lower case.
func (s section) said() []string {
	var said []string
	for _, key := range s.presentKeys() {
		if namesState(key) && s.text(key) != "" {
			said = append(said, strings.TrimPrefix(strings.ToLower(s.text(key)), key+"_")) // as in state: STATE_RUNNING
		}
	}
	for _, c := range s.currentConditions() {
		if c.holds() {
			said = append(said, strings.ToLower(c.kind()))
		}
	}
	return said
}

func (s section) hasEnded() bool {
	return slices.ContainsFunc(endTimes, func(key string) bool { return s.text(key) != "" }) ||
		slices.ContainsFunc(s.said(), func(word string) bool { return slices.Contains(endWords, word) })
}

// stillRunning reports whether a status shows work under way, and no end.
func (s section) stillRunning() bool {
	said := s.said()
	if len(said) == 0 {
		for _, key := range s.presentKeys() {
			said = append(said, section{node: s.child(key)}.said()...)
		}
	}
	onlyAccepted := slices.Contains(said, "accepted") && !slices.ContainsFunc(said, func(word string) bool { return vocabulary[word] == done })
	return !s.hasEnded() && (onlyAccepted || slices.Contains(said, "running") || slices.Contains(said, "active") ||
		s.count("active") > 0 || s.isTrue("active") || len(s.countFindings()) > 0 || s.count("readyReplicas") > 0 || s.count("availableReplicas") > 0)
}
