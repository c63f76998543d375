package readiness

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"interlock.dev/interlock/internal/expr"
)

// maxDepth is how far below status the parts of an object are looked for.
const maxDepth = 2

// partFindings reads a status that only has an entry for each of its parts, as a route has for each parent.
func (s section) partFindings(depth int) []finding {
	if depth == 0 {
		return nil
	}
	read := func(part section) []finding {
		if findings := part.findings(); len(findings) > 0 {
			return findings
		}
		return part.partFindings(depth - 1)
	}
	var all []finding
	for _, key := range s.presentKeys() {
		if fields := s.child(key); fields != nil {
			part := section{fields, expr.Child(s.path, key), s.object}
			findings := read(part)
			if len(findings) == 0 && part.hasDesiredCount() { // its ready count is left out while that is zero
				findings = append(findings, part.notReported())
			}
			all = append(all, findings...)
		}
		var reported, awaited []finding
		for _, entry := range s.entries(key) {
			findings := read(entry)
			reported = append(reported, findings...)
			if !slices.ContainsFunc(findings, func(f finding) bool { return f.meaning != silent }) {
				awaited = append(awaited, entry.notReported())
			}
		}
		if len(reported) > 0 {
			all = slices.Concat(all, reported, awaited)
		}
	}
	return all
}

// notReported is the finding on a part whose controller has written nothing about it yet.
func (s section) notReported() finding {
	return finding{meaning: unfinished, field: s.path, message: shown(s.path) + " has not reported yet"}
}

// partProblems are the problems in the parts of a status, which its own conditions often leave out.
// A word that is not known is none: a member's state may well be Leader.
func (s section) partProblems() []finding {
	var all []finding
	for _, key := range s.presentKeys() {
		for _, entry := range s.entries(key) {
			all = append(all, entry.findings()...)
		}
		fields := s.child(key)
		if fields == nil {
			continue
		}
		part := section{fields, expr.Child(s.path, key), s.object}
		all = append(all, part.findings()...)
		if namesState(key) || namesState(strings.TrimSuffix(key, "es")) {
			all = append(all, part.partFindings(1)...)
		}
	}
	return slices.DeleteFunc(all, func(f finding) bool { return f.vague || f.meaning != unfinished && f.meaning != wrong })
}

func (s section) entries(key string) []section {
	if key == "conditions" {
		return nil
	}
	var entries []section
	for i, fields := range s.list(key) {
		entries = append(entries, section{fields, expr.Child(s.path, key) + "[" + strconv.Itoa(i) + "]", s.object})
	}
	return entries
}

// presentKeys are the sorted fields of a section, except those that describe a past or a desired state.
func (s section) presentKeys() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(s.node)), func(key string) bool {
		return slices.ContainsFunc([]string{"last", "previous", "recent", "desired", "target"}, func(word string) bool {
			return strings.HasPrefix(key, word)
		}) || slices.ContainsFunc([]string{"history", "transitions", "timestamps", "events"}, func(word string) bool {
			return strings.HasSuffix(strings.ToLower(key), word)
		})
	})
}
