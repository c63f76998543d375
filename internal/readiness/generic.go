package readiness

import (
	"context"
	"slices"
)

// maxFields keeps the explanation of an object with many parts short.
const maxFields = 16

// finding is what one field says.
type finding struct {
	meaning meaning
	field   string
	message string
	// vague marks a state that holds the object back only because its word is not known.
	vague bool
}

// speaks reports whether a finding is enough for a verdict.
func (f finding) speaks() bool { return f.meaning > alive && !f.vague }

// section is status, or a part of it that reports in the same way.
type section struct {
	node
	path   string
	object node
}

// generic judges a kind that has no rule. It collects findings from status, and the worst one decides.
func generic(ctx context.Context, s *subject) Verdict {
	if v, ok := s.askedToPause(); ok {
		return v
	}
	status := section{s.child("status"), "$.status", s.node}
	if len(status.node) == 0 {
		return withoutStatus(ctx, s)
	}
	findings := append(status.findings(), replicaFindings(s.node)...)
	if len(findings) == 0 {
		findings = append(status.partFindings(maxDepth), status.addressFindings()...)
	} else {
		findings = append(findings, status.partProblems()...)
	}
	if !slices.ContainsFunc(findings, finding.speaks) {
		findings = append(findings, status.fallbackFindings()...)
	}
	v := conclude(slices.Concat(findings, status.troubleFindings(), status.lagFindings()))
	if v.State == Ready && s.runsToAnEnd() && status.stillRunning() {
		v.State, v.Message = Progressing, "is running, and has not completed: "+v.Message
	}
	return v
}

// withoutStatus distinguishes a kind that has no status from an object that no controller has seen yet.
func withoutStatus(ctx context.Context, s *subject) Verdict {
	v := newVerdict(Progressing, "has no status yet")
	if statusless, err := s.kinds.Statusless(ctx, s.GroupVersionKind()); err != nil {
		v.Message += ", and whether its kind has one cannot be told: " + err.Error()
	} else if statusless {
		v = newVerdict(Ready, "exists, and its kind has no status")
	}
	v.Fields = []string{"$.status"}
	return v
}

func (s section) findings() []finding {
	return slices.Concat(s.conditionFindings(), s.fieldFindings(), s.countFindings())
}

// addressFindings reads a status that is copied from the Ingress's.
func (s section) addressFindings() []finding {
	if len(s.list("loadBalancer", "ingress")) == 0 {
		return nil
	}
	return []finding{{meaning: done, field: "$.status.loadBalancer.ingress", message: "has an address"}}
}

func conclude(findings []finding) Verdict {
	var worst finding
	var fields []string
	for _, f := range findings {
		if f.meaning > worst.meaning {
			worst = f
		}
		if len(fields) < maxFields && !slices.Contains(fields, f.field) {
			fields = append(fields, f.field)
		}
	}
	v := Verdict{State: Progressing, Message: worst.message, Fields: fields}
	switch worst.meaning {
	case silent, milestone, alive:
		v.Message = "nothing in its status says that it is ready; if it is, its kind needs a Profile"
		v.Fields = append(fields, "$.status")
		return v
	case done, sound:
		v.State = Ready
	case unknown:
		v.State = Unknown
	case wrong, stalled:
		v.State, v.Tentative = Failed, worst.meaning == wrong
	case paused:
		v.State = Suspended
	}
	if !slices.Contains(fields, worst.field) {
		v.Fields = append(fields, worst.field)
	}
	return v
}

// shown is a JSONPath as a message spells it.
func shown(path string) string { return path[len("$."):] }
