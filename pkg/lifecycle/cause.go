package lifecycle

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
)

// cause is one thing that keeps an object paused, and how to lift it.
type cause struct{ by, cure string }

// causesOn returns what keeps the switch on in object, which is the reconciled one or its Cluster.
func causesOn(object *unstructured.Unstructured, setting profile.Setting) (causes []cause) {
	if object == nil || !setting.On(object.Object) {
		return nil
	}
	record, _ := claim.Read(object) // with a damaged record, the switch itself is the cause
	byHand := false
	for held, c := range record.Claims(claim.Any) {
		if held.String() == setting.String() {
			causes = append(causes, causeOf(c))
			byHand = byHand || held.WasOn() || held.Override(object) != nil
		}
	}
	if byHand || len(causes) == 0 {
		causes = append(causes, cause{fmt.Sprintf("%s of %s", setting, kube.IDOf(object)), "remove " + setting.String()})
	}
	return causes
}

func causeOf(cl claim.Claim) cause {
	c := cause{by: fmt.Sprintf("holder %s of %s", cl.Holder, cl.Root)}
	if cl.Reason != "" {
		c.by += fmt.Sprintf(" (%q)", clip(cl.Reason, 100))
	}
	switch {
	case strings.HasPrefix(cl.Holder, holderPrefix):
		c.cure = fmt.Sprintf("resume %s (if it is gone, run `%s`)", cl.Root, cl.ResumeCommand())
	case cl.ByHook():
		c.cure = "let its run pass (see `interlock runs`)"
	case !cl.ByCommand(): // an object of the operator's, which would claim the switch again
		c.cure = "end or delete " + cl.Holder
	default:
		c.cure = fmt.Sprintf("run `%s`", cl.ResumeCommand())
	}
	return c
}
