// Package hookcmd has the commands that show Hooks and runs, and decide on runs.
package hookcmd

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"interlock.dev/interlock/api/v1alpha1"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/hooks/match"
	"interlock.dev/interlock/internal/hooks/query"
	"interlock.dev/interlock/internal/operator"
	"interlock.dev/interlock/internal/webhook"
)

type hooksOptions struct {
	cmdutil.Selection
	output cmdutil.Format
}

func Hooks(a *cmdutil.App) *cobra.Command {
	var o hooksOptions
	cmd := &cobra.Command{
		Use:   "hooks (TYPE/NAME... | TYPE -l SELECTOR | -f FILE)",
		Short: "Show which hooks apply to an object, and in what order",
		Long: `Show the Hooks that select an object, by event, in the order in which they run. It starts nothing.

Each Applies, Depends on the request, is NotReady, or finds the object Exempt.
Deleting a namespace or a CRD also waits for the hooks of the objects in it, which are not shown.`,
		Example:           a.Examples("hooks pvc/data", "hooks -f release.yaml -o json"),
		ValidArgsFunction: a.CompleteTypes,
		RunE:              cmdutil.Action(func(ctx context.Context, args []string) error { return runHooks(ctx, a, o, args) }),
	}
	o.AddFlags(cmd)
	o.output.AddFlag(cmd)
	return cmd
}

// hookItem is one Hook at one event of one object, and an item of -o json.
type hookItem struct {
	cmdutil.Object
	match.Explanation
}

func runHooks(ctx context.Context, a *cmdutil.App, o hooksOptions, args []string) error {
	if o.Empty(args) {
		return cmdutil.Usagef("say which objects: TYPE/NAME, TYPE with --selector, or --filename; `kubectl get hooks` lists all Hooks")
	}
	if err := o.Validate(args); err != nil {
		return err
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	hooks, errHooks := query.Hooks(ctx, c)
	if errHooks != nil && !apierrors.IsForbidden(errHooks) {
		return errHooks
	}
	infos, err := a.Resolve(c, o.Selection, args)
	if err != nil {
		return err
	}
	if len(infos) == 0 {
		return cmdutil.ErrNoMatch
	}
	local, errLocal := localHooksOf(ctx, c, infos)
	switch {
	case errHooks != nil && (errLocal != nil || len(local) == 0):
		return errHooks
	case errHooks != nil:
		a.Warnf("only LocalHooks are shown: %v", errHooks)
	case apierrors.IsForbidden(errLocal):
		a.Notef("LocalHooks are not shown, since you may not read them.")
	case errLocal != nil:
		return errLocal
	}
	hooks = append(hooks, local...)
	exempt, assumed, err := exemptNamespaces(ctx, c)
	if err != nil {
		return err
	}
	warnIfDisarmed(ctx, a, c)

	explainer := match.Explainer{Hooks: hooks, ExemptNamespaces: exempt, NamespaceLabels: namespaceLabels(c)}
	var items []hookItem
	var failed cmdutil.Failures
	for _, info := range infos {
		id := cmdutil.IDOf(info)
		found, err := explain(ctx, c, explainer, info)
		items = append(items, found...)
		if err != nil {
			failed = append(failed, fmt.Errorf("%s: %w", id, err))
		} else if len(found) == 0 {
			a.Notef("No Hook selects %s.", id)
		}
	}
	if err := printHooks(a, o.output, items, len(infos) > 1); err != nil {
		return err
	}
	if assumed && slices.ContainsFunc(items, func(i hookItem) bool { return i.Namespace != "" || i.Kind == "Namespace" }) {
		a.Notef("This assumes that the operator exempts its default namespaces; its webhook configurations would tell, but they are missing or you may not read them.")
	}
	return failed.OrNil()
}

// localHooksOf returns the LocalHooks of the objects' namespaces.
func localHooksOf(ctx context.Context, c *cmdutil.Cluster, infos []*resource.Info) (all []v1alpha1.Hook, _ error) {
	seen := sets.New("")
	for _, info := range infos {
		if seen.Has(info.Namespace) {
			continue
		}
		seen.Insert(info.Namespace)
		hooks, err := query.LocalHooks(ctx, c, info.Namespace)
		if err != nil {
			return all, err
		}
		all = append(all, hooks...)
	}
	return all, nil
}

// explain uses the live object, or its manifest if it does not exist yet.
func explain(ctx context.Context, c *cmdutil.Cluster, explainer match.Explainer, info *resource.Info) (items []hookItem, err error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(info.Mapping.GroupVersionKind)
	err = c.Get(ctx, client.ObjectKey{Namespace: info.Namespace, Name: info.Name}, object)
	if manifest, ok := info.Object.(*unstructured.Unstructured); ok && apierrors.IsNotFound(err) {
		object = manifest
	} else if apierrors.IsNotFound(err) {
		return nil, errors.New("it does not exist; check its name and -n, or give its manifest with --filename")
	} else if err != nil {
		return nil, err
	}
	explanations, err := explainer.Explain(ctx, object)
	for _, e := range explanations {
		items = append(items, hookItem{cmdutil.ObjectOf(object), e})
	}
	return items, err
}

// namespaceLabels reads each namespace once. One that does not exist yet has only the label with its name.
func namespaceLabels(c *cmdutil.Cluster) func(context.Context, string) (labels.Set, error) {
	known := map[string]labels.Set{}
	return func(ctx context.Context, name string) (labels.Set, error) {
		if known[name] == nil {
			var namespace corev1.Namespace
			if err := c.Get(ctx, client.ObjectKey{Name: name}, &namespace); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			known[name] = labels.Merge(namespace.Labels, labels.Set{corev1.LabelMetadataName: name})
		}
		return known[name], nil
	}
}

// exemptNamespaces assumes the operator's defaults if it cannot tell: most users may not read webhooks.
func exemptNamespaces(ctx context.Context, c *cmdutil.Cluster) (exempt []string, assumed bool, err error) {
	exempt, err = webhook.ReadExemptNamespaces(ctx, c)
	if err != nil && !apierrors.IsForbidden(err) {
		return nil, false, fmt.Errorf("reading the operator's webhooks: %w", err)
	} else if len(exempt) > 0 {
		return exempt, false, nil
	}
	var defaults operator.Options
	defaults.AddFlags(pflag.NewFlagSet("", pflag.ContinueOnError))
	return append(defaults.ExemptNamespaces, defaults.Namespace), true, nil
}

func printHooks(a *cmdutil.App, f cmdutil.Format, items []hookItem, manyObjects bool) error {
	if f != cmdutil.FormatText {
		return cmdutil.PrintItems(a.Out, f, items)
	}
	t := cmdutil.NewTable(a.Out).HideFirst(2, !manyObjects)
	if len(items) > 0 {
		t.Row("NAMESPACE", "OBJECT", "EVENT", "HOOK", "STATE", "HOLD", "ORDER", "MODE", "SUBSCRIBER", "TIMEOUT", "POLICY", "MESSAGE")
	}
	for _, i := range items {
		if i.Local {
			i.Hook += " (local)"
		}
		t.Row(i.Namespace, i.ID().Ref(), string(i.Event), i.Hook, string(i.State), string(i.Hold), strconv.Itoa(int(i.Order)),
			string(i.Mode), string(i.Subscriber), i.Timeout, string(i.FailurePolicy), i.Message)
	}
	return t.Flush()
}
