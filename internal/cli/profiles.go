package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
)

type profilesOptions struct {
	all    bool
	rules  ruleFiles
	output format
}

func (a *app) profilesCommand() *cobra.Command {
	var o profilesOptions
	cmd := &cobra.Command{
		Use:   "profiles [TYPE]...",
		Short: "Show what Interlock knows about each kind, and from where",
		Long: `Show what Interlock knows about each kind that the cluster serves: its readiness rule, its pause and stop
switches, how its children and references are found, and whose verdicts are reported.

Each comes from the first of these that has it: --rules, the cluster's Profiles, the catalogue.
Readiness falls back on a built-in rule, or on the generic one.`,
		Example:           a.examples("profiles", "profiles deploy job", "profiles --all --rules profiles/ -o json"),
		ValidArgsFunction: a.completeTypes,
		RunE:              action(func(ctx context.Context, args []string) error { return a.profiles(ctx, o, args) }),
	}
	cmd.Flags().BoolVar(&o.all, "all", false, "Also show the kinds about which nothing particular is known")
	o.rules.addFlag(cmd)
	o.output.addFlag(cmd)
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

func (a *app) profiles(ctx context.Context, o profilesOptions, types []string) error {
	rules, err := a.readRules(ctx, o.rules, selection{})
	if err != nil {
		return err
	}
	c, err := a.connect(ctx)
	if err != nil {
		return err
	}
	client, err := c.objects()
	if err != nil {
		return err
	}
	resources, err := a.resourcesOf(ctx, client, types)
	if err != nil {
		return err
	}
	inCluster, err := a.clusterProfiles(ctx, client)
	if err != nil {
		return err
	}
	set := profile.NewSet(rules, inCluster)
	var items []kindItem
	for _, r := range resources {
		if item := kindItemOf(ctx, set, r); item.particular || o.all || len(types) > 0 {
			items = append(items, item)
		}
	}
	if o.output != formatText {
		return printItems(a.Out, o.output, items)
	}
	return a.printKinds(items)
}

// resourcesOf returns those that types name, each once, or else all.
func (a *app) resourcesOf(ctx context.Context, client *kube.Client, types []string) (resources []kube.Resource, err error) {
	if len(types) == 0 {
		all, failed, err := client.All(ctx)
		for _, group := range slices.Sorted(maps.Keys(failed)) {
			a.warnf("the kinds of API group %s are left out, since it cannot be discovered: %v", group, failed[group])
		}
		return all, err
	}
	for word := range strings.SplitSeq(strings.Join(types, ","), ",") {
		found, err := client.Lookup(ctx, word)
		if errors.Is(err, kube.ErrNoSuchKind) {
			return nil, usagef("%w; `kubectl api-resources` lists the types", err)
		} else if err != nil {
			return nil, err
		}
		for _, r := range found {
			if !slices.ContainsFunc(resources, func(known kube.Resource) bool { return known.GroupKind() == r.GroupKind() }) {
				resources = append(resources, r)
			}
		}
	}
	return resources, nil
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

func (a *app) printKinds(items []kindItem) error {
	t := newTable(a.Out)
	t.row("KIND", "SECTION", "FROM", "DETAIL")
	for _, item := range items {
		row := func(name string, section sectionItem, detail string) {
			if section.Error != "" {
				detail = "BROKEN: " + section.Error
			}
			if section.Source != "" {
				t.row(schema.GroupKind{Group: item.Group, Kind: item.Kind}.String(), name, section.Source, detail)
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
