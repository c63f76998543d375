package admincmd

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/machines"
)

type machinesOptions struct {
	cmdutil.Selection
	node            string
	grace           time.Duration
	nodesKubeconfig string
	output          cmdutil.Format
}

func Machines(a *cmdutil.App) *cobra.Command {
	var o machinesOptions
	cmd := &cobra.Command{
		Use:   "machines",
		Short: "Show which machine has which Node, and where that link is broken",
		Long: `Show which machine has which Node, by spec.providerID, and where that link is broken.
It reads Cluster API's Machines and MachinePools, and InterlockMachines. It needs no operator.

Linked, Provisioning and Unknown exit 0. NoNode, NoMachine, Duplicate and Mismatch exit 1.`,
		Example: a.Examples("machines -A", "machines -l cluster.x-k8s.io/cluster-name=prod --nodes-kubeconfig prod.yaml", "machines -A --node worker-7 -o json"),
		Args:    cobra.NoArgs,
	}
	cmd.RunE = cmdutil.Action(func(ctx context.Context, _ []string) error {
		for _, flag := range []string{"node", "nodes-kubeconfig"} {
			if f := cmd.Flag(flag); f.Changed && f.Value.String() == "" { // a script's unset variable must not widen the answer
				return cmdutil.Usagef("--%s is empty", flag)
			}
		}
		return runMachines(ctx, a, o)
	})
	o.AddAllNamespacesFlag(cmd)
	o.output.AddFlag(cmd)
	flags := cmd.Flags()
	flags.StringVarP(&o.Selector, "selector", "l", "", "Show only the machines that have these labels")
	flags.StringVar(&o.node, "node", "", "Show only the machine and group of the Node with this name")
	flags.DurationVar(&o.grace, "grace", 10*time.Minute, "How long a machine that has a providerID may wait for its Node")
	flags.StringVar(&o.nodesKubeconfig, "nodes-kubeconfig", "", "Read all Nodes with this kubeconfig, and not with each Cluster's Secret")
	return cmd
}

func runMachines(ctx context.Context, a *cmdutil.App, o machinesOptions) error {
	selector, err := labels.Parse(o.Selector)
	if err != nil {
		return cmdutil.Usagef("--selector: %w", err)
	}
	if o.grace < 0 {
		return cmdutil.Usagef("--grace cannot be negative")
	}
	nodes, err := loadKubeconfig(o.nodesKubeconfig)
	if err != nil {
		return cmdutil.Usagef("--nodes-kubeconfig: %w", err)
	}
	c, err := a.Connect(ctx)
	if err != nil {
		return err
	}
	query := machines.Query{Selector: selector, Node: o.node, Grace: o.grace}
	if !o.AllNamespaces {
		query.Namespace = c.Namespace
	}
	snapshot, err := machines.Reader{Config: c.Config, Secrets: c, Nodes: nodes}.Read(ctx, query)
	if err != nil {
		return err
	}
	items := snapshot.Link(query, time.Now())
	if o.output != cmdutil.FormatText {
		err = cmdutil.PrintItems(a.Out, o.output, items)
	} else if len(items) > 0 {
		err = printMachines(a, items, o.AllNamespaces)
	}
	if err != nil {
		return err
	}
	for _, warning := range snapshot.Warnings {
		a.Warnf("%s.", warning)
	}
	if len(items) == 0 {
		return explainNoMachines(a, snapshot, query)
	}
	return brokenLinks(items)
}

// loadKubeconfig reads the user's own file, which may run their credential plugin. With no path it returns nil.
func loadKubeconfig(path string) (*rest.Config, error) {
	if path == "" {
		return nil, nil
	}
	file, err := (&clientcmd.ClientConfigLoadingRules{ExplicitPath: path}).Load()
	if err != nil {
		return nil, err
	}
	if file.Contexts[file.CurrentContext] == nil {
		return nil, fmt.Errorf("%s has no current context; set one with `kubectl config use-context`", path)
	}
	return clientcmd.NewDefaultClientConfig(*file, &clientcmd.ConfigOverrides{}).ClientConfig()
}

func printMachines(a *cmdutil.App, items []machines.Item, allNamespaces bool) error {
	t := cmdutil.NewTable(a.Out).HideFirst(1, !allNamespaces)
	t.Row("NAMESPACE", "CLUSTER", "MACHINE", "GROUP", "NODE", "STATE", "PROVIDER ID", "MESSAGE")
	for _, i := range items {
		name := i.Machine
		if name != "" {
			name = kube.ID{Kind: i.Kind, Name: name}.Ref()
		}
		t.Row(i.Namespace, i.Cluster, name, i.Group, i.Node, string(i.State), i.ProviderID, i.Message)
	}
	return t.Flush()
}

func explainNoMachines(a *cmdutil.App, s *machines.Snapshot, q machines.Query) error {
	var hint string
	if q.Namespace != "" {
		hint = fmt.Sprintf(" in namespace %s; for every namespace, add -A", q.Namespace)
	}
	if s.NoKinds {
		hint = ": this cluster serves neither Cluster API's Machines nor InterlockMachines; check --context"
	}
	switch {
	case q.Node != "" && s.Unread:
		return cmdutil.WithCode(cmdutil.ExitCluster, fmt.Errorf("found no Node %s, but not every cluster could be read", q.Node))
	case q.Node != "":
		return fmt.Errorf("found no machine for Node %s%s", q.Node, hint)
	}
	a.Notef("Found no machines%s.", hint)
	return nil
}

func brokenLinks(items []machines.Item) error {
	counts := map[machines.State]int{}
	for _, item := range items {
		if item.State.Broken() {
			counts[item.State]++
		}
	}
	if len(counts) == 0 {
		return nil
	}
	return fmt.Errorf("some links are broken: %s", cmdutil.CountStates(counts))
}
