package pausecmd

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/wait"
)

func Resume(a *cmdutil.App) *cobra.Command {
	var o options
	cmd := &cobra.Command{
		Use:   "resume (TYPE/NAME... | TYPE -l SELECTOR | -f FILE)",
		Short: "Undo a pause, exactly",
		Long: `Undo a pause: each switch gets back the value that it had, children first.

It finds what was held even if the tree has changed or its root is gone. What was paused before, is held by
another holder, or was changed by someone else meanwhile, is left so. It is safe to repeat.

It writes only a switch that a Profile gives to the object's kind, so give it the same --rules as pause.`,
		Example:           a.Examples("resume cluster/prod", "resume cluster/prod --holder upgrade", "resume kustomization/apps -n flux-system --scope Descendants"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runResume(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	return cmd
}

func runResume(ctx context.Context, a *cmdutil.App, o options, args []string) error {
	if strings.HasPrefix(o.holder, claim.HookPrefix) {
		return cmdutil.Usagef("a Hook's hold ends with its run; to overrule it, use `%s skip`", a.Name)
	}
	c, rules, err := o.connect(ctx, a, args)
	if err != nil {
		return err
	}
	ids, err := a.Roots(c, o.Selection, args)
	if err != nil && cmdutil.Classify(err).Code == cmdutil.ExitUsage {
		ids = recordedRoots(ctx, c, args)
	}
	if ids == nil {
		return err
	}
	client, err := o.client(ctx, a, c, rules)
	if err != nil {
		return err
	}
	result, roots, err := client.Resume(ctx, o.holder, ids, o.scope.PauseScope)
	if err != nil {
		if len(result.Items) > 0 {
			a.Notef("Some objects are still paused. Repeat the command to finish.")
		}
		return err
	}
	if err := printItems(a, o.output, result.Items); err != nil {
		return err
	}
	reportGaps(a, result.Gaps)
	for _, item := range result.Items {
		if item.Override != nil {
			a.Warnf("%s: %s.", kube.IDOf(item.Object), item.Message)
		}
	}
	warnOfResume(a, result.Items)
	printTotals(a, result.Items, o.dryRun)

	failed := failuresOf(result.Items)
	for _, id := range ids {
		if slices.ContainsFunc(result.Items, func(i *pause.Item) bool { return i.Root == id || kube.IDOf(i.Object) == id }) {
			continue
		}
		if i := slices.IndexFunc(roots, func(root *unstructured.Unstructured) bool { return kube.IDOf(root) == id }); i >= 0 {
			a.Notef("%s", nothingToResume(ctx, client, roots[i], o))
		} else {
			failed = append(failed, fmt.Errorf("%s does not exist, and nothing is held for it; see `%s paused -A`", id, a.Name))
		}
	}
	adviseOnHooks(a, roots, result.Items)
	return failed.OrNil()
}

// adviseOnHooks names the objects that stay paused for Hooks.
func adviseOnHooks(a *cmdutil.App, roots []*unstructured.Unstructured, items []*pause.Item) {
	items = slices.Clone(items)
	for _, root := range roots {
		if !slices.ContainsFunc(items, func(i *pause.Item) bool { return i.Object.GetUID() == root.GetUID() }) {
			items = append(items, &pause.Item{Object: root})
		}
	}
	if held := someOf(items, func(i *pause.Item) bool { return len(claim.Hooks(i.Object)) > 0 }); held != "" {
		a.Notef("Hooks still hold %s. %s", held, hookClaimAdvice(a))
	}
}

func hookClaimAdvice(a *cmdutil.App) string {
	return fmt.Sprintf("A Hook's hold ends with its run, not by resume: see `%s runs`, or overrule it with `%[1]s skip`.", a.Name)
}

// recordedRoots looks args up in the claim records, for a root whose CRD was deleted. It returns nil unless all are found.
func recordedRoots(ctx context.Context, c *cmdutil.Cluster, args []string) (roots []kube.ID) {
	targets, err := wait.ParseTargets(args, c.Namespace)
	if err != nil {
		return nil
	}
	claimed, _, _ := pause.Client{Objects: c.Objects}.FindClaimed(ctx, pause.Search{Fallback: func() []string { return []string{c.Namespace} }})
	recorded := sets.New[kube.ID]()
	for _, object := range claimed {
		record, _ := claim.Read(object) // a damaged record has no claims
		for _, cl := range record.Claims(claim.Any) {
			recorded.Insert(cl.Root)
		}
	}
	for _, t := range targets {
		named := slices.DeleteFunc(recorded.UnsortedList(), func(id kube.ID) bool {
			isKind := strings.EqualFold(t.Type, id.Kind) || strings.EqualFold(t.Type, id.GroupKind().String())
			return !isKind || id.Name != t.Name || id.Namespace != "" && id.Namespace != t.Namespace
		})
		if len(named) != 1 {
			return nil
		}
		roots = append(roots, named[0])
	}
	return roots
}

func nothingToResume(ctx context.Context, client pause.Client, root *unstructured.Unstructured, o options) string {
	if !o.scope.Includes(0) {
		return fmt.Sprintf("Holder %s has paused no descendant of %s.", o.holder, kube.IDOf(root))
	}
	line := fmt.Sprintf("Holder %s has paused nothing for %s.", o.holder, kube.IDOf(root))
	if !o.scope.Includes(1) {
		line = fmt.Sprintf("Holder %s has not paused %s itself.", o.holder, kube.IDOf(root))
	}
	record, _ := claim.Read(root) // a damaged record was reported already
	var others []claim.Claim
	for _, c := range record.Claims(claim.Any) {
		others = append(others, c)
	}
	if len(others) > 0 {
		return line + " It is held by " + pause.Holders(others) + "."
	}
	if sw, _ := client.Profiles.PauseSwitch(ctx, client.Objects, root); sw != nil && sw.On(root.Object) {
		return fmt.Sprintf("%s Its %s was set by someone else, and is left so.", line, sw)
	}
	return line
}
