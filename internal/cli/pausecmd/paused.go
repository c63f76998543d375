package pausecmd

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/text"
)

type pausedOptions struct {
	cmdutil.Selection
	holder string
	output cmdutil.Format
}

func Paused(a *cmdutil.App) *cobra.Command {
	var o pausedOptions
	cmd := &cobra.Command{
		Use:   "paused",
		Short: "Show who holds what, since when and why",
		Long: `Show who holds what, since when and why, in the current namespace and among cluster-scoped objects.

A hold whose switch someone else has turned off is Undone.`,
		Example: a.Examples("paused -A", "paused --holder upgrade -o json"),
		Args:    cobra.NoArgs,
		RunE:    cmdutil.Action(func(ctx context.Context, _ []string) error { return runPaused(ctx, a, o) }),
	}
	o.AddAllNamespacesFlag(cmd)
	o.output.AddFlag(cmd)
	cmd.Flags().StringVar(&o.holder, "holder", "", "Show only this holder's")
	return cmd
}

// pausedItem is one claim on one object, and an item of -o json.
type pausedItem struct {
	cmdutil.Object
	// State is Held, or Undone if the switch is off.
	State   string    `json:"state"`
	Message string    `json:"message"`
	Switch  string    `json:"switch"`
	Holder  string    `json:"holder"`
	Root    kube.ID   `json:"root"`
	User    string    `json:"user"`
	Reason  string    `json:"reason"`
	Since   time.Time `json:"since"`
}

func runPaused(ctx context.Context, a *cmdutil.App, o pausedOptions) error {
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	search := pause.Search{Namespace: c.Namespace}
	if o.AllNamespaces {
		search.Namespace = ""
	}
	claimed, gaps, err := pause.Client{Objects: c.Objects}.FindClaimed(ctx, search)
	if err != nil {
		return err
	}
	var items []pausedItem
	var failed cmdutil.Failures
	for _, object := range claimed {
		record, err := claim.Read(object)
		if err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", kube.IDOf(object), err))
		}
		for sw, cl := range record.Claims(func(c claim.Claim) bool { return o.holder == "" || c.Holder == o.holder }) {
			items = append(items, pausedItemOf(object, sw, cl))
		}
	}
	if o.output != cmdutil.FormatText {
		err = cmdutil.PrintItems(a.Out, o.output, items)
	} else {
		err = printPaused(a, items, o.AllNamespaces)
	}
	if err != nil {
		return err
	}
	reportGaps(a, gaps)
	return failed.OrNil()
}

func pausedItemOf(object *unstructured.Unstructured, sw *claim.ClaimedSwitch, c claim.Claim) pausedItem {
	item := pausedItem{
		Object: cmdutil.ObjectOf(object), State: "Held", Switch: sw.String(), Holder: c.Holder, Root: c.Root, User: c.User, Reason: c.Reason, Since: c.Since.UTC(),
	}
	if object.GetDeletionTimestamp() != nil {
		item.Message = "it is being deleted, which may wait until it is resumed"
	}
	if override := sw.Override(object); override != nil && !sw.On(object.Object) {
		item.State, item.Message = "Undone", override.String()
	}
	return item
}

func printPaused(a *cmdutil.App, items []pausedItem, allNamespaces bool) error {
	if len(items) == 0 {
		if allNamespaces {
			a.Notef("Nothing is held.")
		} else {
			a.Notef("Nothing is held here. For every namespace, add -A.")
		}
		return nil
	}
	t, now := cmdutil.NewTable(a.Out).HideFirst(1, !allNamespaces), time.Now()
	t.Row("NAMESPACE", "OBJECT", "STATE", "HOLDER", "ROOT", "USER", "SINCE", "REASON")
	for _, i := range items {
		t.Row(i.Namespace, i.ID().Ref(), i.State, i.Holder, i.Root.String(), i.User, text.Relative(i.Since, now), i.Reason)
	}
	err := t.Flush()
	for _, i := range items {
		if i.Message != "" {
			a.Warnf("%s: %s.", i.ID(), i.Message)
		}
	}
	if slices.ContainsFunc(items, func(i pausedItem) bool { return strings.HasPrefix(i.Holder, claim.HookPrefix) }) {
		a.Notef("%s", hookClaimAdvice(a))
	}
	return err
}
