package lifecycle

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/hold"
	"interlock.dev/interlock/internal/profile"
)

// cause is one thing that keeps an object paused, and how to lift it.
type cause struct{ by, cure string }

// causesOn returns what keeps the switch on in object, which is the reconciled one or its Cluster.
func causesOn(object *unstructured.Unstructured, setting profile.Setting) (causes []cause) {
	if object == nil || !setting.On(object.Object) {
		return nil
	}
	record, _ := hold.Read(object) // with a damaged record, the switch itself is the cause
	byHand := false
	for held, claim := range record.Claims(hold.Any) {
		if held.String() == setting.String() {
			causes = append(causes, causeOf(claim))
			byHand = byHand || held.WasOn() || held.Override(object) != nil
		}
	}
	if byHand || len(causes) == 0 {
		causes = append(causes, cause{fmt.Sprintf("%s of %s", setting, hold.IDOf(object)), "remove " + setting.String()})
	}
	return causes
}

func causeOf(claim hold.Claim) cause {
	c := cause{by: fmt.Sprintf("holder %s of %s", claim.Holder, claim.Root)}
	if claim.Reason != "" {
		c.by += fmt.Sprintf(" (%q)", clip(claim.Reason, 100))
	}
	switch {
	case strings.HasPrefix(claim.Holder, holderPrefix):
		c.cure = fmt.Sprintf("resume %s (if it is gone, run `%s`)", claim.Root, claim.ResumeCommand())
	case claim.ByHook():
		c.cure = "let its run pass (see `interlock runs`)"
	case !claim.ByCommand(): // an object of the operator's, which would take its hold again
		c.cure = "end or delete " + claim.Holder
	default:
		c.cure = fmt.Sprintf("run `%s`", claim.ResumeCommand())
	}
	return c
}
