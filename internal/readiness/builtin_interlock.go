package readiness

import (
	"cmp"
	"slices"

	"interlock.dev/interlock/api/v1alpha1"
)

// Reasons of Ready=False on Interlock's kinds. Any other may be cured from outside the object, so it is a tentative failure.
var (
	passingReasons = []string{"Pausing", "Starting", "Stopping", "NotInEffect", "NoSuchKind", "KindMissing"}
	// Only an edit of the object cures these.
	finalReasons = []string{
		"InvalidExpression", "InvalidTarget", "InvalidRule", "InvalidScript", "InvalidChildren", "NeverHeld", "NeverReported", "Expired",
	}
)

// interlockKind is the rule of Interlock's kinds that have one condition, Ready.
func interlockKind(n node) Verdict {
	switch c := n.condition(v1alpha1.ConditionReady); {
	case !c.exists():
		return newVerdict(Progressing, "Interlock's operator has not reported on it yet")
	case c.holds():
		return newVerdict(Ready, "%s", c)
	case slices.Contains(finalReasons, c.reason()):
		return newVerdict(Failed, "%s", c)
	case c.fails() && !slices.Contains(passingReasons, c.reason()):
		return failing("%s", c)
	default:
		return newVerdict(Progressing, "%s", c)
	}
}

func hookRun(n node) Verdict {
	phase, message := v1alpha1.Phase(n.text("status", "phase")), n.text("status", "message")
	switch cancelled := n.text("status", "cancelled"); {
	case cancelled != "":
		return newVerdict(Failed, "%s", joined(": ", "was cancelled ("+cancelled+")", message))
	case phase == v1alpha1.PhasePassed:
		return newVerdict(Ready, "%s", cmp.Or(message, "has passed"))
	case int64(len(n.list("spec", "decisions"))) > n.count("status", "observedDecisions"):
		// A skip or a retry reopens a refused run.
		return newVerdict(Progressing, "Interlock's operator has not acted on the latest decision yet")
	case phase == v1alpha1.PhaseRefused:
		return newVerdict(Failed, "%s", cmp.Or(message, "was refused"))
	}
	return newVerdict(Progressing, "%s", cmp.Or(message, "is running"))
}
