package readiness

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/expr"
)

// countNouns are what a workload runs several of.
var countNouns = strings.Fields("Replicas Instances Members Nodes Pods Machines Workers Brokers Servers Clusters Shards Components")

// countName finds WorkerReplicas in desiredWorkerReplicas.
var countName = regexp.MustCompile(`^(?:desired|expected|ready)([A-Z].*)`)

// replicaFindings compares the counts that workloads share with the number that was asked for.
func replicaFindings(object node) []finding {
	want, ok := object.number("spec", "replicas")
	if !ok {
		return nil
	}
	want *= max(1, object.count("spec", "shards")) // the counts in status are those of all shards
	status := section{object.child("status"), "$.status", object}
	var findings []finding
	if have := status.count("replicas"); have > want {
		findings = append(findings, finding{meaning: unfinished, field: "$.status.replicas", message: fmt.Sprintf("status.replicas is %d of %d", have, want)})
	}
	return slices.Concat(findings, status.compare(want, done, "readyReplicas", "availableReplicas", "replicasReady"),
		status.compare(want, milestone, "updatedReplicas", "updatedReadyReplicas", "updatedAvailableReplicas"))
}

// countFindings reads the counts that spec.replicas does not cover: a DaemonSet's, and pairs such as members and readyMembers.
func (s section) countFindings() []finding {
	var findings []finding
	if want, ok := s.number("desiredNumberScheduled"); ok {
		findings = append(s.compare(want, done, "numberReady", "numberAvailable"), s.compare(want, milestone, "updatedNumberScheduled")...)
		findings = append(findings, s.compare(0, milestone, "numberUnavailable")...)
	}
	for _, noun := range s.nouns() {
		if want, ok := s.wanted(noun); ok {
			findings = slices.Concat(findings, s.compare(want, done, "ready"+noun, "available"+noun, "healthy"+noun, "reconciled"+noun, lowerFirst(noun)+"Ready"),
				s.compare(want, milestone, "updated"+noun))
		}
	}
	if want, ok := s.firstNumber("desired", "size", "replicas", "total", "all", "desiredCount", "totalCount"); ok && want > 0 {
		findings = append(findings, s.compare(want, done, "ready", "readyCount")...)
	}
	return findings
}

// nouns are countNouns, and whatever else a section counts as desired or as ready.
// Other counts, such as a pool's available addresses, need not be full.
func (s section) nouns() []string {
	nouns := sets.New(countNouns...)
	for key := range s.node {
		if match := countName.FindStringSubmatch(key); match != nil {
			nouns.Insert(match[1])
		}
	}
	return sets.List(nouns)
}

// hasDesiredCount reports whether a field such as desiredReplicas is above zero.
func (s section) hasDesiredCount() bool {
	return slices.ContainsFunc(s.nouns(), func(noun string) bool { return s.count("desired"+noun) > 0 })
}

func lowerFirst(name string) string { return strings.ToLower(name[:1]) + name[1:] }

// wanted is how many of noun there should be. None in status is no answer: it is also what a controller begins with.
func (s section) wanted(noun string) (int64, bool) {
	plain := lowerFirst(noun)
	if want, ok := s.object.number("spec", plain); ok && s.path == "$.status" {
		return want, want > 0 && noun != "Replicas"
	}
	want, _ := s.firstNumber("desired"+noun, "expected"+noun, "matched"+noun, "total"+noun, plain)
	return want, want > 0
}

func (s section) firstNumber(keys ...string) (int64, bool) {
	for _, key := range keys {
		if n, ok := s.number(key); ok {
			return n, true
		}
	}
	return 0, false
}

// compare has a finding for each of the counts that is there. met is what it means if that count is want.
func (s section) compare(want int64, met meaning, keys ...string) []finding {
	var findings []finding
	for _, key := range keys {
		if got, ok := s.number(key); ok {
			f := finding{meaning: met, field: expr.Child(s.path, key)}
			f.message = fmt.Sprintf("%s is %d of %d", shown(f.field), got, want)
			if got != want {
				f.meaning = unfinished
			}
			findings = append(findings, f)
		}
	}
	return findings
}
