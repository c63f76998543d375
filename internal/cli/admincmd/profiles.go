package admincmd

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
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

// kindItem is what is known about one kind, and an item of -o json.
type kindItem struct {
	Group    string      `json:"group"`
	Kind     string      `json:"kind"`
	Resource string      `json:"resource"`
	Ready    sectionItem `json:"ready"`
	Pause    switchItem  `json:"pause,omitzero"`
	Stop     switchItem  `json:"stop,omitzero"`
	Children sectionItem `json:"children,omitzero"`
	Report   reportItem  `json:"report,omitzero"`

	References sectionItem `json:"references,omitzero"`
	Move       sectionItem `json:"move,omitzero"`

	// particular is false if all that is known holds for any kind.
	particular bool
}

type sectionItem struct {
	// Source is worded as in status --explain.
	Source string `json:"source"`
	// Error is set if the section is broken.
	Error string `json:"error,omitempty"`
}

type switchItem struct {
	sectionItem
	Switch string `json:"switch,omitempty"`
	Value  any    `json:"value,omitempty"`
	// Varies is set if only some objects of the kind have the switch.
	Varies       bool              `json:"varies"`
	Acknowledged bool              `json:"acknowledged"`
	Freezes      []v1alpha1.Change `json:"freezes,omitempty"`
	Effect       string            `json:"effect,omitempty"`
	OnDelete     v1alpha1.OnDelete `json:"onDelete,omitempty"`
	OnResume     string            `json:"onResume,omitempty"`
}

type reportItem struct {
	sectionItem
	Objects v1alpha1.Report `json:"objects"`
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
	client, err := c.Objects()
	if err != nil {
		return err
	}
	resources, err := a.ResourcesOf(ctx, client, types)
	if err != nil {
		return err
	}
	set, err := a.Profiles(ctx, client, rules)
	if err != nil {
		return err
	}
	var items []kindItem
	for _, r := range resources {
		if item := kindItemOf(ctx, set, r); item.particular || o.all || len(types) > 0 {
			items = append(items, item)
		}
	}
	if o.output != cmdutil.FormatText {
		return cmdutil.PrintItems(a.Out, o.output, items)
	}
	return printKinds(a, items)
}

func kindItemOf(ctx context.Context, set *profile.Set, r kube.Resource) kindItem {
	item, sample := kindItem{Group: r.Group, Kind: r.Kind, Resource: r.Resource}, &unstructured.Unstructured{}
	sample.SetGroupVersionKind(r.GroupVersion().WithKind(r.Kind))
	find := func(section profile.Section) *profile.Profile {
		p, _ := set.Find(section, sample, func() ([]string, error) { return r.Categories, nil }) // only that could fail
		return p
	}
	if p := find(profile.Ready); p != nil {
		item.Ready, item.particular = sectionItemOf(p, readiness.CheckReady(p)), true
	} else {
		item.Ready.Source, item.particular = readiness.Fallback(r.GroupKind())
	}
	item.Pause = switchItemOf(ctx, find(profile.Pause), (*profile.Profile).PauseSwitch, sample)
	item.Stop = switchItemOf(ctx, find(profile.Stop), (*profile.Profile).StopSwitch, sample)
	if p := find(profile.Children); p != nil {
		_, err := p.Relations()
		item.Children = sectionItemOf(p, err)
	}
	if p := find(profile.References); p != nil {
		_, err := p.Needs()
		item.References = sectionItemOf(p, err)
	}
	if p := find(profile.Move); p != nil {
		_, err := p.MoveCondition()
		item.Move = sectionItemOf(p, err)
	}
	if p := find(profile.Report); p != nil {
		item.Report = reportItem{sectionItemOf(p, nil), p.Spec.Report}
	}
	item.particular = item.particular || item.Pause.Source+item.Stop.Source+item.Children.Source+item.References.Source+item.Move.Source+item.Report.Source != ""
	return item
}

func sectionItemOf(p *profile.Profile, err error) sectionItem {
	if err != nil {
		return sectionItem{p.String(), err.Error()}
	}
	return sectionItem{Source: p.String()}
}

// switchItemOf is zero if no object of sample's kind has the switch.
func switchItemOf(ctx context.Context, p *profile.Profile, compile func(*profile.Profile) (*profile.Switch, error), sample *unstructured.Unstructured) switchItem {
	if p == nil {
		return switchItem{}
	}
	sw, err := compile(p)
	applies := true
	if err == nil && !sw.Varies() {
		applies, err = sw.Applies(ctx, sample)
	}
	switch {
	case err != nil:
		return switchItem{sectionItem: sectionItemOf(p, err)}
	case !applies:
		return switchItem{}
	}
	return switchItem{sectionItemOf(p, nil), sw.String(), sw.Value, sw.Varies(), sw.Acknowledges(), sw.Freezes, sw.Effect, sw.OnDelete, sw.OnResume}
}

func (s switchItem) detail() string {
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

func printKinds(a *cmdutil.App, items []kindItem) error {
	t := cmdutil.NewTable(a.Out)
	t.Row("KIND", "SECTION", "FROM", "DETAIL")
	for _, item := range items {
		row := func(name string, section sectionItem, detail string) {
			if section.Error != "" {
				detail = "BROKEN: " + section.Error
			}
			if section.Source != "" {
				t.Row(schema.GroupKind{Group: item.Group, Kind: item.Kind}.String(), name, section.Source, detail)
			}
		}
		row("ready", item.Ready, "")
		row("pause", item.Pause.sectionItem, item.Pause.detail())
		row("stop", item.Stop.sectionItem, item.Stop.detail())
		row("children", item.Children, "")
		row("references", item.References, "")
		row("move", item.Move, "")
		row("report", item.Report.sectionItem, string(item.Report.Objects))
	}
	return t.Flush()
}
