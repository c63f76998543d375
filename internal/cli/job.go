package cli

import (
	"context"
	"errors"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"

	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/wait"
)

// jobOptions are the flags that status and wait share.
type jobOptions struct {
	selection
	fieldSelector string
	all           bool
	namesOnly     bool
	rules         ruleFiles
	output        format
}

func (o *jobOptions) addFlags(cmd *cobra.Command) {
	o.recursive = true // as in kubectl wait: an object that is left out would pass unseen
	o.selection.addFlags(cmd)
	o.addAllNamespacesFlag(cmd)
	o.rules.addFlag(cmd)
	o.output.addFlag(cmd)
	cmd.Flags().StringVar(&o.fieldSelector, "field-selector", "", "Take the objects of TYPE that have these fields, as in status.phase=Running")
	cmd.Flags().BoolVar(&o.all, "all", false, "Take all objects of TYPE")
	cmd.Flags().BoolVar(&o.namesOnly, "names-only", false, "Take only names from --filename, and do not check that its content is applied")
}

func (o *jobOptions) validate(args []string) error {
	if err := o.selection.validate(args); err != nil {
		return err
	}
	if _, err := fields.ParseSelector(o.fieldSelector); err != nil {
		return usagef("--field-selector: %w", err)
	}
	named := len(o.files) > 0
	if !named {
		targets, err := wait.ParseTargets(args, "")
		if err != nil {
			return exitError{exitUsage, err}
		}
		named = wait.Selection{Targets: targets}.Named()
	}
	if named && (o.all || o.allNamespaces || o.fieldSelector != "") {
		return usagef("--all, --all-namespaces and --field-selector need a TYPE, and no name or --filename")
	}
	return nil
}

// input is what a command reads before it connects.
type input struct {
	rules     []*profile.Profile
	manifests []*unstructured.Unstructured
}

func (a *app) readJobInput(ctx context.Context, o jobOptions) (in input, err error) {
	if in.rules, err = a.readRules(ctx, o.rules, o.selection); err != nil {
		return in, err
	}
	in.manifests, err = readInput(ctx, func() ([]*unstructured.Unstructured, error) { return a.readManifests(o.selection) })
	return in, err
}

// readInput gives up when ctx ends, which a read from a pipe would not. Any other error is the input's.
func readInput[T any](ctx context.Context, read func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = read()
		done <- err
	}()
	select {
	case <-ctx.Done():
		return none, exitError{exitTimeout, errors.New("timed out while reading the input")}
	case err := <-done:
		if err != nil {
			return none, exitError{exitUsage, err}
		}
		return value, nil
	}
}

func (a *app) newJob(ctx context.Context, c *cluster, o jobOptions, args []string, in input) (wait.Job, error) {
	job := wait.Job{
		Selection: wait.Selection{Labels: o.selector, Fields: o.fieldSelector, NamesOnly: o.namesOnly},
		Notify:    func(line string) { a.notef("%s", line) },
	}
	var err error
	switch {
	case len(o.files) > 0:
		job.Selection.Targets, err = wait.TargetsIn(in.manifests, c.namespace)
	case o.allNamespaces:
		job.Selection.Targets, err = wait.ParseTargets(args, "")
	default:
		job.Selection.Targets, err = wait.ParseTargets(args, c.namespace)
	}
	if err != nil {
		return job, exitError{exitUsage, err}
	}
	if job.Client, err = c.objects(); err != nil {
		return job, err
	}
	profiles, err := a.clusterProfiles(ctx, job.Client)
	if err != nil {
		return job, jobError(err)
	}
	if err := wait.CheckSpelling(ctx, job.Client, in.rules, in.manifests); err != nil {
		return job, jobError(err)
	}
	job.Profiles = profile.NewSet(in.rules, profiles)
	return job, nil
}

// jobError keeps exit code 1 for objects that have failed, and 3 for those that have not finished.
func jobError(err error) error {
	if _, mistake := errors.AsType[wait.InputError](err); mistake {
		return exitError{exitUsage, err}
	}
	return exitError{exitCluster, classify(err).error}
}

// completeTypes offers the cluster's types for the first argument.
func (a *app) completeTypes(cmd *cobra.Command, args []string, prefix string) ([]string, cobra.ShellCompDirective) {
	return a.fromCluster(cmd, prefix, func(ctx context.Context, c *cluster) (words []string) {
		client, err := c.objects()
		if err != nil || len(args) > 0 {
			return nil
		}
		resources, _, _ := client.All(ctx)
		for _, r := range resources {
			if slices.Contains(r.Verbs, "list") {
				words = append(words, r.GroupResource().String())
			}
		}
		return words
	})
}
