package movecmd

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/move"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
)

// moveItem is an item of -o json. State, message and rule are the verdict at the target, once the move is done.
type moveItem struct {
	cmdutil.Object
	Action   move.Action     `json:"action"`
	Reason   string          `json:"reason,omitempty"`
	Problems []string        `json:"problems,omitempty"`
	State    readiness.State `json:"state,omitempty"`
	Message  string          `json:"message,omitempty"`
	Rule     string          `json:"rule,omitempty"`
}

// printMove prints a plan. With verdicts, it adds the state of each object at the target.
func printMove(out io.Writer, f cmdutil.Format, plan *move.Plan, verdicts map[kube.ID]readiness.Verdict) error {
	items := make([]moveItem, len(plan.Entries))
	for i, e := range plan.Entries {
		v := verdicts[e.ID]
		items[i] = moveItem{
			cmdutil.Object{APIVersion: strings.TrimPrefix(e.Group+"/"+e.Version, "/"), Kind: e.Kind, Namespace: e.Namespace, Name: e.Name},
			e.Action, strings.Join(e.Notes, "; "), e.Problems, v.State, v.Message, v.Rule,
		}
	}
	if f != cmdutil.FormatText {
		return cmdutil.PrintItems(out, f, items)
	}
	if len(items) == 0 {
		return nil
	}
	t := cmdutil.NewTable(out)
	row := func(namespace, object, action, state, note string) {
		cells := []string{namespace, object, action, state, note}
		if verdicts == nil {
			cells = slices.Delete(cells, 3, 4)
		}
		t.Row(cells...)
	}
	row("NAMESPACE", "OBJECT", "ACTION", "AT THE TARGET", "NOTE")
	for _, item := range items {
		row(item.Namespace, item.ID().Ref(), string(item.Action), string(item.State), cmp.Or(item.Message, item.Reason))
	}
	return t.Flush()
}

func countActions(plan *move.Plan) string {
	counts := map[move.Action]int{}
	for _, e := range plan.Entries {
		counts[e.Action]++
	}
	return fmt.Sprintf("Move %s, copy %d and leave %d", text.Count(counts[move.Move], "object"), counts[move.Copy], counts[move.Leave])
}
