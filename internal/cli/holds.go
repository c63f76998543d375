package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/graph"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/readiness"
	"interlock.dev/interlock/internal/text"
	"interlock.dev/interlock/internal/wait"
)

const maxHolder = 128

// holdOptions are the flags that pause and resume share.
type holdOptions struct {
	selection
	holder string
	scope  scopeFlag
	rules  ruleFiles
	dryRun dryRun
	output format
}

func (o *holdOptions) addFlags(cmd *cobra.Command) {
	o.selection.addFlags(cmd)
	o.addAllNamespacesFlag(cmd)
	o.rules.addFlag(cmd)
	o.dryRun.addFlag(cmd)
	o.output.addFlag(cmd)
	o.scope.addFlag(cmd)
	cmd.Flags().StringVar(&o.holder, "holder", claim.DefaultHolder, "The name of the hold. An object stays paused until all of its holders have resumed it")
}

func (o *holdOptions) validate(args []string) error {
	switch {
	case o.empty(args):
		return usagef("say which objects: TYPE/NAME, TYPE with --selector, or --filename")
	case o.allNamespaces && o.selector == "":
		return usagef("--all-namespaces needs --selector")
	case o.holder == "" || len(o.holder) > maxHolder || o.holder != text.Line(o.holder):
		return usagef("--holder must be one line of up to %d characters", maxHolder)
	}
	return o.selection.validate(args)
}

// holdJob is what pause and resume start from.
type holdJob struct {
	*cluster
	rules []*profile.Profile
	board pause.Client
	roots []kube.ID
}

func (a *app) newHoldJob(ctx context.Context, o holdOptions, args []string) (job holdJob, err error) {
	if err := o.validate(args); err != nil {
		return job, err
	}
	if job.rules, err = a.readRules(ctx, o.rules, o.selection); err != nil {
		return job, err
	}
	if job.cluster, err = a.connect(ctx); err != nil {
		return job, err
	}
	if job.roots, err = a.roots(job.cluster, o.selection, args); err != nil {
		return job, err
	}
	job.board, err = a.switchboard(ctx, job.cluster, job.rules, o.dryRun)
	return job, err
}

// roots are the selected objects, of which there must be one.
func (a *app) roots(c *cluster, s selection, args []string) (roots []kube.ID, err error) {
	infos, err := a.resolve(c, s, args)
	if err != nil {
		return nil, err
	}
	if len(infos) == 0 {
		return nil, errors.New("no object matches")
	}
	for _, info := range infos {
		kind := info.Mapping.GroupVersionKind
		id := kube.ID{Group: kind.Group, Kind: kind.Kind, Name: info.Name}
		if info.Mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			id.Namespace = info.Namespace
		}
		roots = append(roots, id)
	}
	return roots, nil
}

func (a *app) switchboard(ctx context.Context, c *cluster, rules []*profile.Profile, d dryRun) (pause.Client, error) {
	client, err := c.objects()
	if err != nil {
		return pause.Client{}, err
	}
	profiles, err := a.clusterProfiles(ctx, client)
	return pause.Client{Writer: claim.Writer{Client: d.client(c), Live: c}, Profiles: profile.NewSet(rules, profiles), Objects: client}, err
}

// holdItem is an item of -o json.
type holdItem struct {
	APIVersion string            `json:"apiVersion"`
	Kind       string            `json:"kind"`
	Namespace  string            `json:"namespace"`
	Name       string            `json:"name"`
	State      pause.State       `json:"state"`
	Message    string            `json:"message"`
	Root       kube.ID           `json:"root"`
	Depth      int               `json:"depth"`
	Switch     string            `json:"switch,omitempty"`
	OnDelete   v1alpha1.OnDelete `json:"onDelete,omitempty"`

	ResumeWarning string `json:"resumeWarning,omitempty"`
}

// printHolds draws items as trees if they know their children, and otherwise as a list.
func (a *app) printHolds(f format, items []*pause.Item) error {
	if f != formatText {
		flat := make([]holdItem, len(items))
		for i, item := range items {
			o := item.Object
			flat[i] = holdItem{o.GetAPIVersion(), o.GetKind(), o.GetNamespace(), o.GetName(), item.State, item.Message, item.Root, item.Depth, "", "", item.ResumeWarning}
			if item.Switch != nil {
				flat[i].Switch, flat[i].OnDelete = item.Switch.String(), item.Switch.OnDelete
			}
		}
		return printItems(a.Out, f, flat)
	}
	below := sets.New[*pause.Item]()
	for _, item := range items {
		below.Insert(item.Children...)
	}
	return printStates(a.Out, rowsOf(slices.DeleteFunc(slices.Clone(items), below.Has)), false, false)
}

// rowsOf lends items the table of status.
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

func (a *app) reportGaps(gaps []graph.Gap) {
	if len(gaps) > 0 {
		a.warnf("objects may have been missed: %s", graph.Summarize(gaps))
	}
}

// warnOfResume gives each warning once, with the objects that it is about.
func (a *app) warnOfResume(items []*pause.Item) {
	said := sets.New("")
	for _, item := range items {
		if warning := item.ResumeWarning; !said.Has(warning) {
			said.Insert(warning)
			a.warnf("%s: %s.", someOf(items, func(i *pause.Item) bool { return i.ResumeWarning == warning }), text.Line(warning))
		}
	}
}

// someOf names a few of the items that match, and counts the rest. It is empty if none does.
func someOf(items []*pause.Item, match func(*pause.Item) bool) string {
	const named = 3
	var names []string
	total := 0
	for _, item := range items {
		if match(item) {
			if total++; total <= named {
				names = append(names, kube.IDOf(item.Object).String())
			}
		}
	}
	if total > named {
		return fmt.Sprintf("%s and %d more", strings.Join(names, ", "), total-named)
	}
	return strings.Join(names, ", ")
}

// failuresOf keeps one error for each exit code: the table has them all.
func failuresOf(items []*pause.Item) (failed failures) {
	codes := sets.New[int]()
	for _, item := range items {
		if item.Err != nil && !codes.Has(classify(item.Err).code) {
			codes.Insert(classify(item.Err).code)
			failed = append(failed, item.Err)
		}
	}
	return failed
}

// countStates gives "2 Confirmed, 1 Unsupported".
func countStates(items []*pause.Item) string {
	counts := map[pause.State]int{}
	for _, item := range items {
		counts[item.State]++
	}
	var parts []string
	for _, state := range slices.Sorted(maps.Keys(counts)) {
		parts = append(parts, fmt.Sprintf("%d %s", counts[state], state))
	}
	return strings.Join(parts, ", ")
}
