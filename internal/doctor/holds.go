package doctor

import (
	"context"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/duration"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
)

func (e exam) checkHolds(ctx context.Context) (fine string, found []Finding, err error) {
	held, gaps, err := pause.Client{Objects: e.Objects}.FindClaimed(ctx, pause.Search{})
	if err != nil {
		return "", nil, err
	}
	// Read afterwards, so that a holder which has just come is known.
	holders := sets.New[string]()
	for kind, prefix := range map[string]string{"Hook": claim.HookPrefix, "Pause": claim.PausePrefix} {
		rules, err := e.rules(ctx, kind)
		if err != nil {
			return "", nil, err
		}
		for _, r := range rules {
			holders.Insert(prefix + r.Name)
		}
	}
	found = e.judgeHolds(held, holders, time.Now())
	if len(gaps) > 0 {
		found = append(found, Finding{State: Warning, Message: "holds may have been missed: " + graph.Summarize(gaps), Cure: "mend those APIs, or run it as an administrator"})
	}
	return fmt.Sprintf("%d objects held, none stuck", len(held)), found, nil
}

// judgeHolds speaks once of each holder and root, however large the tree. holders has those of the Hooks and Pauses that exist.
func (e exam) judgeHolds(held []*unstructured.Unstructured, holders sets.Set[string], now time.Time) (found []Finding) {
	told := sets.New[claim.Claim]()
	for _, object := range held {
		id := kube.IDOf(object)
		record, err := claim.Read(object)
		if err != nil {
			cause, cure, _ := strings.Cut(err.Error(), "; ")
			found = append(found, Finding{State: Problem, Object: id.String(), Message: cause, Cure: cure})
		}
		for sw, c := range record.Claims(claim.Any) {
			if override := sw.Override(object); override != nil && !sw.On(object.Object) {
				found = append(found, Finding{
					State: Warning, Object: id.String(), Message: fmt.Sprintf("%s holds it, but %s", c.Holder, override),
					Cure: "stop that writer and pause it again, or use a Pause, which keeps the switch on",
				})
			}
			key := claim.Claim{Holder: c.Holder, Root: c.Root}
			if f := e.judgeClaim(c, holders, object.GetDeletionTimestamp() != nil, now); f != nil && !told.Has(key) {
				told.Insert(key)
				f.Object = id.String()
				found = append(found, *f)
			}
		}
	}
	return found
}

func (e exam) judgeClaim(c claim.Claim, holders sets.Set[string], deleted bool, now time.Time) *Finding {
	age := now.Sub(c.Since.Time)
	held := fmt.Sprintf("%s has held it for %s", c.Holder, duration.HumanDuration(age))
	resume := "`" + c.ResumeCommand() + "`"
	switch byRule := c.ByHook() || strings.HasPrefix(c.Holder, claim.PausePrefix); {
	case byRule && !holders.Has(c.Holder) && age > slack:
		return &Finding{State: Problem, Message: held + ", and no longer exists", Cure: e.cureOperator() + "; `interlock disarm` releases all holds without it"}
	case c.ByMove() && age > e.Patience:
		return &Finding{State: Warning, Message: held, Cure: "repeat the `interlock move` to finish it, or add --rollback"}
	case !c.ByCommand():
		return nil // it ends with a run, a Pause or a parent's own hold, which are judged apart
	case deleted:
		return &Finding{State: Warning, Message: held + ", and its deletion may be waiting for that", Cure: resume}
	case age > e.Patience:
		return &Finding{State: Warning, Message: held, Cure: "if that is over, " + resume}
	}
	return nil
}
