package doctor

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
)

func (d Doctor) checkClaims(ctx context.Context) (summary string, found []Finding, err error) {
	claimed, gaps, err := pause.Client{Objects: d.Objects}.FindClaimed(ctx, pause.Search{})
	if err != nil {
		return "", nil, err
	}
	// List the holders after the claims. Otherwise a Hook or Pause created in between would look deleted.
	holders := sets.New[string]()
	for kind, prefix := range map[string]string{"Hook": claim.HookPrefix, "LocalHook": claim.HookPrefix + match.NameOnObjects("", true), "Pause": claim.PausePrefix} {
		rules, err := d.rules(ctx, kind)
		if err != nil {
			return "", nil, err
		}
		for _, r := range rules {
			holders.Insert(prefix + r.Name)
		}
	}
	found = d.claimFindings(claimed, holders, time.Now())
	if len(gaps) > 0 {
		found = append(found, Finding{State: Warning, Message: "holds may have been missed: " + graph.Summarize(gaps), Cure: "mend those APIs, or run it as an administrator"})
	}
	return fmt.Sprintf("%d objects held, none stuck", len(claimed)), found, nil
}

// claimFindings gives one finding for each holder and root, however large the tree. holders names the Hooks and Pauses that exist.
func (d Doctor) claimFindings(claimed []*unstructured.Unstructured, holders sets.Set[string], now time.Time) (found []Finding) {
	reported := sets.New[claim.Claim]()
	for _, object := range claimed {
		id := kube.IDOf(object)
		record, err := claim.Read(object)
		if unreadable, ok := errors.AsType[claim.RecordError](err); ok {
			found = append(found, Finding{State: Problem, Object: id.String(), Message: unreadable.Cause(), Cure: unreadable.Cure})
		}
		for sw, c := range record.Claims(claim.Any) {
			if override := sw.Override(object); override != nil && !sw.On(object.Object) {
				found = append(found, Finding{
					State: Warning, Object: id.String(), Message: fmt.Sprintf("%s holds it, but %s", c.Holder, override),
					Cure: "stop that writer and pause it again, or use a Pause, which keeps the switch on",
				})
			}
			key := claim.Claim{Holder: c.Holder, Root: c.Root}
			if f := d.claimFinding(c, holders, object.GetDeletionTimestamp() != nil, now); f != nil && !reported.Has(key) {
				reported.Insert(key)
				f.Object = id.String()
				found = append(found, *f)
			}
		}
	}
	return found
}

func (d Doctor) claimFinding(c claim.Claim, holders sets.Set[string], deleted bool, now time.Time) *Finding {
	age := now.Sub(c.Since.Time)
	held := fmt.Sprintf("%s has held it for %s", c.Holder, duration.HumanDuration(age))
	resume := "`" + c.ResumeCommand() + "`"
	switch byRule := c.ByHook() || strings.HasPrefix(c.Holder, claim.PausePrefix); {
	case byRule && !holders.Has(c.Holder) && age > gracePeriod:
		return &Finding{State: Problem, Message: held + ", and no longer exists", Cure: d.cureOperator() + "; `interlock disarm` releases all holds without it"}
	case c.ByMove() && age > d.OlderThan:
		return &Finding{State: Warning, Message: held, Cure: "repeat the `interlock move` to finish it, or add --rollback"}
	case !c.ByCommand():
		return nil // it ends with a run, a Pause or a parent's claim, and those have their own findings
	case deleted:
		return &Finding{State: Warning, Message: held + ", and its deletion may be waiting for that", Cure: resume}
	case age > d.OlderThan:
		return &Finding{State: Warning, Message: held, Cure: "if that is over, " + resume}
	}
	return nil
}
