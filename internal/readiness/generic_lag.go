package readiness

import (
	"fmt"
	"strings"
)

var (
	// generationFields are other controllers' names for observedGeneration.
	generationFields = strings.Fields(`lastObservedGeneration reconciledGeneration lastReconciledGeneration
		appliedGeneration lastAppliedGeneration syncedGeneration lastSyncedGeneration processedGeneration lastProcessedGeneration`)
	// rolloutNouns are what a status names twice during a rollout, as a StatefulSet's does in currentRevision and updateRevision.
	rolloutNouns = strings.Fields("Revision Version Image Hash")
)

// lagFindings are the signs that a change has not arrived yet, whatever the states and conditions say.
// They can hold an object back, but their absence proves nothing.
func (s section) lagFindings() []finding {
	var findings []finding
	lag := func(key, format string, args ...any) {
		field := s.path + "." + key
		findings = append(findings, finding{meaning: unfinished, field: field, message: shown(field) + " is " + fmt.Sprintf(format, args...)})
	}
	generation := s.object.count("metadata", "generation")
	for _, key := range generationFields {
		if seen, ok := s.number(key); ok && seen < generation {
			lag(key, "%d, and the object is at generation %d", seen, generation)
		}
	}
	for _, noun := range rolloutNouns {
		for _, prefix := range []string{"desired", "target", "update"} {
			if have, want := s.text("current"+noun), s.text(prefix+noun); have != "" && want != "" && have != want {
				lag("current"+noun, "%q, and %s is %q", have, prefix+noun, want)
			}
		}
	}
	for _, noun := range countNouns {
		for _, prefix := range []string{"unavailable", "unready", "notReady", "unhealthy"} {
			if n := s.count(prefix + noun); n > 0 {
				lag(prefix+noun, "%d", n)
			}
		}
	}
	// A status that is modelled on the Deployment's leaves out a count of zero.
	if s.count("updatedReplicas") > 0 && !s.has("readyReplicas") && !s.has("availableReplicas") && !s.has("updatedReadyReplicas") && !s.summary().holds() {
		lag("readyReplicas", absent)
	}
	return findings
}
