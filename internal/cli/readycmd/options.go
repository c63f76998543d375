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

// jobOptions are the flags that status and wait share.
type jobOptions struct {
	cmdutil.Selection
	fieldSelector string
	all           bool
	namesOnly     bool
	rules         cmdutil.RuleFiles
	output        cmdutil.Format
}

func (o *jobOptions) AddFlags(cmd *cobra.Command) {
	o.Recursive = true // as in kubectl wait: an object that is left out would pass unseen
	o.Selection.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.rules.AddFlag(cmd)
	o.output.AddFlag(cmd)
	cmd.Flags().StringVar(&o.fieldSelector, "field-selector", "", "Take the objects of TYPE that have these fields, as in status.phase=Running")
	cmd.Flags().BoolVar(&o.all, "all", false, "Take all objects of TYPE")
	cmd.Flags().BoolVar(&o.namesOnly, "names-only", false, "Take only names from --filename, and do not check that its content is applied")
}

func (o *jobOptions) Validate(args []string) error {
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

func readJobInput(ctx context.Context, a *cmdutil.App, o jobOptions) (in input, err error) {
	if in.rules, err = a.ReadRules(ctx, o.rules, o.Selection); err != nil {
		return in, err
	}
	in.manifests, err = cmdutil.ReadInput(ctx, func() ([]*unstructured.Unstructured, error) { return a.ReadManifests(o.Selection) })
	return in, err
}

func newJob(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, o jobOptions, args []string, in input) (wait.Waiter, error) {
	job := wait.Waiter{
		Selection: wait.Selection{Labels: o.Selector, Fields: o.fieldSelector, NamesOnly: o.namesOnly},
		Notify:    func(line string) { a.Notef("%s", line) },
	}
	var err error
	switch {
	case len(o.Files) > 0:
		job.Selection.Targets, err = wait.TargetsIn(in.manifests, c.Namespace)
	case o.AllNamespaces:
		job.Selection.Targets, err = wait.ParseTargets(args, "")
	default:
		job.Selection.Targets, err = wait.ParseTargets(args, c.Namespace)
	}
	if err != nil {
		return job, cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	if job.Client, err = c.Objects(); err != nil {
		return job, err
	}
	job.Profiles, err = a.Profiles(ctx, job.Client, in.rules)
	if err != nil {
		return job, jobError(err)
	}
	if err := wait.CheckSpelling(ctx, job.Client, in.rules, in.manifests); err != nil {
		return job, jobError(err)
	}
	return job, nil
}

// jobError keeps exit code 1 for objects that have failed, and 3 for those that have not finished.
func jobError(err error) error {
	if _, mistake := errors.AsType[wait.InputError](err); mistake {
		return cmdutil.WithCode(cmdutil.ExitUsage, err)
	}
	return cmdutil.WithCode(cmdutil.ExitCluster, cmdutil.Classify(err))
}
