package pausecmd

import (
	"context"

	"github.com/spf13/cobra"

	"interlock.dev/interlock/internal/claim"
	"interlock.dev/interlock/internal/cli/cmdutil"
	"interlock.dev/interlock/internal/pause"
	"interlock.dev/interlock/internal/profile"
	"interlock.dev/interlock/internal/text"
)

const maxHolder = 128

// options are the flags that pause and resume share.
type options struct {
	cmdutil.Selection
	holder string
	scope  scopeFlag
	rules  cmdutil.RuleFiles
	dryRun cmdutil.DryRun
	output cmdutil.Format
}

func (o *options) AddFlags(cmd *cobra.Command) {
	o.Selection.AddFlags(cmd)
	o.AddAllNamespacesFlag(cmd)
	o.rules.AddFlag(cmd)
	o.dryRun.AddFlag(cmd)
	o.output.AddFlag(cmd)
	o.scope.AddFlag(cmd)
	cmd.Flags().StringVar(&o.holder, "holder", claim.DefaultHolder, "The name of the hold. An object stays paused until all of its holders have resumed it")
}

func (o *options) Validate(args []string) error {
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

// connect checks the flags and reads the rules first, so that a mistake in them needs no cluster.
func (o *options) connect(ctx context.Context, a *cmdutil.App, args []string) (*cmdutil.Cluster, []*profile.Profile, error) {
	if err := o.Validate(args); err != nil {
		return nil, nil, err
	}
	rules, err := a.ReadRules(ctx, o.rules, o.Selection)
	if err != nil {
		return nil, nil, err
	}
	c, err := a.Connect(ctx)
	return c, rules, err
}

func (o *options) client(ctx context.Context, a *cmdutil.App, c *cmdutil.Cluster, rules []*profile.Profile) (pause.Client, error) {
	profiles, err := a.Profiles(ctx, c, rules)
	return pause.Client{Writer: claim.Writer{Client: o.dryRun.Client(c), Live: c}, Profiles: profiles, Objects: c.Objects}, err
}
