package readycmd

import (
	"context"
	"errors"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"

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
	kustomize     string
}

func (o *options) AddFlags(cmd *cobra.Command) {
	o.Recursive = true // as in kubectl wait; otherwise a wait could succeed without having seen every object
	o.Selection.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.rules.AddFlag(cmd)
	cmd.Flags().StringVarP(&o.kustomize, "kustomize", "k", "", "Take the objects that this kustomization directory builds")
	cmd.Flags().StringVar(&o.fieldSelector, "field-selector", "", "Take the objects of TYPE that have these fields, as in status.phase=Running")
	cmd.Flags().BoolVar(&o.all, "all", false, "Take all objects of TYPE")
	cmd.Flags().BoolVar(&o.namesOnly, "names-only", false, "Take only names from --filename, and do not check that its content is applied")
}

// hasManifests reports whether the objects come from files, rather than from arguments.
func (o *options) hasManifests() bool { return len(o.Files) > 0 || o.kustomize != "" }

func (o *options) Validate(args []string) error {
	if err := o.ValidateSyntax(args); err != nil {
		return err
	} else if _, err := fields.ParseSelector(o.fieldSelector); err != nil {
		return cmdutil.Usagef("--field-selector: %w", err)
	}
	switch {
	case len(o.Files) > 0 && o.kustomize != "", o.hasManifests() && len(args) > 0:
		return cmdutil.Usagef("give only one of arguments, --filename and --kustomize")
	case o.hasManifests():
		return nil
	}
	if _, err := wait.ParseTargets(args, ""); err != nil {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	if namesObjects(args) && o.Selector+o.fieldSelector != "" {
		return cmdutil.Usagef("--selector and --field-selector need a TYPE and no name, as in: pvc -l app=shop")
	}
	return nil
}

// namesObjects reports whether the arguments name single objects, and not whole types.
func namesObjects(args []string) bool {
	targets, err := wait.ParseTargets(args, "")
	return err == nil && wait.Selection{Targets: targets}.Named()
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
	if o.hasManifests() && o.fieldSelector != "" {
		a.Warnf("--field-selector has no effect on manifests, as in kubectl.")
	}
	if o.kustomize != "" {
		manifests, err := cmdutil.Kustomize(ctx, o.kustomize)
		return input{rules, manifests}, err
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
	case o.hasManifests():
		waiter.Selection.Labels, waiter.Selection.Fields = "", ""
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
	if o.hasManifests() && o.Selector != "" {
		if waiter.Selection.Targets, err = wait.WithLabels(ctx, c.Objects, waiter.Selection.Targets, o.selector()); err != nil {
			return waiter, withExitCode(err)
		} else if len(waiter.Selection.Targets) == 0 {
			return waiter, cmdutil.WithCode(cmdutil.ExitUsage, errNoneLabelled)
		}
	}
	return waiter, nil
}

var errNoneLabelled = errors.New("no object of the manifests matches --selector")

func (o *options) selector() labels.Selector {
	selector, _ := labels.Parse(o.Selector) // Validate has checked it
	return selector
}

// withExitCode gives exit code 2 or 4, so that 1 and 3 only ever mean that objects have failed or have not finished.
func withExitCode(err error) error {
	if _, mistake := errors.AsType[wait.InputError](err); mistake {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	return cmdutil.WithCode(cmdutil.ExitCluster, cmdutil.Classify(err))
}
