package admincmd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

type profilesOptions struct {
	all    bool
	rules  cmdutil.RuleFiles
	output cmdutil.Format
}

func Profiles(a *cmdutil.App) *cobra.Command {
	var o profilesOptions
	cmd := &cobra.Command{
		Use:   "profiles [TYPE]...",
		Short: "Show what Interlock knows about each kind, and from where",
		Long: `Show what Interlock knows about each kind that the cluster serves: its readiness rule, its pause and stop
switches, how its children and references are found, and whose verdicts are reported.

Each comes from the first of these that has it: --rules, the cluster's Profiles, the catalogue.
Readiness falls back on a built-in rule, or on the generic one.`,
		Example:           a.Examples("profiles", "profiles deploy job", "profiles --all --rules profiles/ -o json"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runProfiles(ctx, a, o, args) }),
	}
	cmd.Flags().BoolVar(&o.all, "all", false, "Also show the kinds about which nothing particular is known")
	o.rules.AddFlag(cmd)
	o.output.AddFlag(cmd)
	return cmd
}

func runProfiles(ctx context.Context, a *cmdutil.App, o profilesOptions, types []string) error {
	rules, err := a.ReadRules(ctx, o.rules, cmdutil.Selection{})
	if err != nil {
		return err
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	resources, err := a.ResourcesOf(ctx, c, types)
	if err != nil {
		return err
	}
	set, err := a.Profiles(ctx, c, rules)
	if err != nil {
		return err
	}
	var items []profile.Effective
	for _, r := range resources {
		if item := set.Effective(ctx, r, readiness.CheckReady, readiness.Fallback); item.Specific || o.all || len(types) > 0 {
			items = append(items, item)
		}
	}
	if o.output != cmdutil.FormatText {
		return cmdutil.PrintItems(a.Out, o.output, items)
	}
	return printKinds(a, items)
}

func switchDetail(s profile.EffectiveSwitch) string {
	value, _ := json.Marshal(s.Value) // it came from JSON
	parts := []string{fmt.Sprintf("%s=%s", s.Switch, value), "not acknowledged", "on delete: " + string(s.OnDelete)}
	if s.Varies {
		parts[0] += " on some objects"
	}
	if s.Acknowledged {
		parts[1] = "acknowledged"
	}
	if s.Effect != "" {
		parts = append(parts, s.Effect)
	}
	if s.OnResume != "" {
		parts = append(parts, s.OnResume)
	}
	return strings.Join(parts, "; ")
}

func printKinds(a *cmdutil.App, items []profile.Effective) error {
	t := cmdutil.NewTable(a.Out)
	t.Row("KIND", "SECTION", "FROM", "DETAIL")
	for _, item := range items {
		row := func(name string, section profile.EffectiveSection, detail string) {
			if section.Error != "" {
				detail = "BROKEN: " + section.Error
			}
			if section.Source != "" {
				t.Row(schema.GroupKind{Group: item.Group, Kind: item.Kind}.String(), name, section.Source, detail)
			}
		}
		row("ready", item.Ready, "")
		row("pause", item.Pause.EffectiveSection, switchDetail(item.Pause))
		row("stop", item.Stop.EffectiveSection, switchDetail(item.Stop))
		row("children", item.Children, "")
		row("references", item.References, "")
		row("move", item.Move, "")
		row("release", item.Release, "")
		row("report", item.Report.EffectiveSection, string(item.Report.Objects))
	}
	return t.Flush()
}
