package report

import (
	"maps"
	"strconv"

	"interlock.dev/interlock/internal/readiness"
)

// The values of kapp's reconcile-state.
const (
	stateOK      = "ok"
	stateFail    = "fail"
	stateOngoing = "ongoing"
)

// report is the three annotations. An empty field is an absent one, so the zero report is none.
type report struct{ state, info, generation string }

// pending is the report on a change that has not been judged. Its generation is no number, since some kinds
// have no generation, and a change to a rule annotation need not raise it.
var pending = report{state: stateOngoing, generation: "pending"}

// reportOf reports fail only for a failure that is not tentative, since readers stop waiting at fail.
func reportOf(v readiness.Verdict, generation int64) report {
	r := report{stateOngoing, v.Message, strconv.FormatInt(generation, 10)}
	switch {
	case v.State == readiness.Ready:
		r.state = stateOK
	case v.State == readiness.Failed && !v.Tentative:
		r.state = stateFail
	}
	return r
}

// reportIn returns our report. A state without a reported generation is someone else's.
func reportIn(annotations map[string]string) report {
	if _, ours := annotations[readiness.ReportedAnnotation]; !ours {
		return report{}
	}
	return report{annotations[readiness.StateAnnotation], annotations[readiness.InfoAnnotation], annotations[readiness.ReportedAnnotation]}
}

func (r report) annotations() map[string]string {
	return map[string]string{readiness.StateAnnotation: r.state, readiness.InfoAnnotation: r.info, readiness.ReportedAnnotation: r.generation}
}

// onto returns a copy of annotations with r in place of any other report.
func (r report) onto(annotations map[string]string) map[string]string {
	merged := map[string]string{}
	maps.Copy(merged, annotations)
	for key, value := range r.annotations() {
		merged[key] = value
		if value == "" {
			delete(merged, key)
		}
	}
	return merged
}
