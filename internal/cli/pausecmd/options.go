package pausecmd

import (
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/kube"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

const maxHolder = 128

// holdOptions are the flags that pause and resume share.
type holdOptions struct {
	cmdutil.Selection
	holder string
	scope  scopeFlag
	rules  cmdutil.RuleFiles
	dryRun cmdutil.DryRun
	output cmdutil.Format
}

func (o *holdOptions) AddFlags(cmd *cobra.Command) {
	o.Selection.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.rules.AddFlag(cmd)
	o.dryRun.AddFlag(cmd)
	o.output.AddFlag(cmd)
	o.scope.AddFlag(cmd)
	cmd.Flags().StringVar(&o.holder, "holder", claim.DefaultHolder, "The name of the hold. An object stays paused until all of its holders have resumed it")
}

func (o *holdOptions) Validate(args []string) error {
	switch {
	case o.Empty(args):
		return cmdutil.Usagef("say which objects: TYPE/NAME, TYPE with --selector, or --filename")
	case o.AllNamespaces && o.Selector == "":
		return cmdutil.Usagef("--all-namespaces needs --selector")
	case o.holder == "" || len(o.holder) > maxHolder || o.holder != text.Line(o.holder):
		return cmdutil.Usagef("--holder must be one line of up to %d characters", maxHolder)
	}
	return o.Selection.Validate(args)
}

// holdJob is what pause and resume start from.
type holdJob struct {
	cluster *cmdutil.Cluster
	rules   []*profile.Profile
	board   pause.Client
	roots   []kube.ID
}

func newHoldJob(ctx context.Context, a *cmdutil.App, o holdOptions, args []string) (job holdJob, err error) {
	if err := o.Validate(args); err != nil {
		return job, err
	}
	if job.rules, err = a.ReadRules(ctx, o.rules, o.Selection); err != nil {
		return job, err
	}
	if job.cluster, err = a.Connect(ctx); err != nil {
		return job, err
	}
	if job.roots, err = a.Roots(job.cluster, o.Selection, args); err != nil {
		return job, err
	}
	job.board, err = switchboard(ctx, a, job.cluster, job.rules, o.dryRun)
	return job, err
}

func switchboard(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, rules []*profile.Profile, d cmdutil.DryRun) (pause.Client, error) {
	client, err := c.Objects()
	if err != nil {
		return pause.Client{}, err
	}
	profiles, err := a.Profiles(ctx, client, rules)
	return pause.Client{Writer: claim.Writer{Client: d.Client(c), Live: c}, Profiles: profiles, Objects: client}, err
}
