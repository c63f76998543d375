package pausecmd

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/wait"
)

// outputItem is an item of -o json.
type outputItem struct {
	cmdutil.Object
	State    pause.State       `json:"state"`
	Message  string            `json:"message"`
	Root     kube.ID           `json:"root"`
	Depth    int               `json:"depth"`
	Switch   string            `json:"switch,omitempty"`
	OnDelete v1alpha1.OnDelete `json:"onDelete,omitempty"`

	ResumeWarning string `json:"resumeWarning,omitempty"`
}

// printItems draws items as trees if they know their children, and otherwise as a list.
func printItems(a *cmdutil.App, f cmdutil.Format, items []*pause.Item) error {
	if f != cmdutil.FormatText {
		flat := make([]outputItem, len(items))
		for i, item := range items {
			flat[i] = outputItem{cmdutil.ObjectOf(item.Object), item.State, item.Message, item.Root, item.Depth, "", "", item.ResumeWarning}
			if item.Switch != nil {
				flat[i].Switch, flat[i].OnDelete = item.Switch.String(), item.Switch.OnDelete
			}
		}
		return cmdutil.PrintItems(a.Out, f, flat)
	}
	below := sets.New[*pause.Item]()
	for _, item := range items {
		below.Insert(item.Children...)
	}
	return cmdutil.PrintStates(a.Out, rowsOf(slices.DeleteFunc(slices.Clone(items), below.Has)), false, false)
}

// rowsOf converts items for the table that the command status prints.
func rowsOf(items []*pause.Item) (rows []wait.Item) {
	for _, item := range items {
		if o := item.Object; item.State != "" {
			rows = append(rows, wait.Item{
				APIVersion: o.GetAPIVersion(), Kind: o.GetKind(), Namespace: o.GetNamespace(), Name: o.GetName(),
				State: readiness.State(item.State), Message: item.Message, Children: rowsOf(item.Children),
			})
		}
	}
	return rows
}

func reportGaps(a *cmdutil.App, gaps []graph.Gap) {
	if len(gaps) > 0 {
		a.Warnf("objects may have been missed: %s", graph.Summarize(gaps))
	}
}

// warnOfResume gives each warning once, with the objects that it is about.
func warnOfResume(a *cmdutil.App, items []*pause.Item) {
	said := sets.New("")
	for _, item := range items {
		if warning := item.ResumeWarning; !said.Has(warning) {
			said.Insert(warning)
			a.Warnf("%s: %s.", someOf(items, func(i *pause.Item) bool { return i.ResumeWarning == warning }), text.Line(warning))
		}
	}
}

// someOf names a few of the items that match, and counts the rest. It is empty if none does.
func someOf(items []*pause.Item, match func(*pause.Item) bool) string {
	const named = 3
	var names []string
	for _, item := range items {
		if match(item) {
			names = append(names, kube.IDOf(item.Object).String())
		}
	}
	if len(names) > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:named], ", "), len(names)-named)
	}
	return strings.Join(names, ", ")
}

// failuresOf keeps one error for each exit code, since the table already shows all errors.
func failuresOf(items []*pause.Item) (failed cmdutil.Failures) {
	codes := sets.New[int]()
	for _, item := range items {
		if item.Err != nil && !codes.Has(cmdutil.Classify(item.Err).Code) {
			codes.Insert(cmdutil.Classify(item.Err).Code)
			failed = append(failed, item.Err)
		}
	}
	return failed
}

func printTotals(a *cmdutil.App, items []*pause.Item, dry cmdutil.DryRun) {
	counts := map[pause.State]int{}
	for _, item := range items {
		counts[item.State]++
	}
	if len(items) > 0 {
		a.Notef("%s%s.", cmdutil.CountStates(counts), dry.Suffix())
	}
}
