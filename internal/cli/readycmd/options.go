package readycmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/wait"
)

// options are the flags that status and wait share.
type options struct {
	cmdutil.Selection
	fieldSelector string
	all           bool
	namesOnly     bool
	rules         cmdutil.RuleFiles
	output        cmdutil.Format
}

func (o *options) AddFlags(cmd *cobra.Command) {
	o.Recursive = true // as in kubectl wait; otherwise a wait could succeed without having seen every object
	o.Selection.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.rules.AddFlag(cmd)
	o.output.AddFlag(cmd)
	cmd.Flags().StringVar(&o.fieldSelector, "field-selector", "", "Take the objects of TYPE that have these fields, as in status.phase=Running")
	cmd.Flags().BoolVar(&o.all, "all", false, "Take all objects of TYPE")
	cmd.Flags().BoolVar(&o.namesOnly, "names-only", false, "Take only names from --filename, and do not check that its content is applied")
}

func (o *options) Validate(args []string) error {
	if err := o.Selection.Validate(args); err != nil {
		return err
	}
	if _, err := fields.ParseSelector(o.fieldSelector); err != nil {
		return cmdutil.Usagef("--field-selector: %w", err)
	}
	named := len(o.Files) > 0
	if !named {
		targets, err := wait.ParseTargets(args, "")
		if err != nil {
			return cmdutil.WithCode(cmdutil.ExitUsage, err)
		}
		named = wait.Selection{Targets: targets}.Named()
	}
	if named && (o.all || o.AllNamespaces || o.fieldSelector != "") {
		return cmdutil.Usagef("--all, --all-namespaces and --field-selector need a TYPE, and no name or --filename")
	}
	return nil
}

// input is what a command reads before it connects.
type input struct {
	rules     []*profile.Profile
	manifests []*unstructured.Unstructured
}

func readInput(ctx context.Context, a *cmdutil.App, o options) (input, error) {
	rules, err := a.ReadRules(ctx, o.rules, o.Selection)
	if err != nil {
		return input{}, err
	}
	manifests, err := a.ReadFiles(ctx, o.Selection)
	return input{rules, manifests}, err
}

func newWaiter(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, o options, args []string, in input) (wait.Waiter, error) {
	waiter := wait.Waiter{
		Client:    c.Objects,
		Selection: wait.Selection{Labels: o.Selector, Fields: o.fieldSelector, NamesOnly: o.namesOnly},
		Notify:    func(line string) { a.Notef("%s", line) },
	}
	var err error
	switch {
	case len(o.Files) > 0:
		waiter.Selection.Targets, err = wait.TargetsIn(in.manifests, c.Namespace)
	case o.AllNamespaces:
		waiter.Selection.Targets, err = wait.ParseTargets(args, "")
	default:
		waiter.Selection.Targets, err = wait.ParseTargets(args, c.Namespace)
	}
	if err != nil {
		return waiter, cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	waiter.Profiles, err = a.Profiles(ctx, c, in.rules)
	if err != nil {
		return waiter, withExitCode(err)
	}
	if err := wait.CheckSpelling(ctx, c.Objects, in.rules, in.manifests); err != nil {
		return waiter, withExitCode(err)
	}
	return waiter, nil
}

// withExitCode gives exit code 2 or 4, so that 1 and 3 only ever mean that objects have failed or have not finished.
func withExitCode(err error) error {
	if _, mistake := errors.AsType[wait.InputError](err); mistake {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	return cmdutil.WithCode(cmdutil.ExitCluster, cmdutil.Classify(err))
}
